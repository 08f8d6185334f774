"""A place where a test binary runs: this machine, or a board."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from cts_runner._listing import checked_tests


class Stream(Protocol):
    """A running binary's output. `status` is its exit status once all of that has been read."""

    status: int | None

    def read(self, timeout: float | None = None) -> bytes:
        """Return the next output, or b"" at the end. Raises BoardTimeoutError or BoardLostError."""


class Target(ABC):
    """One test binary in one place, with the means to bring that place back after a failure.

    One worker thread uses a target at a time. Any method of a board's target may raise
    BoardLostError or BoardTimeoutError, after which the worker calls `is_back`. Another BoardError
    takes the target out of the run. The default methods suit a place that has no service and cannot
    be lost.
    """

    name = "local"
    # Whether the library is known to write a trace, so that an empty one means that nothing ran.
    is_traced = False
    # How long to let output gather after a small read. This suits only a stream on which a read
    # takes all that has arrived: on adb's, a backlog of small frames would drain slowly.
    gather_seconds = 0.0
    # Why the board did not answer the last call of `is_back`, such as a host key that has changed.
    why_away = ""

    @abstractmethod
    def listing(self, filter: str, timeout: float) -> str:
        """Return what `--gtest_list_tests` prints for a filter."""

    @abstractmethod
    def start(self, flags: Sequence[str]) -> AbstractContextManager[Stream]:
        """Start the binary, with the trace mixed into its output. Leaving the context ends it."""

    def test_names(self, filter: str, timeout: float) -> list[str]:
        """Return the tests that a filter selects. Raises CommandError if the list is garbled."""
        return checked_tests(self.listing(filter, timeout))

    def service_is_up(self) -> bool:
        """Return whether every NNAPI service has run without a break since the last recovery."""
        return True

    def evidence(self, seconds: float) -> tuple[str, str]:
        """Return the log of the last `seconds`, and any tombstone since the binary started."""
        return "", ""

    def is_back(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for a lost board, and return whether it has booted."""
        return True

    def has_rebooted(self) -> bool:
        """Return whether the board has rebooted since the last recovery."""
        return False

    def unread_output(self, offset: int) -> bytes:
        """Return the binary's output from `offset` on, which a broken connection did not bring."""
        return b""

    def recover(self) -> None:
        """Make the place ready again after a reboot, a hang or the end of a service."""
        return


def filter_of(names: Sequence[str]) -> str:
    """Return a gtest filter for these tests. A filter cannot quote `-` or `:`, so `?` stands in."""
    return ":".join(name.replace("-", "?").replace(":", "?") for name in names)
