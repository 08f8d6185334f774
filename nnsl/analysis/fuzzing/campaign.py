"""One run of the fuzzer: many seeds' graphs on one device, and what came of them."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from nnsl.analysis.fuzzing.examiner import Examiner, Outcome, Verdict
from nnsl.analysis.fuzzing.findings import Finding, Findings
from nnsl.analysis.fuzzing.generator import Generator
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.fuzzing.oracle import DEFAULT_STEPS
from nnsl.analysis.probe import Place, open_probe

DEFAULT_SHRINK_SECONDS = 60.0

# Graphs go to the device in batches, which saves round trips to a board. A batch grows or shrinks
# to take about this long, so that progress shows and a time limit is kept.
_BATCH_SECONDS, _LARGEST_BATCH = 2.0, 64


class Source(Protocol):
    """Where the graphs come from: a `Generator`, or the `Windows` of some models."""

    def graph(self, seed: int) -> Graph:
        """Return the graph of a seed, which is the same each time."""


@dataclass
class Report:
    """What a run has found so far. `next_seed` is the first seed that it has not tried.

    `outcomes` counts graphs. `operations` counts the operations of each type that the device ran,
    and `refusals` those that it declined, by their type and its reason.
    """

    device: str
    first_seed: int
    next_seed: int
    seconds: float = 0.0
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    operations: Counter[str] = field(default_factory=Counter)
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ran(self) -> int:
        """The number of graphs that the device accepted, whole or in part."""
        return self.outcomes.total() - self.outcomes[Outcome.DECLINED]

    def count(self, verdict: Verdict) -> None:
        """Add the verdict on the next seed's graph."""
        self.next_seed += 1
        self.outcomes[verdict.outcome] += 1
        self.refusals.update(verdict.refusals)
        if verdict.outcome is not Outcome.DECLINED:
            self.operations.update(verdict.graph.operation_names)


def fuzz(
    device: str,
    seeds: range,
    place: Place | None = None,
    source: Source | None = None,
    *,
    seconds: float = math.inf,
    steps: int = DEFAULT_STEPS,
    shrink_seconds: float = DEFAULT_SHRINK_SECONDS,
    on_progress: Callable[[Report], None] = lambda _: None,
) -> Report:
    """Run the graphs of consecutive seeds on a device, and judge each against nnsl-ref.

    It stops early after `seconds`. One operation may be `steps` quantization steps off. Each fault
    is shrunk for up to `shrink_seconds`. `on_progress` gets the report after every graph.
    """
    source, report = source or Generator(), Report(device, seeds.start, seeds.start)
    start, batch_size = time.monotonic(), 1
    with open_probe(place or Place(), device) as probe, Examiner(probe, device, steps) as examiner:
        findings = Findings(examiner, shrink_seconds)
        while report.next_seed < seeds.stop and report.seconds < seconds:
            batch = range(report.next_seed, min(report.next_seed + batch_size, seeds.stop))
            began = time.monotonic()
            verdicts = examiner.examine([source.graph(seed) for seed in batch])
            is_quick = time.monotonic() - began < _BATCH_SECONDS
            batch_size = (
                min(batch_size * 2, _LARGEST_BATCH) if is_quick else max(batch_size // 2, 1)
            )
            for seed, verdict in zip(batch, verdicts, strict=True):
                if verdict.outcome.is_fault:
                    findings.add(seed, verdict)
                    report.findings = findings.all
                report.count(verdict)
                report.seconds = time.monotonic() - start
                on_progress(report)
                if report.seconds >= seconds:
                    break
    return report
