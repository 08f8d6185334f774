"""A board over adb. Hardware and the virtual board take the same path."""

from __future__ import annotations

import io
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from devboard import transfer
from devboard.errors import BoardError, BoardLostError, BoardTimeoutError, CommandError, LockedError
from devboard.server import AdbServer, adb_errors
from devboard.shell import BoardPath, CommandResult, CommandStream, command_line

if TYPE_CHECKING:
    from adbutils import AdbConnection

# A request to the adb server states its length in four hexadecimal digits.
MAX_COMMAND_BYTES = 65_000
BOOT_SECONDS = 300.0

_PROPERTY = re.compile(r"^\[([^]\n]+)\]: \[(.*?)\]\r?$", re.MULTILINE | re.DOTALL)
_NETWORK_SERIAL = re.compile(r".+:\d+")
_REMOTE = re.compile(r"(?P<host>[^/]+):(?P<port>\d{1,5})/(?P<serial>.+)")
_VIRTUAL_PROPERTIES = ("ro.hardware.virtual_device", "ro.boot.qemu", "ro.kernel.qemu")
_PROBE = 'trap "" HUP; touch "$1" && rm "$1"'
_BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass(frozen=True)
class BoardInfo:
    """What a board says of itself. `kind` is "virtual" or "hardware"."""

    serial: str
    kind: str
    model: str
    fingerprint: str
    api_level: int
    abis: tuple[str, ...]
    debuggable: bool


