"""The results of tests and of a whole run, with the one definition of a green run."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"(?<![\w.])-?(0x[0-9a-f]+|\d[\d.]*(e[-+]?\d+)?)")
_FAILURE = re.compile(r"Failure\n(?:Failed\n)?(.+)")
_OPTIONAL = ("device", "board", "flaky", "logcat", "tombstone", "verdict")
# No test takes this long, and sums of such times stay finite.
_MAX_SECONDS = 1e9
_SHOULD_BE_ALIKE = {
    "device": "devices",
    "library_sha256": "support libraries",
    "driver_sha256": "drivers",
    "settings": "settings",
}
_SHOWN_DIGITS = 12


def printable(text: str) -> str:
    """Return text with its control characters, other than tab and newline, spelled out."""
    if text.isprintable():  # Most text is, and this is several times as fast as the search.
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


class Outcome(StrEnum):
    """How a test ended. `unsupported` means that the driver declined the test's model."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNSUPPORTED = "unsupported"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    NOT_RUN = "not run"

    @cached_property
    def tally(self) -> str:
        """The count of a summary that it goes into: `passed`, `failed` or `skipped`."""
        return _TALLIES.get(self, "failed")


_TALLIES = {Outcome.PASSED: "passed", Outcome.SKIPPED: "skipped", Outcome.UNSUPPORTED: "skipped"}


class Verdict(StrEnum):
    """How an outcome compares with what a baseline expects."""

    EXPECTED = "expected"
    IMPROVED = "improved"
    REGRESSED = "regressed"


@dataclass(frozen=True, slots=True)
class TestResult:
    """The result of one test.

    `device` is where its work ran, or one of the words in `cts_runner.proof`. `board` names the
    target. `flaky` says that it passed only on a retry. `logcat` and `tombstone` are kept after a
    crash or a hang, and `verdict` is set if there is a baseline. On a Linux board those two hold
    the kernel's log and the backtrace of a core.
    """

    __test__ = False  # for pytest, which collects classes by this name

    name: str
    outcome: Outcome
    seconds: float = 0.0
    output: str = ""
    device: str = ""
    board: str = ""
    flaky: bool = False
    logcat: str = ""
    tombstone: str = ""
    verdict: Verdict | None = None

    @property
    def is_red(self) -> bool:
        """Whether it makes the run fail: as a regression, or without a baseline as a failure."""
        return self.verdict is Verdict.REGRESSED if self.verdict else self.outcome.tally == "failed"

    @property
    def reason(self) -> str:
        """The one line of its output that says most about why it did not pass."""
        failure = _FAILURE.search(self.output) if self.outcome is Outcome.FAILED else None
        line = failure[1] if failure else self.output.rpartition("\n")[2]
        return printable(line.strip()[:200]) or self.outcome.value

    @property
    def cause(self) -> str:
        """Its reason without the numbers in it, so that similar failures can be grouped."""
        return self.reason if self.outcome is Outcome.CRASHED else _NUMBER.sub("N", self.reason)

    def as_record(self) -> dict[str, Any]:
        """Return it as it is stored in JSON, without the optional fields that are empty."""
        record = {
            "name": self.name,
            "outcome": self.outcome,
            "seconds": self.seconds,
            "output": self.output,
        }
        for name in _OPTIONAL:
            if value := getattr(self, name):
                record[name] = value
        return record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Read what `as_record` gives. Raises KeyError, TypeError or ValueError if it is bad."""
        verdict = Verdict(record["verdict"]) if "verdict" in record else None
        result = cls(**{**record, "outcome": Outcome(record["outcome"]), "verdict": verdict})
        texts = (result.name, result.output, result.device, result.logcat, result.tombstone)
        if not all(isinstance(each, str) for each in (*texts, result.board)):
            raise TypeError(f"a field of {result.name} has the wrong type")
        if not isinstance(result.seconds, int | float) or not 0 <= result.seconds < _MAX_SECONDS:
            raise ValueError(f"{result.name} cannot have taken {result.seconds!r} seconds")
        return result


class EventKind(StrEnum):
    """What can happen to a board during a run. Each value continues a sentence about the board."""

    REBOOTED = "rebooted"
    DISCONNECTED = "lost its connection"
    SERVICE_ENDED = "lost its NNAPI service"
    POWER_CYCLED = "hung, and was power-cycled"
    LEFT = "left the run"


@dataclass(frozen=True)
class BoardEvent:
    """Something that happened to a board. It is told even if a retry has made the run green.

    `test` is the test that was running, if any. `time` is in seconds since the epoch.
    """

    board: str
    kind: EventKind
    test: str = ""
    detail: str = ""
    time: int = 0

    def __str__(self) -> str:
        during = f" during {self.test}" if self.test else ""
        return f"{self.board} {self.kind}{during}" + (f": {self.detail}" if self.detail else "")

    def as_record(self) -> dict[str, Any]:
        """Return it as it is stored in JSON."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Read what `as_record` gives. Raises KeyError, TypeError or ValueError if it is bad."""
        board, test, detail = (str(record[name]) for name in ("board", "test", "detail"))
        return cls(board, EventKind(record["kind"]), test, detail, int(record["time"]))


