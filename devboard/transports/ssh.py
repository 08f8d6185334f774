"""Reaching a board with the system's `ssh`. The board needs only a POSIX shell, such as busybox's.

The user's config, agent, jump hosts and known hosts apply as they do to any login.
"""

import logging
import os
import secrets
import select
import selectors
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO

from devboard.command import BoardPath, Channel, RunningCommand, command_line
from devboard.errors import (
    BoardLostError,
    BoardTimeoutError,
    CommandError,
    MissingFileError,
    TransferError,
)
from devboard.transports._ssh_connection import (
    SSH_SCHEME,
    SharedConnection,
    SshAddress,
    close_connections,
    connection_to,
)
from devboard.transports.base import Transport

__all__ = ["SSH_SCHEME", "SshAddress", "SshTransport", "close_connections"]

_log = logging.getLogger(__name__)

# How long a file's transfer may make no progress.
_STALL_SECONDS = 120
_CHUNK_BYTES = 1 << 16

# ssh hands its command to the user's login shell, which may be of any kind, and dropbear drops the
# connection if a command is over 9,000 bytes. So the command is always this one, and what is to be
# done follows as one line on standard input. A line that a broken link has cut short is not run.
_READ_A_LINE = "sh -c 'IFS= read -r line && eval \"$line\"'"
# The mark comes before and after the command's own output, on both channels. That drops whatever a
# login script prints. The last mark also brings the exit status: ssh's own is 255 for a lost link,
# for a command that a signal has killed, and for one that exits with 255.
_FRAME = (
    "newline=${{IFS#??}}; export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin; "
    "mark() {{ printf '\\000{token}%03d' $1; }}; mark 0; mark 0 >&2; "
    "{body}; status=$?; mark $status >&2; mark $status\n"
)
_STATUS_DIGITS = 3
# Without a terminal, an ssh server sends no signal when a session ends. So a watcher waits for the
# end of standard input, and then hangs up on the command as adbd does.
_WATCHED = (
    "exec 3<&0; ({line}) </dev/null 3<&- {redirection} & job=$!; "
    "{{ read -r _ <&3; kill -HUP $job; }} >/dev/null 2>&1 & watcher=$!; "
    "wait $job 2>/dev/null; status=$?; kill $watcher 2>/dev/null; (exit $status)"
)
# Like adbd, it unlinks the old file first, which a program may be running.
_WRITE = """
case $1 in ?*/*) mkdir -p -- "${1%/*}" || exit ;; esac
[ ! -f "$1" ] && [ ! -L "$1" ] || rm -f -- "$1" || exit
cat >"$1" && chmod -- "$2" "$1"
"""
_MISSING = 66
_READ = f"""
[ ! -d "$1" ] || {{ echo "Is a directory" >&2; exit {_MISSING}; }}
[ -e "$1" ] || case $(stat -- "$1" 2>&1) in
  *"Permission denied"*) ;;
  *) echo "No such file or directory" >&2; exit {_MISSING} ;;
esac
exec cat -- "$1"
"""


class SshTransport(Transport):
    """The board at `ssh://[USER@]HOST[:PORT]`. Raises AddressError if the name is not like that.

    All transports of a process to one board share a connection, which ends with the process.
    Commands run in the C locale, so that their messages can be recognized.
    """

    def __init__(self, name: str) -> None:
        self.address = SshAddress.parse(name)
        self._name = name

    @property
    def name(self) -> str:
        """The address as the user wrote it."""
        return self._name

    def start(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
        merge_output: bool = False,
    ) -> RunningCommand:
        """Start a command as the user who logs in. Closing it sends it SIGHUP."""
        line = command_line(arguments, env, cwd)
        body = _WATCHED.format(line=line, redirection="2>&1" if merge_output else "")
        return self._open(body, str(arguments[0]), line)

    def send(self, content: BinaryIO, target: str, mode: int) -> None:
        """Pipe a file into `cat`, since dropbear has no sftp."""
        line = command_line(["sh", "-c", _WRITE, "sh", target, f"{mode:o}"])
        with self._open(f"({line})", f"the push of {target}", f"push {target}") as session:
            while (chunk := content.read(_CHUNK_BYTES)) and session.write(chunk):
                pass
            session.end_input()
            result = session.finish(_STALL_SECONDS)
        if result.status:
            raise TransferError(f"cannot write {target}: {_reason(result.stderr)}")

    def receive(self, source: str, content: BinaryIO) -> None:
        """Read a file from `cat`."""
        line, said = command_line(["sh", "-c", _READ, "sh", source]), b""
        with self._open(f"({line})", f"the pull of {source}", f"pull {source}") as session:
            while session.status is None:
                channel, data = session._next_output(time.monotonic() + _STALL_SECONDS)
                if channel is Channel.STDOUT:
                    content.write(data)
                else:
                    said += data
        if session.status:
            kind_of_error = MissingFileError if session.status == _MISSING else TransferError
            raise kind_of_error(f"cannot read {source}: {_reason(said)}")

    def _open(self, body: str, subject: str, description: str) -> "_Session":
        if "\0" in body:
            raise CommandError(f"the command line of {subject} holds a NUL")
        _log.debug("%s: %s", self._name, description)
        session = _Session(connection_to(self.address), self._name, subject)
        # Only a word in single quotes can hold a newline, so the quotes are closed around it.
        one_line = body.replace("\n", "'\"$newline\"'")
        try:
            session.write(os.fsencode(_FRAME.format(token=session.token, body=one_line)))
        except BaseException:
            session.close()
            raise
        return session


