"""A shell on a board, which an ssh process keeps open through the shared login."""

import os
import secrets
import select
import selectors
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from devboard.command import Channel

# How long a shell may take to answer, and a file's transfer may make no progress.
STALL_SECONDS = 60
_CLOSING_SECONDS = 2

# A mark comes before and after each command's own output, on both channels. That drops whatever a
# login script prints. The last mark also brings the exit status: ssh's own is 255 for a lost link,
# for a command that a signal has killed, and for one that exits with 255.
#
# ssh hands its command to the user's login shell, which may be of any kind, and dropbear drops the
# connection if a command is over 9,000 bytes. So the command is always this one, and what is to be
# done follows as one line on standard input. A line that a broken link has cut short is not run.
# The shell takes another line only after the token, so input that a command has left is never run.
_REMOTE_COMMAND = (
    """sh -c 'mark() {{ printf "\\000%s%03d" {token} $1; }}; """
    """newline=${{IFS#??}}; export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"; """
    """while mark 0 >&2; mark 0; IFS= read -r line && eval "$line" && """
    """read -r line && [ "$line" = {token} ]; do :; done'"""
)
# A process that the command leaves behind could write into the next command's output. So the last
# mark on standard error says whether every process that has started since is gone again. The last
# field of /proc/loadavg is the newest process id.
_LINE = (
    "newest() {{ read -r _ _ _ _ id </proc/loadavg; }} 2>/dev/null; "
    "are_all_gone() {{ newest && [ $id -gt $1 ] && [ $((id - $1)) -lt 200 ] || return 1; "
    "while [ $id != $1 ]; do kill -0 $id && return 1; id=$((id - 1)); done; }} 2>/dev/null; "
    "newest; before=$id; {body}; status=$?; are_all_gone $before; mark $? >&2; mark $status\n"
)
_STATUS_DIGITS = 3


class MarkedOutput:
    """One output of a session, in which a command's own bytes lie between two marks.

    A mark is followed by an exit status of three digits. `status` is that of the second mark, or
    None until it has come. `before` is the end of what came before the first.
    """

    def __init__(self, mark: bytes) -> None:
        self.status: int | None = None
        self.before = b""
        self._mark, self.has_begun, self._pending = mark, False, b""

    def feed(self, data: bytes) -> bytes:
        """Take the next bytes, and return those that are now known to be the command's."""
        self._pending += data
        while self.status is None:
            start = self._pending.find(self._mark)
            end = start + len(self._mark) + _STATUS_DIGITS
            if start < 0 or end > len(self._pending):
                return self._take(self._possible_start() if start < 0 else start)
            status = int(self._pending[end - _STATUS_DIGITS : end])
            taken = self._take(start)
            if self.has_begun:
                self.status = status
                return taken
            self.has_begun, self._pending = True, self._pending[end - start :]
        return b""

    def _possible_start(self) -> int:
        """Return where a mark may have begun whose rest has not come. Only its start is a NUL."""
        start = self._pending.rfind(b"\0", -len(self._mark))
        is_possible = start >= 0 and self._mark.startswith(self._pending[start:])
        return start if is_possible else len(self._pending)

    def _take(self, count: int) -> bytes:
        taken, self._pending = self._pending[:count], self._pending[count:]
        if self.has_begun:
            return taken
        self.before = (self.before + taken)[-300:]
        return b""