class Board:
    """The board that has this serial. It holds no connection, so threads may share it."""

    def __init__(self, serial: str, server: AdbServer | None = None) -> None:
        self.serial = serial
        self.server = server or AdbServer()

    @classmethod
    def named(cls, name: str) -> Board:
        """`name` is a serial, or `HOST:PORT/SERIAL` for a board behind another adb server."""
        if match := _REMOTE.fullmatch(name):
            return cls(match["serial"], AdbServer(match["host"], int(match["port"])))
        return cls(name)

    @property
    def name(self) -> str:
        """Its serial, with its server if that is on another machine."""
        server = self.server
        return self.serial if server.is_local else f"{server.host}:{server.port}/{self.serial}"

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
        with self._start(command_line(arguments, env, cwd), arguments[0]) as stream:
            result = stream.finish(timeout)
        if check and result.status:
            cause = result.message or f"status {result.status}"
            raise CommandError(f"{arguments[0]} failed on {self.serial}: {cause}")
        return result

    def script(self, source: str, *arguments: BoardPath, check: bool = True) -> CommandResult:
        """Run shell source. Names and other data go in `arguments`: "$1", "$2", ..."""
        return self.run(["sh", "-c", source, "sh", *arguments], check=check)

    def stream(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
    ) -> CommandStream:
        """Start a command, with its standard error merged into its output in order."""
        return self._start(f"{command_line(arguments, env, cwd)} 2>&1", arguments[0])

    def push(self, source: Path | bytes, target: BoardPath, mode: int = 0o644) -> None:
        """Write a file and its folders. As with `adb push`, a failure loses the old file."""
        with (
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as content,
            self._service("sync:") as connection,
        ):
            transfer.send(connection, content, os.fspath(target), mode)

    def read(self, source: BoardPath) -> bytes:
        """Return a file's content."""
        content = io.BytesIO()
        with self._service("sync:") as connection:
            transfer.receive(connection, os.fspath(source), content)
        return content.getvalue()

    def pull(self, source: BoardPath, target: Path) -> None:
        """Copy a file to this machine. `target` changes only if all of it arrived."""
        partial = target.with_name(f".{target.name}.partial")
        try:
            with partial.open("wb") as content, self._service("sync:") as connection:
                transfer.receive(connection, os.fspath(source), content)
                content.flush()
                os.fsync(content.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def properties(self) -> dict[str, str]:
        return dict(_PROPERTY.findall(self.run(["getprop"]).text))

    def set_property(self, name: str, value: str) -> None:
        self.run(["setprop", name, value])

    def info(self) -> BoardInfo:
        values = self.properties()
        virtual = any(values.get(name) == "1" for name in _VIRTUAL_PROPERTIES)
        return BoardInfo(
            serial=self.serial,
            kind="virtual" if virtual else "hardware",
            model=values.get("ro.product.model", ""),
            fingerprint=values.get("ro.build.fingerprint", ""),
            api_level=int(values.get("ro.build.version.sdk", "0")),
            abis=tuple(values.get("ro.product.cpu.abilist", "").split(",")),
            debuggable=values.get("ro.debuggable") == "1",
        )

    def boot_id(self) -> str:
        """Return a value that differs after each boot."""
        return self.run(["cat", _BOOT_ID], timeout=30).text

    def is_root(self) -> bool:
        return self.run(["id", "-u"], timeout=30).text == "0"

    def root(self) -> None:
        """Restart adbd as root unless it is, and wait for it. A reboot undoes this."""
        if self.is_root():
            return
        answer = self._ask("root:")
        if "cannot run as root" in answer or "disabled" in answer:
            raise LockedError(f"{self.serial} refuses root: {answer}")
        self._wait_until(self.is_root, 60, "come back as root")

    def make_writable(
        self, folder: BoardPath, before_reboot: Callable[[], None] = lambda: None
    ) -> None:
        """Become root and remount, with the reboot that a first remount needs."""
        for may_reboot in (True, False):
            self.root()
            answer = " ".join(self._ask("remount:").split())
            # adb's own status is 0 even if a reboot is still needed, so only a write is proof.
            if self.script(_PROBE, f"{folder}/.nnsl-probe", check=False).status == 0:
                return
            if not may_reboot or "reboot" not in answer.lower():
                raise LockedError(f"{folder} stays read-only on {self.serial}: {answer}")
            before_reboot()
            self.reboot()

    def reboot(self, timeout: float = BOOT_SECONDS) -> None:
        """Reboot, and wait until the new boot has completed."""
        before = self.boot_id()
        with suppress(BoardLostError):
            self._ask("reboot:")
        self._wait_until(lambda: self._completed_boot() not in ("", before), timeout, "reboot")

    def wait_for_boot(self, timeout: float = BOOT_SECONDS) -> None:
        """Wait until the board answers and has booted. A network board is connected again."""
        self._wait_until(lambda: bool(self._completed_boot()), timeout, "finish booting")

    def _completed_boot(self) -> str:
        source = f'[ "$(getprop sys.boot_completed)" = 1 ] && cat {_BOOT_ID}'
        return self.run(["sh", "-c", source], timeout=30, check=False).text

    def _wait_until(self, condition: Callable[[], bool], timeout: float, goal: str) -> None:
        started = time.monotonic()
        while True:
            cause = ""
            try:
                if condition():
                    return
            except (BoardLostError, BoardTimeoutError) as error:
                cause = f" ({error})"
                self.reconnect()
            waited = time.monotonic() - started
            if waited > timeout:
                raise BoardTimeoutError(f"{self.serial} did not {goal} in {timeout:g} s{cause}")
            time.sleep(min(0.03 + waited / 10, 1))

    def reconnect(self) -> None:
        """Connect a network board that is offline. The server retries it only every ten seconds."""
        if _NETWORK_SERIAL.fullmatch(self.serial):
            with suppress(BoardError), adb_errors(self.serial):
                if self.server.boards().get(self.serial) != "device":
                    client = self.server.client()
                    client.disconnect(self.serial)
                    client.connect(self.serial, timeout=15)

    def _start(self, line: str, name: BoardPath) -> CommandStream:
        if "\0" in line or len(line.encode()) > MAX_COMMAND_BYTES:
            raise CommandError(
                f"the command line of {name} holds a NUL or is over {MAX_COMMAND_BYTES} bytes"
            )
        return CommandStream(self._open(f"shell,v2,raw:{line}").conn, self.serial, str(name))

    def _ask(self, service: str) -> str:
        with self._service(service) as connection:
            return str(connection.read_until_close()).strip()

    @contextmanager
    def _service(self, service: str) -> Iterator[AdbConnection]:
        connection = self._open(service)
        with closing(connection.conn), adb_errors(self.serial):
            yield connection

    def _open(self, service: str) -> AdbConnection:
        with adb_errors(self.serial), ExitStack() as on_failure:
            connection = self.server.client().make_connection()
            on_failure.callback(connection.conn.close)
            for request in (f"host:transport:{self.serial}".encode(), service.encode()):
                connection.conn.sendall(b"%04x%b" % (len(request), request))
                connection.check_okay()
            on_failure.pop_all()
        return connection
