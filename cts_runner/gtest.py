"""A gtest binary on a board."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from cts_runner.output import OutputReader, listed_tests
from cts_runner.results import Outcome, TestResult
from devboard import Board, BoardError, BoardTimeoutError

# A first compilation on an NPU can take minutes.
DEFAULT_TEST_SECONDS = 600.0

_FLAG_FILE = "/data/local/tmp/.nnsl-gtest-flags"
# gtest tries each name of a filter on each test, so a long list takes quadratic time.
_BATCH_SIZE = 1000


class NoTestsError(Exception):
    """A filter selects nothing, which gtest itself would call success."""


@dataclass(frozen=True)
class GtestBinary:
    board: Board
    path: PurePosixPath
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    test_seconds: float = DEFAULT_TEST_SECONDS

    def select(self, filter: str) -> list[str]:
        """Return the tests that the binary itself says a filter selects."""
        command = [
            str(self.path),
            *self.arguments,
            "--gtest_list_tests",
            f"--gtest_filter={filter}",
        ]
        listing = self.board.run(command, env=self.environment, timeout=self.test_seconds)
        names = listed_tests(listing.stdout.decode(errors="replace"))
        if not names:
            raise NoTestsError(f"the filter {filter!r} matches no test of {self.path.name}")
        return names

    def run(self, names: Sequence[str]) -> Iterator[TestResult]:
        """Yield one result for each test. After a crash or a hang, it goes on with the next."""
        waiting = dict.fromkeys(names)
        try:
            while waiting:
                for result in self._run_batch(list(waiting)[:_BATCH_SIZE]):
                    del waiting[result.name]
                    yield result
            self.board.run(["rm", "-f", _FLAG_FILE])
        except BoardError as error:
            yield from (TestResult(name, Outcome.NOT_RUN, output=str(error)) for name in waiting)

    def _run_batch(self, names: Sequence[str]) -> Iterator[TestResult]:
        self.board.push(f"--gtest_filter={':'.join(names)}\n".encode(), _FLAG_FILE)
        command = [
            str(self.path),
            *self.arguments,
            "--gtest_color=no",
            f"--gtest_flagfile={_FLAG_FILE}",
        ]
        reader, count = OutputReader(names), 0
        with self.board.stream(command, env=self.environment) as stream:
            try:
                while data := stream.read(reader.since + self.test_seconds - time.monotonic()):
                    for result in reader.feed(data):
                        count += 1
                        yield result
                    if time.monotonic() > reader.since + self.test_seconds:
                        raise BoardTimeoutError
                outcome, note = (
                    Outcome.CRASHED,
                    f"{self.path.name} ended with status {stream.status}",
                )
            except BoardTimeoutError:
                outcome, note = Outcome.TIMED_OUT, f"no result came in {self.test_seconds:g} s"
            except BoardError as error:
                outcome, note = Outcome.CRASHED, str(error)
        if blamed := reader.interrupt(outcome, note):
            yield blamed
        elif count == 0:
            yield from (
                TestResult(name, Outcome.NOT_RUN, output=reader.unclaimed_output) for name in names
            )
