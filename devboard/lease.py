"""A lease on a board, which keeps the runs of different machines apart.

The lease is one line in a file on the board's disk, so it outlasts a reboot and a restart of adbd.
Its holder rewrites the line at short intervals, with the board's boot id and uptime. The board's
wall clock is never used, since many boards start in 1970 and jump once they have a network.
"""

import logging
import os
import re
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from devboard.board import Board
from devboard.command import BoardPath
from devboard.errors import BoardBusyError, BoardError, BoardLostError, BoardTimeoutError

_log = logging.getLogger(__name__)

_RENEWALS_PER_TERM = 10
_COMMAND_SECONDS = 30
_POLL_SECONDS = 0.5

# Each script locks the folder, so that reading and writing the line are one step.
_READ = """
file=$1 line=
exec <"${file%/*}" && flock 0
read -r boot </proc/sys/kernel/random/boot_id; read -r uptime _ </proc/uptime
[ ! -f "$file" ] || IFS= read -r line <"$file"
"""
_SHOW = f'{_READ} echo "held $boot $uptime $line"'
# The line is written if there is none, or if it starts with $2. It is overwritten in place, which
# needs no room and which no power cut leaves empty. The shell user may overwrite root's.
_WRITE = f"""{_READ}
case $line in
  "") outcome=new ;;
  "$2"*) outcome=replaced ;;
  *) echo "held $boot $uptime $line"; exit ;;
esac
umask 0
echo "$3 $boot $uptime $4" 1<>"$file" || exit
[ -z "$5" ] || fsync "$file" 2>/dev/null || sync "$file"
echo $outcome
"""
_RELEASE = f'{_READ} case $line in "" | "$2"*) rm -f "$file" ;; esac'
_HELD = re.compile(
    r"held (?P<boot>\S+) (?P<uptime>\d+\.\d+) (?P<line>(?P<token>\w+) (?P<its_boot>\S+) "
    r"(?P<its_uptime>\d+\.\d+) (?P<seconds>\d+\.\d+)) (?P<name>[ -~]*)",
    re.ASCII,
)


@dataclass(frozen=True)
class LeaseTerms:
    """A lease expires `seconds` after its last renewal. `wait` is how many seconds to wait for a
    board whose holder is alive."""

    seconds: float = 20
    wait: float = 0


@dataclass(frozen=True)
class Holder:
    """Who has a board's lease.

    `name` gives the user, the machine and the process. `silence` is the seconds since the last
    renewal, or None if the board has rebooted since. The lease lasts for `seconds` of silence.
    """

    name: str
    silence: float | None
    seconds: float
    # The start of the line on the board, which differs after each renewal.
    renewal: str

    @property
    def has_expired(self) -> bool:
        """Whether the board's own uptime shows that the lease has run out."""
        return self.silence is not None and self.silence > self.seconds


def lease_holder(board: Board) -> Holder | None:
    """Return who has a board's lease, even if it has expired, or None. This changes nothing."""
    return _parse_holder(board.script(_SHOW, board.paths.lease, check=False).text)