class Shell:
    """Runs one command at a time. A wait that passes its deadline is a TimeoutError.

    If one session's shell ends while another session is being opened, dropbear closes the new one,
    and may still run its command. So the shells of a login take turns to open and to end: a shell
    stays until its standard input is closed. And a command is sent only once the first mark has
    come, so a shell that never gets so far can be replaced without running anything twice.
    """

    def __init__(
        self, ssh_command: Callable[[str], list[str]], turn: threading.Lock, *, has_own_login: bool
    ) -> None:
        self._turn_lock, self._has_own_login = turn, has_own_login
        self._token = secrets.token_hex(8)
        # The present command's output that has not been taken yet.
        self.arrived: deque[tuple[Channel, bytes]] = deque()
        with self._turn(STALL_SECONDS):
            # In a session of its own it does not get the terminal's Ctrl-C, and report a lost link.
            self._process = subprocess.Popen(
                ssh_command(_REMOTE_COMMAND.format(token=self._token)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
            assert self._process.stdin
            self._input, self._pipes = self._process.stdin, selectors.PollSelector()
            os.set_blocking(self._input.fileno(), False)
            self._await_first_mark(after=b"")

    @property
    def is_ready(self) -> bool:
        """Whether it has answered, and so waits for a command or runs one."""
        return self._outputs[Channel.STDOUT].has_begun

    @property
    def was_refused(self) -> bool:
        """Whether the server allows this login no more sessions."""
        return b"Session open refused" in self._outputs[Channel.STDERR].before

    @property
    def status(self) -> int | None:
        """The command's exit status, once all of its output has arrived."""
        has_ended = self._outputs[Channel.STDERR].status is not None
        return self._outputs[Channel.STDOUT].status if has_ended else None

    @property
    def is_reusable(self) -> bool:
        """Whether the command has ended, and has left the shell as good as a new one."""
        is_clean = self.status is not None and self._outputs[Channel.STDERR].status == 0
        return is_clean and not self._input.closed and not self._has_own_login

    def wake(self) -> None:
        """Ask a reusable shell to take another command. `is_ready` then says whether it will."""
        self.arrived.clear()
        self._await_first_mark(after=f"{self._token}\n".encode())

    def start(self, body: str) -> None:
        """Run `body`, which is shell source with no newline outside single quotes."""
        self.write(os.fsencode(_LINE.format(body=body.replace("\n", "'\"$newline\"'"))))

    def write(self, data: bytes) -> bool:
        """Add to the shell's standard input. Return False if the board takes no more."""
        room, rest = select.poll(), memoryview(data)
        room.register(self._input, select.POLLOUT)
        with suppress(BrokenPipeError):
            while rest:
                if not room.poll(STALL_SECONDS * 1000):
                    raise TimeoutError
                rest = rest[os.write(self._input.fileno(), rest) :]
        return not rest

    def receive(self, deadline: float | None) -> bool:
        """Wait for more output. Return False if no more can come."""
        if not self._pipes.get_map():
            return False
        left = None if deadline is None else deadline - time.monotonic()
        if (left is not None and left <= 0) or not (ready := self._pipes.select(left)):
            raise TimeoutError
        for pipe, _ in ready:
            output, arrived = self._outputs[pipe.data], os.read(pipe.fd, 1 << 20)
            if data := output.feed(arrived):
                self.arrived.append((pipe.data, data))
            if not arrived or output.status is not None:
                self._pipes.unregister(pipe.fileobj)
        return True

    def end_input(self) -> None:
        """Close standard input, after which the shell ends with its command."""
        if self._input.closed:
            return
        with self._turn(_CLOSING_SECONDS):
            self._input.close()
            # The pipe is hung up when ssh ends. Popen.wait would sleep between its checks, and so
            # add milliseconds to every command.
            assert self._process.stderr
            ending = select.poll()
            ending.register(self._process.stderr, select.POLLHUP)
            ending.poll(_CLOSING_SECONDS * 1000)

    def kill(self) -> None:
        """End the ssh process at once, and release its pipes."""
        with self._process, self._pipes:
            self._process.kill()

    def _await_first_mark(self, after: bytes) -> None:
        try:
            assert self._process.stdout and self._process.stderr
            self._outputs = {each: MarkedOutput(f"\0{self._token}".encode()) for each in Channel}
            self._pipes.register(self._process.stdout, selectors.EVENT_READ, Channel.STDOUT)
            self._pipes.register(self._process.stderr, selectors.EVENT_READ, Channel.STDERR)
            self.write(after)
            deadline = time.monotonic() + STALL_SECONDS
            while not self.is_ready and self.receive(deadline):
                pass
        except BaseException:
            self.kill()
            raise
        if not self.is_ready:
            self.kill()

    @contextmanager
    def _turn(self, patience: float) -> Iterator[None]:
        """A shell that is stuck on a dead link must not hold the others up for ever."""
        has_turn = self._turn_lock.acquire(timeout=patience)
        try:
            yield
        finally:
            if has_turn:
                self._turn_lock.release()