@dataclass(frozen=True)
class Run:
    """The results of a run.

    `facts` says what ran on what: the suite, the build, the board and so on. docs/testing.md lists
    them. `boards` has each board's own facts, by the name in a result's `board`; where boards
    differ, `facts` lists all their values. `problems` are reasons for the run to fail that belong
    to no single test. `events` is what happened to the boards.
    """

    facts: Mapping[str, str]
    results: Sequence[TestResult]
    problems: Sequence[str] = ()
    boards: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    events: Sequence[BoardEvent] = ()

    def facts_of(self, result: TestResult) -> dict[str, str]:
        """Return the facts that hold for one result: the run's, narrowed to its own board."""
        if (own := self.boards.get(result.board)) is None:
            return dict(self.facts)
        of_boards = {name for facts in self.boards.values() for name in facts}
        shared = {name: value for name, value in self.facts.items() if name not in of_boards}
        return {**shared, **own}

    @cached_property
    def counts(self) -> dict[str, int]:
        """The numbers of tests that count as passed, failed and skipped."""
        counted = Counter(result.outcome.tally for result in self.results)
        return {tally: counted[tally] for tally in ("passed", "failed", "skipped")}

    @property
    def all_problems(self) -> list[str]:
        """The recorded problems, and any that follow from the results."""
        if not self.results:
            return [*self.problems, "it has no test, so nothing is shown"]
        if self.counts["skipped"] == len(self.results):
            return [*self.problems, "every test was skipped, so nothing is shown"]
        return list(self.problems)

    @property
    def warnings(self) -> list[str]:
        """What a reader must know although it does not fail the run, each as a sentence."""
        return [*unlike_boards(self.boards), *map(str, self.events)]

    @property
    def is_green(self) -> bool:
        """Whether the run succeeds. Every command, report and plug-in asks here.

        A run is green if no result is red and it has no problem. That covers all of these:

        - Every selected test is accounted for, since one without a result is `not run`.
        - gtest's own totals and exit status agree with the results, and nothing has failed outside
          a test. The runner records anything else as a problem, which no baseline or retry excuses.
        - All shards are there, since `cts_runner.shards.merged` makes a missing one a problem.
        - At least one test was not skipped.
        """
        return not self.all_problems and not self._has_red_result

    @cached_property
    def _has_red_result(self) -> bool:
        return any(result.is_red for result in self.results)

    @property
    def summary(self) -> str:
        """The line `N passed, N failed, N skipped`."""
        return ", ".join(f"{count} {tally}" for tally, count in self.counts.items())

    @cached_property
    def devices(self) -> dict[str, int]:
        """The number of passed tests for each device, with the most frequent first."""
        passed = (each for each in self.results if each.outcome is Outcome.PASSED)
        return dict(Counter(each.device or "unverified" for each in passed).most_common())


def joined_facts(several: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Return the facts of several boards or shards as one. Values that differ are all listed."""
    values: dict[str, set[str]] = {}
    for facts in several:
        for name, value in facts.items():
            values.setdefault(name, set()).add(value)
    return {name: ", ".join(sorted(each)) for name, each in values.items()}


def unlike_boards(boards: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Return a sentence for each way in which boards that share a run's tests are not alike."""
    sentences = []
    for name, subject in _SHOULD_BE_ALIKE.items():
        values = {board: facts.get(name, "none") for board, facts in boards.items()}
        if len(set(values.values())) > 1:
            width = _SHOWN_DIGITS if name.endswith("_sha256") else None
            listed = ", ".join(f"{board} has {value[:width]}" for board, value in values.items())
            sentences.append(
                f"the boards differ in their {subject}, and each test runs on only one: {listed}"
            )
    return sentences
