"""One command on a board, which an ssh process runs through the shared login."""

import os
import secrets
import select
import selectors
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from devboard.command import Channel, RunningCommand
from devboard.errors import BoardLostError, BoardTimeoutError
from devboard.transports._ssh_connection import Login

# How long a session may take to open, and a file's transfer may make no progress.
STALL_SECONDS = 60
_CLOSING_SECONDS = 2
_CHUNK_BYTES = 1 << 16
_ATTEMPTS = 5

# A mark comes before and after the command's own output, on both channels. That drops whatever a
# login script prints. The last mark also brings the exit status: ssh's own is 255 for a lost link,
# for a command that a signal has killed, and for one that exits with 255.
#
# ssh hands its command to the user's login shell, which may be of any kind, and dropbear drops the
# connection if a command is over 9,000 bytes. So the command is always this one, and what is to be
# done follows as one line on standard input. A line that a broken link has cut short is not run.
_REMOTE_COMMAND = (
    """sh -c 'mark() {{ printf "\\000%s%03d" {token} $1; }}; mark 0 >&2; mark 0; """
    """IFS= read -r line && eval "$line"'"""
)
_LINE = (
    "newline=${{IFS#??}}; export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin; {body}; "
    "status=$?; mark $status >&2; mark $status; read -r _\n"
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


class Session(RunningCommand):
    """Runs `body`, which is shell source with no newline outside single quotes.

    If one session's shell ends while another session is being opened, dropbear closes the new one,
    and may still run its command. So the sessions of a login take turns to open and to end: a shell
    stays until its standard input is closed. And `body` is sent only once the first mark has come,
    so a session that is closed before that can be opened again without running anything twice.
    """

    def __init__(self, login: Login, board_name: str, subject: str, body: str) -> None:
        self._login, self._board_name, self._subject = login, board_name, subject
        self._arrived: deque[tuple[Channel, bytes]] = deque()
        self._open()
        try:
            self._write(os.fsencode(_LINE.format(body=body.replace("\n", "'\"$newline\"'"))))
        except BaseException:
            self._kill()
            raise

    def send_input(self, content: BinaryIO) -> None:
        """Feed the command until `content` ends, or until it takes no more; its output says why."""
        while (chunk := content.read(_CHUNK_BYTES)) and self._write(chunk):
            pass
        self._end_input()

    def next_output(self) -> tuple[Channel, bytes]:
        """Return the next bytes of a transfer, with the channel that they came on."""
        return self._next_output(time.monotonic() + STALL_SECONDS)

    def close(self) -> None:
        try:
            self._end_input()
        finally:
            self._kill()

    def _open(self) -> None:
        may_log_in = False
        for _ in range(_ATTEMPTS):
            with self._turn(STALL_SECONDS):
                self._launch(may_log_in)
                try:
                    deadline = time.monotonic() + STALL_SECONDS
                    while self._pipes.get_map() and not self._outputs[Channel.STDOUT].has_begun:
                        self._receive(deadline)
                except BaseException:
                    self._kill()
                    raise
            if self._outputs[Channel.STDOUT].has_begun:
                return
            self._kill()
            if may_log_in or not self._login.is_open:
                break
            # A server with a low MaxSessions leaves no other way than a login of its own.
            may_log_in = b"Session open refused" in self._outputs[Channel.STDERR].before
        raise self._loss()

    def _launch(self, may_log_in: bool) -> None:
        token = secrets.token_hex(8)
        command = _REMOTE_COMMAND.format(token=token)
        # In a session of its own it does not get the terminal's Ctrl-C, and report a lost link.
        self._process = process = subprocess.Popen(
            self._login.session_command(command, may_log_in=may_log_in),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        self._input = process.stdin
        os.set_blocking(self._input.fileno(), False)
        self._outputs = {each: MarkedOutput(f"\0{token}".encode()) for each in Channel}
        self._pipes = selectors.PollSelector()
        self._pipes.register(process.stdout, selectors.EVENT_READ, Channel.STDOUT)
        self._pipes.register(process.stderr, selectors.EVENT_READ, Channel.STDERR)

    @contextmanager
    def _turn(self, patience: float) -> Iterator[None]:
        """A session that is stuck on a dead link must not hold the others up for ever."""
        has_turn = self._login.turn.acquire(timeout=patience)
        try:
            yield
        finally:
            if has_turn:
                self._login.turn.release()

    def _end_input(self) -> None:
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

    def _kill(self) -> None:
        with self._process, self._pipes:
            self._process.kill()

    def _write(self, data: bytes) -> bool:
        """Return False if the board takes no more."""
        room, rest = select.poll(), memoryview(data)
        room.register(self._input, select.POLLOUT)
        with suppress(BrokenPipeError):
            while rest:
                if not room.poll(STALL_SECONDS * 1000):
                    raise self._timeout()
                rest = rest[os.write(self._input.fileno(), rest) :]
        return not rest

    def _next_output(self, deadline: float | None) -> tuple[Channel, bytes]:
        while not self._arrived:
            if all(output.status is not None for output in self._outputs.values()):
                self.status = self._outputs[Channel.STDOUT].status
                return Channel.STDOUT, b""
            if not self._pipes.get_map():
                raise self._loss()
            self._receive(deadline)
        return self._arrived.popleft()

    def _receive(self, deadline: float | None) -> None:
        left = None if deadline is None else deadline - time.monotonic()
        if (left is not None and left <= 0) or not (ready := self._pipes.select(left)):
            raise self._timeout()
        for pipe, _ in ready:
            output, arrived = self._outputs[pipe.data], os.read(pipe.fd, 1 << 20)
            if data := output.feed(arrived):
                self._arrived.append((pipe.data, data))
            if not arrived or output.status is not None:
                self._pipes.unregister(pipe.fileobj)

    def _loss(self) -> BoardLostError:
        cause = self._login.last_words()
        return BoardLostError(
            f"lost {self._board_name} while {self._subject} was running"
            + (f": {cause}" if cause else "")
        )

    def _timeout(self) -> BoardTimeoutError:
        return BoardTimeoutError(f"{self._subject} timed out on {self._board_name}")
