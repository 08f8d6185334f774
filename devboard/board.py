"""A board: a transport and a system behind one object."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from devboard.command import BoardPath, CommandResult, RunningCommand
from devboard.errors import AddressError
from devboard.paths import BoardPaths
from devboard.server import AdbServer
from devboard.systems.android import AndroidSystem
from devboard.systems.base import BOOT_SECONDS, BoardInfo, System
from devboard.systems.linux import LinuxSystem
from devboard.transports.adb import MAX_COMMAND_BYTES, AdbTransport
from devboard.transports.base import Transport
from devboard.transports.ssh import SSH_SCHEME, SshTransport

__all__ = ["BOOT_SECONDS", "MAX_COMMAND_BYTES", "Board", "BoardInfo"]

_REMOTE = re.compile(r"(?P<host>[^/]+):(?P<port>\d{1,5})/(?P<serial>.+)")


class Board:
    """The Android board that an adb server knows by `serial`, or the Linux board at `ssh://HOST`.

    Each method hands on to `transport`, which says how the board is reached, or to `system`, which
    says what it runs. `Transport` and `System` state the contracts. A board needs no closing, and
    threads may share it. What only Android has is an AddressError on Linux.
    """

    def __init__(self, serial: str, server: AdbServer | None = None) -> None:
        self.serial = serial
        self.transport: Transport
        self.system: System
        if serial.startswith(SSH_SCHEME):
            self.transport = ssh = SshTransport(serial)
            self.system = LinuxSystem(ssh, ssh.address.folder)
        else:
            self.transport = adb = AdbTransport(serial, server)
            self.system = AndroidSystem(adb)

    @classmethod
    def named(cls, name: str) -> Board:
        """Return the board of a serial, or of `HOST:PORT/SERIAL` behind another adb server."""
        if match := _REMOTE.fullmatch(name):
            return cls(match["serial"], AdbServer(match["host"], int(match["port"])))
        return cls(name)

    @property
    def name(self) -> str:
        """The serial, with its server if that is on another machine."""
        return self.transport.name

    @property
    def is_android(self) -> bool:
        """Whether the board runs Android. Otherwise it runs Linux."""
        return isinstance(self.system, AndroidSystem)

    @property
    def android(self) -> AndroidSystem:
        """The system, for a job that only Android can do."""
        if not isinstance(self.system, AndroidSystem):
            raise AddressError(f"{self.name} is a Linux board, and this needs Android")
        return self.system

    @property
    def server(self) -> AdbServer:
        """The adb server that an Android board is behind."""
        return self.android.transport.server

    @cached_property
    def paths(self) -> BoardPaths:
        """Where nnsl keeps its files on the board. A Linux board is asked for that once."""
        return self.system.paths()

    def __repr__(self) -> str:
        return f"Board({self.serial!r})"

    def run(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
        timeout: float | None = 120,
        check: bool = True,
    ) -> CommandResult:
        """Run a command to its end. With `check`, a failure status is a CommandError."""
        return self.transport.run(arguments, env=env, cwd=cwd, timeout=timeout, check=check)

    def script(self, source: str, *arguments: BoardPath, check: bool = True) -> CommandResult:
        """Run shell source. Names and other data go in `arguments`: "$1", "$2", ..."""
        return self.transport.script(source, *arguments, check=check)

    def stream(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
    ) -> RunningCommand:
        """Start a command, with its standard error merged into its output in order."""
        return self.transport.start(arguments, env=env, cwd=cwd, merge_output=True)

    def push(self, source: Path | bytes, target: BoardPath, mode: int = 0o644) -> None:
        """Write a file and its folders. As with `adb push`, a failure loses the old file."""
        self.transport.push(source, target, mode)

    def read(self, source: BoardPath) -> bytes:
        """Return a file's content."""
        return self.transport.read(source)

    def pull(self, source: BoardPath, target: Path) -> None:
        """Copy a file to this machine. `target` changes only if all of it arrived."""
        self.transport.pull(source, target)

    def reconnect(self) -> None:
        """Connect a network board that is offline."""
        self.transport.reconnect()

    def properties(self) -> dict[str, str]:
        """Return the system properties that adbd's current user may read."""
        return self.android.properties()

    def set_property(self, name: str, value: str) -> None:
        """Set a system property."""
        self.android.set_property(name, value)

    def info(self) -> BoardInfo:
        """Ask the board what it is."""
        return self.system.info()

    def boot_id(self) -> str:
        """Return a value that differs after each boot."""
        return self.system.boot_id()

    def is_root(self) -> bool:
        """Say whether commands run as root."""
        return self.system.is_root()

    def root(self) -> None:
        """Restart adbd as root unless it is, and wait for it. A reboot undoes this."""
        self.system.root()

    def unroot(self) -> None:
        """Restart adbd as the shell user unless it is, and wait for it."""
        self.android.unroot()

    def make_writable(
        self, folder: BoardPath, before_reboot: Callable[[], None] = lambda: None
    ) -> None:
        """Become root and remount, with the reboot that a first remount needs."""
        self.system.make_writable(folder, before_reboot)

    def reboot(self, timeout: float = BOOT_SECONDS) -> None:
        """Reboot, and wait until the new boot has completed."""
        self.system.reboot(timeout)

    def wait_for_boot(self, timeout: float = BOOT_SECONDS) -> None:
        """Wait until the board answers and has booted. A network board is connected again."""
        self.system.wait_for_boot(timeout)
