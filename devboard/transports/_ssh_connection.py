"""The one ssh connection that all of this process's commands on a board share."""

import atexit
import logging
import os
import re
import select
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from devboard.errors import AddressError, BoardError, BoardLostError
from devboard.transports._ssh_shell import Shell

SSH_SCHEME = "ssh://"

_log = logging.getLogger(__name__)

# A name that starts with a dash would be one of ssh's options, and ssh may hand a name to a shell
# as part of the user's ProxyCommand. So both names are held to the characters that real ones have.
_ADDRESS = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@+-]*)@)?(?:(?P<host>\w[\w.+-]*)|\[(?P<ipv6>[\da-fA-F:.]+(?:%[\w.-]+)?)\])"
    r"(?::(?P<port>\d{1,5}))?(?P<folder>/.*)?",
    re.ASCII,
)
_PASSWORD = re.compile(r"ssh://[^/@:]*:[^/]*@")

# These undo what a user's config may ask of an interactive login. None is about trust.
_SESSION_OPTIONS = (
    *("-T", "-x"),
    *("-o", "RemoteCommand=none"),
    *("-o", "ClearAllForwardings=yes"),
    *("-o", "PermitLocalCommand=no"),
    *("-o", "LogLevel=ERROR"),
)
# By default ssh waits for minutes on a board that hangs. Each key is a line of `ssh -G` which shows
# that the user's config sets no limit of its own.
_TIME_LIMITS = {
    "connecttimeout none": "ConnectTimeout=10",
    "serveraliveinterval 0": "ServerAliveInterval=5",
}
# This leaves time to type a password, or to accept a host key.
_LOGIN_SECONDS = 120
_ENDING_SECONDS = 2
_READY = "nnsl-is-connected"
# The connection stays in the terminal's process group, where it can ask for a password. It must
# ignore Ctrl-C there, since the clean-up after that needs it.
_IGNORING_INTERRUPTS = ("/bin/sh", "-c", 'trap "" INT HUP; exec "$@"', "sh")
# A socket's path has at most 107 bytes, and ssh first makes it under a name that is 17 longer.
_LONGEST_TEMPORARY_FOLDER = 60
_ADVICE = {
    "Host key verification failed": "log in once with `{login}` to check the board's key. If the "
    "board was flashed, `ssh-keygen -R` forgets the old one",
    "Permission denied": "check the user's name, and install your key with ssh-copy-id",
}


