"""Reaching a board with the system's `ssh`. The board needs only a POSIX shell, such as busybox's.

The user's config, agent, jump hosts and known hosts apply as they do to any login.
"""

import logging
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from devboard.command import BoardPath, Channel, RunningCommand, command_line
from devboard.errors import (
    BoardLostError,
    CommandError,
    MissingFileError,
    TransferError,
)
from devboard.transports._ssh_connection import (
    SSH_SCHEME,
    SshAddress,
    close_connections,
    login_to,
)
from devboard.transports._ssh_session import Session
from devboard.transports._ssh_shell import STALL_SECONDS
from devboard.transports.base import Transport

__all__ = ["SSH_SCHEME", "SshAddress", "SshTransport", "close_connections"]

_log = logging.getLogger(__name__)

# Without a terminal, an ssh server sends no signal when a session ends. So a watcher waits for the
# end of standard input, and then ends the command. It sends SIGTERM where adbd sends SIGHUP: under
# a dropbear that was started with nohup every process ignores SIGHUP, and no shell can undo that.
_WATCHED = (
    "exec 3<&0; ({line}) </dev/null 3<&- {redirection} & job=$!; "
    "{{ read -r _ <&3; kill -TERM $job; }} >/dev/null 2>&1 & watcher=$!; "
    "{{ wait $job; status=$?; kill -KILL $watcher; wait $watcher; }} 2>/dev/null; (exit $status)"
)
# Like adbd, it unlinks the old file first, which a program may be running.
_WRITE = """
case $1 in ?*/*) mkdir -p -- "${1%/*}" || exit ;; esac
[ ! -f "$1" ] && [ ! -L "$1" ] || rm -f -- "$1" || exit
cat >"$1" && chmod -- "$2" "$1"
"""
# After a refusal the rest of the content still arrives, and has to be taken.
_DRAINED = "({line}) || {{ status=$?; cat >/dev/null; (exit $status); }}"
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
        """Start a command as the user who logs in. Closing it sends it SIGTERM."""
        line = command_line(arguments, env, cwd)
        body = _WATCHED.format(line=line, redirection="2>&1" if merge_output else "")
        return self._open(body, str(arguments[0]), line)

    def send(self, content: BinaryIO, target: str, mode: int) -> None:
        """Pipe a file into `cat`, since dropbear has no sftp."""
        line = command_line(["sh", "-c", _WRITE, "sh", target, f"{mode:o}"])
        with self._open(
            _DRAINED.format(line=line), f"the push of {target}", f"push {target}"
        ) as session:
            session.send_input(content)
            result = session.finish(STALL_SECONDS)
        if result.status:
            raise TransferError(f"cannot write {target}: {_reason(result.stderr)}")

    def receive(self, source: str, content: BinaryIO) -> None:
        """Read a file from `cat`."""
        line, said = command_line(["sh", "-c", _READ, "sh", source]), b""
        with self._open(f"({line})", f"the pull of {source}", f"pull {source}") as session:
            while session.status is None:
                channel, data = session.next_output()
                if channel is Channel.STDOUT:
                    content.write(data)
                else:
                    said += data
        if session.status:
            kind_of_error = MissingFileError if session.status == _MISSING else TransferError
            raise kind_of_error(f"cannot read {source}: {_reason(said)}")

    def _open(self, body: str, subject: str, description: str) -> Session:
        if "\0" in body:
            raise CommandError(f"the command line of {subject} holds a NUL")
        _log.debug("%s: %s", self._name, description)
        login = login_to(self.address, self._name)
        try:
            return Session(login, self._name, subject, body)
        except BoardLostError:
            if login.is_open:
                raise
        # A link that broke while it was idle shows that only now, and nothing has been sent yet.
        return Session(login_to(self.address, self._name), self._name, subject, body)


def _reason(complaint: bytes) -> str:
    """Return the end of a message such as `cat: write error: No space left on device`."""
    return complaint.decode(errors="replace").strip().rpartition(": ")[2] or "no reason is given"