class Lease:
    """This process's lease on a board, as `leased` yields it. Threads may share it."""

    def __init__(self, board: Board, terms: LeaseTerms) -> None:
        self._board, self._terms = board, terms
        self._token = secrets.token_hex(8)
        # When the line was last written, by this machine's monotonic clock.
        self._written_at: float | None = None
        self._is_on_disk = False
        self._loss = ""
        self._renewing = threading.Lock()

    def check(self) -> None:
        """Raise BoardBusyError if another run has had the board since the lease was taken.

        That happens only if this run could not reach the board for a whole term. While renewals
        succeed, the check makes no request.
        """
        if not self._loss and self._silence() > self._terms.seconds / 2:
            self._renew()
        if self._loss:
            raise BoardBusyError(
                f"this run has lost its lease on {self._board.name} to {self._loss}, since it did "
                f"not reach the board for {self._terms.seconds:g} s"
            )

    def _silence(self) -> float:
        return 0 if self._written_at is None else time.monotonic() - self._written_at

    def _write(self, replaceable: str, *, to_disk: bool = False) -> str:
        """Return "new", "replaced", another holder's line, or "" if the file cannot be written."""
        started, rest = time.monotonic(), f"{self._terms.seconds:.3f} {_own_name()}"
        arguments = self._board.paths.lease, replaceable, self._token, rest, "1" if to_disk else ""
        command: list[BoardPath] = ["sh", "-c", _WRITE, "sh", *arguments]
        answer = self._board.run(command, timeout=_COMMAND_SECONDS, check=False).text
        if answer in ("new", "replaced"):
            self._written_at = started
        return answer

    def _write_once_reached(self, replaceable: str, give_up_at: float) -> str:
        """A board that is wanted may be out of reach because its holder is rebooting it."""
        while True:
            try:
                return self._write(replaceable)
            except (BoardLostError, BoardTimeoutError):
                if time.monotonic() >= give_up_at:
                    raise
                time.sleep(_POLL_SECONDS)
                self._board.reconnect()

    def _take(self, dead_token: str, say: Callable[[str], None]) -> None:
        """Take the lease. Another's is watched until it is either renewed or has expired."""
        give_up_at = time.monotonic() + self._terms.wait
        answer = self._write_once_reached(f"{dead_token or self._token} ", give_up_at)
        watched: Holder | None = None
        watched_since = 0.0
        while answer.startswith("held"):
            now = time.monotonic()
            if (holder := _parse_holder(answer)) is None:  # the file holds something else
                answer = self._write("")
                continue
            if watched is None:
                say(f"Waiting for {self._board.name}, which is leased to {holder.name}")
            if watched is None or holder.renewal != watched.renewal:
                if watched and now >= give_up_at:
                    raise busy_error(self._board, holder)
                watched, watched_since = holder, now
            # A board that nobody could reach shows a long silence too, so even then the holder
            # gets the time for two renewals.
            interval, waited = holder.seconds / _RENEWALS_PER_TERM, now - watched_since
            if waited > (2 * interval if holder.has_expired else holder.seconds):
                say(f"The lease of {holder.name} has expired")
                answer = self._write(holder.renewal)
                continue
            time.sleep(min(interval, _POLL_SECONDS))
            asked_at = time.monotonic()
            try:
                answer = self._write_once_reached(f"{self._token} ", give_up_at)
            except (BoardLostError, BoardTimeoutError) as error:
                raise busy_error(self._board, holder) from error
            # The holder cannot renew either while the board does not answer.
            watched_since += time.monotonic() - asked_at
        if not answer:
            # The rollback that cures a full or missing /data must not depend on it.
            file = self._board.paths.lease
            say(f"{file} cannot be written, so nothing keeps other machines off the board")

    def _renew(self) -> None:
        with self._renewing:
            if self._loss:
                return
            had_expired = self._silence() > self._terms.seconds
            # The first renewal flushes the file, so that a short run does not wait for that.
            answer = self._write(f"{self._token} ", to_disk=not self._is_on_disk)
            self._is_on_disk = answer == "replaced"
            if holder := _parse_holder(answer):
                self._loss = holder.name
            elif answer == "new" and had_expired:
                self._loss = "a run that has ended since"

    def _keep_renewing(self, is_over: threading.Event) -> None:
        while not is_over.wait(self._terms.seconds / _RENEWALS_PER_TERM):
            # The board may be rebooting. The run itself connects to it again.
            with suppress(BoardError, OSError):
                self._renew()


@contextmanager
def leased(
    board: Board, token_file: Path, terms: LeaseTerms, say: Callable[[str], None] = _log.warning
) -> Iterator[Lease]:
    """Hold a board's lease, which a thread renews. A holder that is alive is a BoardBusyError.

    `token_file` remembers the lease on this machine, and the caller must keep other processes from
    using the same file. The lease that it names is therefore a dead run's, and is taken at once.
    """
    lease, is_over = Lease(board, terms), threading.Event()
    dead_token = token_file.read_text(errors="replace") if token_file.exists() else ""
    if not dead_token:  # The link may break after the board has taken the line.
        token_file.write_text(lease._token)
    lease._take(dead_token if dead_token.isalnum() else "", say)
    renewer = threading.Thread(target=lease._keep_renewing, args=[is_over], daemon=True)
    renewer.start()
    try:
        token_file.write_text(lease._token)
        yield lease
        with suppress(BoardLostError, BoardTimeoutError):
            lease.check()
    finally:
        is_over.set()
        renewer.join()
        with suppress(BoardError):  # then it expires
            command = ["sh", "-c", _RELEASE, "sh", str(board.paths.lease), f"{lease._token} "]
            board.run(command, timeout=_COMMAND_SECONDS)
            token_file.unlink(missing_ok=True)


def busy_error(board: Board, holder: Holder | None) -> BoardBusyError:
    """Return the error that says who is using a board."""
    who = f": {holder.name}" if holder else ""
    return BoardBusyError(f"another run of nnsl is using {board.name}{who}")


def _parse_holder(answer: str) -> Holder | None:
    if not (found := _HELD.fullmatch(answer)):
        return None
    is_same_boot = found["boot"] == found["its_boot"]
    silence = float(found["uptime"]) - float(found["its_uptime"]) if is_same_boot else None
    return Holder(found["name"], silence, float(found["seconds"]), found["line"])


def _own_name() -> str:
    user = os.environ.get("USER") or f"user {os.getuid()}"
    command = next((f" ({word})" for word in sys.argv[1:2] if word.isalpha()), "")
    name = f"{user} on {socket.gethostname()}, process {os.getpid()}{command}"
    # It must stay one line, and the shell's echo would interpret a backslash.
    return re.sub(r"[^ -~]|\\", "?", name)