@dataclass(frozen=True)
class SshAddress:
    """The parts of `ssh://[USER@]HOST[:PORT][/FOLDER]`. The user's config supplies the rest."""

    host: str
    user: str | None = None
    port: int | None = None
    folder: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read an address. Raises AddressError, which never repeats a password."""
        if _PASSWORD.match(name):
            raise AddressError("an ssh address takes no password; use a key, or type it when asked")
        found = _ADDRESS.fullmatch(name)
        if not found or not 0 < int(found["port"] or 22) < 65536:
            raise AddressError(f"{name!r} is not of the form ssh://[USER@]HOST[:PORT][/FOLDER]")
        folder = (found["folder"] or "").rstrip("/")
        # The dynamic linker splits its search path at : and ; and expands what follows a $.
        if not folder.isprintable() or re.search(r"[:;$]", folder):
            raise AddressError(
                f"the folder {folder!r} holds a control character or one of : ; $, so the board "
                "could not load libraries from it"
            )
        port = int(found["port"]) if found["port"] else None
        return cls(found["host"] or found["ipv6"], found["user"], port, folder or None)

    @property
    def destination(self) -> tuple[str, ...]:
        """The arguments with which ssh logs in there."""
        port = ("-p", str(self.port)) if self.port else ()
        return (*port, f"{self.user}@{self.host}" if self.user else self.host)


class Login:
    """An ssh master process, through which the shells for commands are opened.

    Making one logs in, or raises BoardLostError. The master's own session only waits on a pipe from
    this process, so it ends with this process even if that is killed.
    """

    def __init__(self, program: Sequence[str], destination: Sequence[str], board_name: str) -> None:
        self._program, self._destination = program, destination
        # Held by a shell while it opens or ends. `Shell` says why.
        self._turn = threading.Lock()
        self._kept: Shell | None = None
        self._keeping = threading.Lock()
        options = ["ControlMaster=yes", "ControlPersist=no", *self._time_limits(board_name)]
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
        self._folder = Path(tempfile.mkdtemp(prefix="nnsl-ssh-", dir=None if is_short else "/tmp"))
        command = self._command(options, f"echo {_READY}; exec cat >/dev/null")
        _log.debug("%s: %s", board_name, shlex.join(command))
        with (self._folder / "log").open("ab") as log:
            self._master = subprocess.Popen(
                [*_IGNORING_INTERRUPTS, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        try:
            self._wait_until_ready(board_name)
        except BaseException:
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        """Whether the link is not known to be lost."""
        return self._master.poll() is None and (self._folder / "control").exists()

    def allow_to_end(self) -> None:
        """Wait a moment, since the master drops its sessions before it ends on a lost link."""
        with suppress(subprocess.TimeoutExpired):
            self._master.wait(_ENDING_SECONDS)

    def open_shell(self, *, may_log_in: bool) -> Shell:
        """Open a session with a new shell. Only with `may_log_in` can it log in by itself."""
        options = ["ControlMaster=no", "BatchMode=yes"]
        options += ["ConnectTimeout=30"] if may_log_in else ["ProxyCommand=false"]
        return Shell(partial(self._command, options), self._turn, has_own_login=may_log_in)

    def keep(self, shell: Shell) -> bool:
        """Keep an idle shell for the next command. Return False if there is no use for it."""
        with self._keeping:
            if self._kept or not self.is_open:
                return False
            self._kept = shell
            return True

    def take_kept(self) -> Shell | None:
        """Hand over the idle shell, if there is one."""
        with self._keeping:
            shell, self._kept = self._kept, None
            return shell

    def last_words(self, count: int = 1) -> str:
        """Return the last lines that ssh has written, such as why the connection broke."""
        try:
            lines = (self._folder / "log").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return ""
        return " ".join([line.strip() for line in lines if line.strip()][-count:]).removesuffix(".")

    def close(self) -> None:
        """Log out. Commands that still run lose their link."""
        with self._master:
            self._master.terminate()
        if shell := self.take_kept():
            shell.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _command(self, options: list[str], remote_command: str) -> list[str]:
        socket = str(self._folder / "control").replace("%", "%%")
        return [
            *self._program,
            *_SESSION_OPTIONS,
            *(word for option in options for word in ("-o", option)),
            *("-S", socket),
            *self._destination,
            remote_command,
        ]

    def _wait_until_ready(self, board_name: str) -> None:
        assert self._master.stdout
        output = select.poll()
        output.register(self._master.stdout, select.POLLIN)
        deadline, printed = time.monotonic() + _LOGIN_SECONDS, b""
        while _READY.encode() not in printed:
            if not output.poll(max(deadline - time.monotonic(), 0) * 1000):
                raise BoardLostError(f"cannot reach {board_name}: no login in {_LOGIN_SECONDS} s")
            if not (more := self._master.stdout.read(1 << 16)):
                self._master.wait()
                raise BoardLostError(f"cannot reach {board_name}: {self._why_no_login(printed)}")
            printed += more
        (self._folder / "log").write_bytes(b"")  # Nothing said so far explains a later loss.

    def _time_limits(self, board_name: str) -> list[str]:
        command = [*self._program, "-G", *self._destination]
        try:
            shown = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
        except OSError as error:
            raise BoardError(
                f"{board_name} needs OpenSSH's client, and {command[0]} cannot be run: "
                f"{error.strerror}"
            ) from error
        settings = shown.stdout.decode(errors="replace").splitlines()
        return [limit for unset, limit in _TIME_LIMITS.items() if unset in settings]

    def _why_no_login(self, printed: bytes) -> str:
        # The warning about a changed host key fills a screen, and its last two lines say it all. An
        # account with an expired password, or with a forced command, answers on standard output.
        said = self.last_words(2) or " ".join(printed.decode(errors="replace").split())[-300:]
        login = shlex.join([*self._program, *self._destination])
        advice = (text.format(login=login) for sign, text in _ADVICE.items() if sign in said)
        return "; ".join([said or "ssh ended without a word", *advice])


class _SharedLogin:
    """The present login to one board. Threads that want one at the same time get the same."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.login: Login | None = None

    def close(self) -> None:
        login, self.login = self.login, None
        if login:
            login.close()


_logins: dict[tuple[tuple[str, ...], tuple[str, ...]], _SharedLogin] = {}
# A child of fork() logs in for itself, and leaves its parent's connections alone.
os.register_at_fork(after_in_child=_logins.clear)


def login_to(address: SshAddress, board_name: str) -> Login:
    """Return this process's login to an address, which is made anew if the link was lost.

    NNSL_SSH replaces the command `ssh`, and may add options to it.
    """
    try:
        program = tuple(shlex.split(os.environ.get("NNSL_SSH", ""))) or ("ssh",)
    except ValueError as error:
        raise AddressError(f"NNSL_SSH is not a command: {error}") from error
    shared = _logins.setdefault((program, address.destination), _SharedLogin())
    with shared.lock:
        if shared.login is None or not shared.login.is_open:
            shared.close()
            shared.login = Login(program, address.destination, board_name)
        return shared.login


@atexit.register
def close_connections() -> None:
    """Log out of every board. The next command logs in again."""
    for shared in list(_logins.values()):
        shared.close()
