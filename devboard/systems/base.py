"""The contract that every operating system of a board keeps."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from devboard.command import BoardPath
from devboard.errors import BoardLostError, BoardTimeoutError
from devboard.paths import BoardPaths
from devboard.transports import Transport

BOOT_SECONDS = 300.0

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass(frozen=True)
class BoardInfo:
    """What a board says of itself.

    `kind` is "virtual" or "hardware". `fingerprint` changes when the board is flashed with another
    build. `abis` lists the ABIs that it runs, the preferred one first. A `debuggable` build can
    give root. On Linux `api_level` is 0, and `debuggable` is false.
    """

    serial: str
    kind: str
    model: str
    fingerprint: str
    api_level: int
    abis: tuple[str, ...]
    debuggable: bool


class System(ABC):
    """The operating system at the other end of a transport. It assumes only a Linux kernel.

    It caches nothing, so it stays right across reboots. Threads may share it, but `root`,
    `make_writable` and `reboot` may break the commands that other threads are running. Every call
    may raise the transport's errors.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    @abstractmethod
    def info(self) -> BoardInfo:
        """Ask the board what it is. This changes nothing, and needs no root."""

    @abstractmethod
    def paths(self) -> BoardPaths:
        """Return where nnsl keeps its files on the board. This changes nothing."""

    @abstractmethod
    def page_size(self) -> int:
        """Return the size of a memory page, to which a library's segments must be aligned."""

    @abstractmethod
    def root(self) -> None:
        """Make later commands run as root, until the next boot. A refusal is a LockedError."""

    @abstractmethod
    def make_writable(
        self, folder: BoardPath, before_reboot: Callable[[], None] = lambda: None
    ) -> None:
        """Let later commands write in a system folder, until the next boot.

        If that takes a reboot, `before_reboot` is called first. A refusal is a LockedError.
        """

    def boot_id(self) -> str:
        """Return a value that differs after each boot."""
        return self.transport.run(["cat", _BOOT_ID], timeout=30).text

    def is_root(self) -> bool:
        """Say whether commands run as root."""
        return self.transport.run(["id", "-u"], timeout=30).text == "0"

    def reboot(self, timeout: float = BOOT_SECONDS) -> None:
        """Reboot, and wait until the new boot has completed."""
        before = self.boot_id()
        with suppress(BoardLostError):
            self._request_reboot()
        self._wait_until(lambda: self._completed_boot() not in ("", before), timeout, "reboot")

    def has_booted(self) -> bool:
        """Say whether the boot has completed. Unlike `wait_for_boot`, this asks only once."""
        return bool(self._completed_boot())

    def wait_for_boot(self, timeout: float = BOOT_SECONDS) -> None:
        """Wait until the board answers and has booted. A lost link is connected again."""
        self._wait_until(self.has_booted, timeout, "finish booting")

    @abstractmethod
    def _request_reboot(self) -> None:
        """Ask for a reboot, without waiting for it."""

    @abstractmethod
    def _boot_test(self) -> str:
        """Return shell source that succeeds once the boot has completed."""

    def _completed_boot(self) -> str:
        """Return the boot's id, or "" while it is still booting."""
        source = f"{self._boot_test()} && cat {_BOOT_ID}"
        return self.transport.run(["sh", "-c", source], timeout=30, check=False).text

    def _wait_until(self, condition: Callable[[], bool], timeout: float, goal: str) -> None:
        started = time.monotonic()
        while True:
            cause = None
            try:
                if condition():
                    return
            except (BoardLostError, BoardTimeoutError) as error:
                cause = error
                self.transport.reconnect()
            waited = time.monotonic() - started
            if waited > timeout:
                name, why = self.transport.name, f" ({cause})" if cause else ""
                raise BoardTimeoutError(f"{name} did not {goal} in {timeout:g} s{why}") from cause
            time.sleep(min(0.03 + waited / 10, 1))
