"""How tests ended."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNSUPPORTED = "unsupported"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    NOT_RUN = "not run"

    @property
    def tally(self) -> str:
        """Which of a summary's three counts it goes to."""
        if self in (Outcome.SKIPPED, Outcome.UNSUPPORTED):
            return "skipped"
        return "passed" if self is Outcome.PASSED else "failed"


@dataclass(frozen=True)
class TestResult:
    __test__ = False  # for pytest, which collects classes by this name

    name: str
    outcome: Outcome
    seconds: float = 0.0
    output: str = ""


@dataclass(frozen=True)
class Run:
    """Results, with what they were found on. `problems` are causes for red that no test shows."""

    facts: Mapping[str, str]
    results: Sequence[TestResult]
    problems: Sequence[str] = ()

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(result.outcome.tally for result in self.results)
        return {tally: counted[tally] for tally in ("passed", "failed", "skipped")}

    @property
    def all_problems(self) -> list[str]:
        all_skipped = self.counts["skipped"] == len(self.results)
        return [*self.problems, *(["every test was skipped, so nothing is shown"] * all_skipped)]

    @property
    def is_green(self) -> bool:
        return self.counts["failed"] == 0 and not self.all_problems

    @property
    def summary(self) -> str:
        return ", ".join(f"{count} {tally}" for tally, count in self.counts.items())
