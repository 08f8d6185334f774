"""A place where a test binary runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol


class Stream(Protocol):
    status: int | None

    def read(self, timeout: float | None = None) -> bytes:
        """Return the next output, or b"" at the end. Raises BoardTimeoutError or BoardLostError."""


class Target(ABC):
    """The defaults are those of a place that has no service, and cannot be lost."""

    name = "local"
    # Whether the library is known to be ours, so that a silent trace means that nothing ran.
    is_traced = False

    @abstractmethod
    def listing(self, filter: str, timeout: float) -> str:
        """Return what `--gtest_list_tests` prints."""

    @abstractmethod
    def start(self, flags: Sequence[str]) -> AbstractContextManager[Stream]:
        """Start the binary, with the trace in its output. Leaving the context ends it."""

    def service_is_up(self) -> bool:
        return True

    def evidence(self, seconds: float) -> tuple[str, str]:
        """Return the log of the last seconds, and any tombstone since the binary started."""
        return "", ""

    def is_back(self, timeout: float) -> bool:
        """Wait for a lost board."""
        return True

    def has_rebooted(self) -> bool:
        """Say whether it has since it was last made ready."""
        return False

    def unread_output(self, offset: int) -> bytes:
        """Return what the binary wrote that a broken connection did not bring."""
        return b""

    def recover(self) -> None:
        """Make it ready again after a reboot, a hang or the service's end."""
        return


def filter_of(names: Sequence[str]) -> str:
    """Return a filter for these tests. gtest has no way to quote its separators."""
    return ":".join(name.replace("-", "?").replace(":", "?") for name in names)
