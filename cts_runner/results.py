"""How tests ended."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"(?<![\w.])-?(0x[0-9a-f]+|\d[\d.]*(e[-+]?\d+)?)")
_FAILURE = re.compile(r"Failure\n(?:Failed\n)?(.+)")
_OPTIONAL = ("device", "board", "flaky", "logcat", "tombstone", "verdict")


def printable(text: str) -> str:
    """Return text with its control characters, other than tab and newline, spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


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
        return _TALLIES.get(self, "failed")


_TALLIES = {Outcome.PASSED: "passed", Outcome.SKIPPED: "skipped", Outcome.UNSUPPORTED: "skipped"}


class Verdict(StrEnum):
    """An outcome, held against a baseline."""

    EXPECTED = "expected"
    IMPROVED = "improved"
    REGRESSED = "regressed"


@dataclass(frozen=True, slots=True)
class TestResult:
    """`device` is where its work ran; `cts_runner.proof` gives the other values it can have."""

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
        return self.verdict is Verdict.REGRESSED if self.verdict else self.outcome.tally == "failed"

    @property
    def reason(self) -> str:
        """The one line of its output that says most about why it did not pass."""
        failure = _FAILURE.search(self.output) if self.outcome is Outcome.FAILED else None
        line = failure[1] if failure else self.output.rpartition("\n")[2]
        return printable(line.strip()[:200]) or self.outcome.value

    @property
    def cause(self) -> str:
        """Its reason without the numbers, so that like failures fall together."""
        return self.reason if self.outcome is Outcome.CRASHED else _NUMBER.sub("N", self.reason)

    def as_record(self) -> dict[str, Any]:
        always = {name: getattr(self, name) for name in ("name", "outcome", "seconds", "output")}
        return always | {name: value for name in _OPTIONAL if (value := getattr(self, name))}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        verdict = Verdict(record["verdict"]) if "verdict" in record else None
        result = cls(**{**record, "outcome": Outcome(record["outcome"]), "verdict": verdict})
        texts = (result.name, result.output, result.device, result.logcat, result.tombstone)
        if not all(isinstance(each, str) for each in texts) or not result.seconds >= 0:
            raise TypeError(f"a field of {result.name} has the wrong type")
        return result


@dataclass(frozen=True)
class Run:
    """Results, with what they were found on. `problems` are causes for red that no test shows."""

    facts: Mapping[str, str]
    results: Sequence[TestResult]
    problems: Sequence[str] = ()

    @cached_property
    def counts(self) -> dict[str, int]:
        counted = Counter(result.outcome.tally for result in self.results)
        return {tally: counted[tally] for tally in ("passed", "failed", "skipped")}

    @property
    def all_problems(self) -> list[str]:
        all_skipped = 0 < self.counts["skipped"] == len(self.results)
        return [*self.problems, *(["every test was skipped, so nothing is shown"] * all_skipped)]

    @property
    def is_green(self) -> bool:
        return not self.all_problems and not any(result.is_red for result in self.results)

    @property
    def summary(self) -> str:
        return ", ".join(f"{count} {tally}" for tally, count in self.counts.items())

    @property
    def devices(self) -> dict[str, int]:
        """How many of the tests that passed ran where."""
        passed = (each for each in self.results if each.outcome is Outcome.PASSED)
        return dict(Counter(each.device or "unverified" for each in passed).most_common())
