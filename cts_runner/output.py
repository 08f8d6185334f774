"""What GoogleTest prints."""

import re
import time
from collections.abc import Iterable, Iterator

from cts_runner.results import Outcome, TestResult

# The end of a test's output is kept, since that is where its failure is.
MAX_OUTPUT_BYTES = 64 * 1024

_RUN = re.compile(rb"\[ RUN      \] (\S+)$")
_END = re.compile(
    rb"\[( {7}OK |  FAILED  |  SKIPPED )\] ([^\s,]+)(?:, where .*?)?(?: \((\d+) ms\))?$"
)
_OUTCOMES = {b"OK": Outcome.PASSED, b"FAILED": Outcome.FAILED, b"SKIPPED": Outcome.SKIPPED}
_UNSUPPORTED = "Early termination of test because vendor service"


def listed_tests(listing: str) -> list[str]:
    """Return the names in what `--gtest_list_tests` printed."""
    names, suite = [], ""
    for line in listing.splitlines():
        words = line.partition("#")[0].split()
        if len(words) == 1 and line.startswith("  ") and suite:
            names.append(suite + words[0])
        elif words:
            suite = words[0] if len(words) == 1 and words[0].endswith(".") else ""
    return names


class OutputReader:
    """Turns a run's output into results. Only the expected tests count, and each only once."""

    def __init__(self, expected: Iterable[str]) -> None:
        self._waiting = set(expected)
        self._running: str | None = None
        self._partial = b""
        self._output = bytearray()
        self.since = time.monotonic()

    def feed(self, data: bytes) -> Iterator[TestResult]:
        *lines, partial = (self._partial + data).split(b"\n")
        self._partial = partial[-MAX_OUTPUT_BYTES:]
        for line in lines:
            if result := self._read_line(line.rstrip(b"\r")):
                yield result

    def interrupt(self, outcome: Outcome, note: str) -> TestResult | None:
        """Return the result of the test that was running when the binary stopped, if any."""
        self._output += self._partial + note.encode()
        return (
            self._finish(self._running, outcome, time.monotonic() - self.since)
            if self._running
            else None
        )

    @property
    def unclaimed_output(self) -> str:
        return self._output.decode(errors="replace").strip()

    def _read_line(self, line: bytes) -> TestResult | None:
        if self._running is None:
            if (start := _RUN.search(line)) and (
                name := start[1].decode(errors="replace")
            ) in self._waiting:
                self._waiting.remove(name)
                self._running, self.since = name, time.monotonic()
                self._output.clear()
                return None
        elif (end := _END.search(line)) and end[2] == self._running.encode():
            self._output += line[: end.start()]
            return self._finish(self._running, _OUTCOMES[end[1].strip()], int(end[3] or 0) / 1000)
        self._output += line + b"\n"
        del self._output[:-MAX_OUTPUT_BYTES]
        return None

    def _finish(self, name: str, outcome: Outcome, seconds: float) -> TestResult:
        output = self.unclaimed_output
        if outcome is Outcome.SKIPPED and _UNSUPPORTED in output:
            outcome = Outcome.UNSUPPORTED
        self._running, self.since = None, time.monotonic()
        self._output.clear()
        return TestResult(name, outcome, seconds, output)
