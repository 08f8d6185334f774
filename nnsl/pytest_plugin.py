"""A pytest plug-in that collects a gtest binary's tests as items, and offers a `board` fixture.

With pytest-xdist, each worker takes one of the boards that `--nnsl-board` names.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:  # Every run of pytest loads this plug-in, so the rest is imported only on use.
    from cts_runner.target import Target
    from devboard import Board
    from devboard.journal import Journal

_JOURNAL = pytest.StashKey["Journal"]()
# Marks the reports of gtest tests. Unlike an item, a report reaches xdist's controller.
_KEYWORD = "nnsl_gtest"


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the `--nnsl-*` options."""
    add = parser.getgroup("nnsl").addoption
    add("--nnsl-gtest", action="append", default=[], metavar="BINARY", help="collect its tests")
    add("--nnsl-filter", default="*", metavar="FILTER", help="a gtest filter for them")
    add("--nnsl-arg", action="append", default=[], metavar="WORD", help="an argument for it")
    add("--nnsl-local", action="store_true", help="run it on this machine")
    add(
        "--nnsl-board",
        action="append",
        default=[],
        metavar="[HOST:PORT/]SERIAL|ssh://HOST",
        help="one for each xdist worker; by default each gets a new virtual board",
    )
    add("--nnsl-power-cycle", metavar="COMMAND", help="a shell command that revives a hung board")


def pytest_configure(config: pytest.Config) -> None:
    """Have the session judged as `nnsl test` judges a run, if it has gtest binaries."""
    if config.getoption("nnsl_gtest") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_SessionJudge())


class _SessionJudge:
    """Fails a session in which a binary's tests, taken together, are not a green run.

    Each item fails by itself for what goes wrong in its own process. What remains for this class is
    a binary whose tests were all skipped, which pytest alone would call a success.
    """

    def __init__(self) -> None:
        self._outcomes: dict[str, dict[str, str]] = {}
        self._problems: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = dict(report.user_properties).get("outcome")
        if report.when == "call" and _KEYWORD in report.keywords and outcome:
            binary, _, name = report.nodeid.partition("::")
            self._outcomes.setdefault(binary, {})[name] = str(outcome)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from cts_runner import Outcome, Run, TestResult

        for binary, outcomes in self._outcomes.items():
            run = Run({}, [TestResult(name, Outcome(each)) for name, each in outcomes.items()])
            self._problems += (f"{binary} is not green: {each}" for each in run.all_problems)
        if self._problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for problem in self._problems:
            terminalreporter.write_line(problem, red=True)


def _lasting(config: pytest.Config) -> ExitStack:
    """Return a stack of contexts that ends with the pytest session."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return stack


def _journal(config: pytest.Config) -> Journal:
    from nnsl.environment.boards import named_or_new_board
    from nnsl.environment.signals import termination_as_interrupt
    from nnsl.progress import Progress

    if _JOURNAL not in config.stash:
        names = config.getoption("nnsl_board") or os.environ.get("ANDROID_SERIAL", "").split()
        worker = getattr(config, "workerinput", {"workerid": "gw0", "workercount": 1})
        if 0 < len(names) < worker["workercount"]:
            raise pytest.UsageError(f"{worker['workercount']} workers need as many --nnsl-board")
        # A worker that replaces a crashed one has a new number.
        name = names[int(worker["workerid"].removeprefix("gw")) % len(names)] if names else None
        stack = _lasting(config)
        stack.enter_context(termination_as_interrupt())
        config.stash[_JOURNAL] = stack.enter_context(named_or_new_board(name, Progress()))
    return config.stash[_JOURNAL]


@pytest.fixture(scope="session")
def board(pytestconfig: pytest.Config) -> Board:
    """The board of this pytest worker, which is locked for the session."""
    return _journal(pytestconfig).board


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """Add a collector to the session for each `--nnsl-gtest`."""
    report = yield
    if isinstance(collector, pytest.Session):
        for binary in collector.config.getoption("nnsl_gtest"):
            name = Path(binary).name
            report.result.append(
                GtestBinary.from_parent(collector, name=name, nodeid=name, binary=binary)
            )
    return report


class GtestBinary(pytest.Collector):
    """Collects the tests of one gtest binary."""

    def __init__(self, *, binary: str, **rest: Any) -> None:
        super().__init__(**rest)
        self._binary = Path(binary)

    def collect(self) -> Iterator[pytest.Item]:
        """Put the binary where it runs, and yield an item for each test that it lists."""
        from cts_runner.runner import select_tests
        from nnsl.errors import NnslError

        try:
            target = self._target()
            names = select_tests(target, self.config.getoption("nnsl_filter"))
        except NnslError as error:
            raise self.CollectError(str(error)) from error
        for name in names:
            yield GtestItem.from_parent(self, name=name, target=target)

    def _target(self) -> Target:
        from cts_runner.local_target import LocalTarget
        from nnsl.workflows.gtest_runs import TestJob, board_target

        job = TestJob(self._binary, self.config.getoption("nnsl_arg"))
        if self.config.getoption("nnsl_local"):
            return LocalTarget(job.binary, job.arguments)
        journal = _journal(self.config)
        return _lasting(self.config).enter_context(board_target(job, journal))[0]


class GtestItem(pytest.Item):
    """One gtest test, which runs in a process of its own."""

    def __init__(self, *, target: Target, **rest: Any) -> None:
        super().__init__(**rest)
        self._target = target
        self.keywords[_KEYWORD] = True

    def runtest(self) -> None:
        """Run the test, and fail or skip as it does. Its device becomes a user property."""
        from cts_runner.progress_log import ProgressLog
        from cts_runner.results import printable
        from cts_runner.runner import run_tests
        from cts_runner.worker import Limits

        log = ProgressLog(Path(), {}, [self.name])
        limits = Limits(power_cycle=self.config.getoption("nnsl_power_cycle"))
        run_tests([self._target], log.names, log.add, limits=limits, log=log)
        (result,) = (run := log.as_run()).results
        self.user_properties += [("outcome", result.outcome.value), ("device", result.device)]
        for warning in run.warnings:
            self.warn(pytest.PytestWarning(printable(warning)))
        if result.is_red or run.problems:
            parts = result.outcome, result.output, result.logcat, result.tombstone, *run.problems
            pytest.fail(printable("\n".join(filter(None, parts))), pytrace=False)
        if result.outcome.tally == "skipped":
            pytest.skip(f"{result.outcome}: {result.reason}")

    def reportinfo(self) -> tuple[Path, int, str]:
        """Return the test's place and name for pytest's reports."""
        return self.path, 0, self.name