class MarkedOutput:
    """One output of a session, in which a command's own bytes lie between two marks.

    A mark is followed by an exit status of three digits. `status` is that of the second mark, or
    None until it has come. `before` is the end of what came before the first.
    """

    def __init__(self, mark: bytes) -> None:
        self.status: int | None = None
        self.before = b""
        self._mark, self._has_begun, self._pending = mark, False, b""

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
            if self._has_begun:
                self.status = status
                return taken
            self._has_begun, self._pending = True, self._pending[end - start :]
        return b""

    def _possible_start(self) -> int:
        """Return where a mark may have begun whose rest has not come. Only its start is a NUL."""
        start = self._pending.rfind(b"\0", -len(self._mark))
        is_possible = start >= 0 and self._mark.startswith(self._pending[start:])
        return start if is_possible else len(self._pending)

    def _take(self, count: int) -> bytes:
        taken, self._pending = self._pending[:count], self._pending[count:]
        if self._has_begun:
            return taken
        self.before = (self.before + taken)[-300:]
        return b""


class _Session(RunningCommand):
    """One ssh process, which runs one command through the shared connection."""

    def __init__(self, connection: SharedConnection, board_name: str, subject: str) -> None:
        self.token = secrets.token_hex(8)
        self._connection, self._board_name, self._subject = connection, board_name, subject
        # In a session of its own it does not get the terminal's Ctrl-C, and report a lost link.
        self._process = process = subprocess.Popen(
            connection.session_command(_READ_A_LINE, board_name),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        self._input = process.stdin
        os.set_blocking(self._input.fileno(), False)
        self._outputs = {each: MarkedOutput(f"\0{self.token}".encode()) for each in Channel}
        self._pipes = selectors.PollSelector()
        self._pipes.register(process.stdout, selectors.EVENT_READ, Channel.STDOUT)
        self._pipes.register(process.stderr, selectors.EVENT_READ, Channel.STDERR)

    def write(self, data: bytes) -> bool:
        """Send bytes to the board. Return False if it takes no more; the output then says why."""
        room, rest = select.poll(), memoryview(data)
        room.register(self._input, select.POLLOUT)
        with suppress(BrokenPipeError):
            while rest:
                if not room.poll(_STALL_SECONDS * 1000):
                    raise self._timeout()
                rest = rest[os.write(self._input.fileno(), rest) :]
        return not rest

    def end_input(self) -> None:
        """Tell the board that no more bytes will come."""
        self._input.close()

    def close(self) -> None:
        with self._process, self._pipes:
            self._process.kill()

    def _next_output(self, deadline: float | None) -> tuple[Channel, bytes]:
        while self._pipes.get_map():
            left = None if deadline is None else deadline - time.monotonic()
            if (left is not None and left <= 0) or not (ready := self._pipes.select(left)):
                raise self._timeout()
            pipe = ready[0][0]
            output = self._outputs[pipe.data]
            arrived = os.read(pipe.fd, 1 << 20)
            data = output.feed(arrived)
            # A child that the command has left behind may keep the pipe open after the last mark.
            if not arrived or output.status is not None:
                self._pipes.unregister(pipe.fileobj)
            if data:
                return pipe.data, data
        if any(output.status is None for output in self._outputs.values()):
            before = " ".join(self._outputs[Channel.STDERR].before.decode(errors="replace").split())
            cause = self._connection.last_words() or before
            raise BoardLostError(
                f"lost {self._board_name} while {self._subject} was running"
                + (f": {cause}" if cause else "")
            )
        self.status = self._outputs[Channel.STDOUT].status
        return Channel.STDOUT, b""

    def _timeout(self) -> BoardTimeoutError:
        return BoardTimeoutError(f"{self._subject} timed out on {self._board_name}")


def _reason(complaint: bytes) -> str:
    """Return the end of a message such as `cat: write error: No space left on device`."""
    return complaint.decode(errors="replace").strip().rpartition(": ")[2] or "no reason is given"
