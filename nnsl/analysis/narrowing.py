"""Narrowing a device's wrong result down to a few operations and a reproducer."""

import re
from dataclasses import dataclass

from nnsl.analysis.answers import Answer, Stage
from nnsl.analysis.probe import Probe
from nnsl.analysis.rounding import Judged, is_undefined, judge_outputs, worst
from nnsl.analysis.shrinking import Search, Trial, replace_weights, shrink_operations, shrink_sizes
from nnsl.analysis.worker import Worker
from nnsl.core.cases import Case
from nnsl.core.judge import Deviation, layer_tolerance
from nnsl.core.model import Operand
from nnsl.errors import SetupError
from nnsl.progress import Progress

DEFAULT_SEARCH_SECONDS = 300.0

# An error of this many times what is allowed is no matter of a step more or less.
CLEAR_RATIO = 3.0


@dataclass(frozen=True)
class Evidence:
    """What a device made of a trial: the reason why it failed, or how far each output is off."""

    trial: Trial
    answer: Answer
    judged: list[Judged]

    @staticmethod
    def of(trial: Trial, answer: Answer, steps: int) -> "Evidence":
        """Judge an answer. One operation may be `steps` off."""
        judged = [] if answer.failure else judge_outputs(trial, answer.outputs, steps)
        return Evidence(trial, answer, judged)

    @property
    def deviation(self) -> Deviation | None:
        """How far the worst output is off, if there are outputs."""
        return worst(self.judged) if self.judged else None

    @property
    def is_wrong(self) -> bool:
        """Whether the device is to blame. It may decline a trial, or find it invalid."""
        if self.deviation:
            return self.deviation.is_wrong
        return self.answer.stage not in (Stage.BUILDING, Stage.DECLINED)

    def shows_the_same(self, other: "Evidence") -> bool:
        """Whether another trial goes wrong in the same way, and hardly less clearly.

        Otherwise shrinking could slip from the fault at hand to a lesser one, or to rounding.
        """
        if self.deviation and other.deviation:
            return other.deviation.ratio > max(min(self.deviation.ratio / 2, CLEAR_RATIO), 1)
        ours, theirs = (re.sub(r"[\d, ]+", "", each.answer.failure) for each in (self, other))
        return ours == theirs


@dataclass(frozen=True)
class Fault:
    """The fewest operations that a device gets wrong, by their indexes in the model.

    `evidence` is about those operations as the model has them. `reproducer` is about their smallest
    form, in which only the tensors in `kept` still have the model's own values; that is None if no
    values were replaced. `caveat` says why the search ended early, if it did.
    """

    evidence: Evidence
    reproducer: Evidence
    kept: list[Operand] | None
    caveat: str = ""

    @property
    def operations(self) -> tuple[int, ...]:
        """The indexes of the operations."""
        return self.evidence.trial.positions

    def case(self, steps: int) -> Case:
        """Return the reproducer as a case for the conformance suite."""
        trial, model = self.reproducer.trial, self.reproducer.trial.model
        tolerances = [each.tolerance for each in self.reproducer.judged] or [
            # The device gave no outputs, so these only have to pass once it does.
            layer_tolerance(each.type, relaxed=model.relaxed, steps=steps * len(trial.positions))
            for each in model.outputs
        ]
        undefined = frozenset(
            position
            for position, output in enumerate(model.outputs)
            if any(is_undefined(operation, output) for operation in model.operations)
        )
        name = f"{model.operations[0].type.name.lower()}_at_{trial.positions[0]}"
        return Case(name, *trial.job, trial.expected, undefined, False, steps, 0.0, tolerances)


def narrow(
    evidence: Evidence, probe: Probe, device: str, steps: int, seconds: float, progress: Progress
) -> Fault:
    """Shrink a wrong trial's operations, then its sizes, and then replace its weights.

    Each of the three searches may take `seconds`.
    """

    def still_fails(trial: Trial) -> bool:
        return evidence.shows_the_same(Evidence.of(trial, worker.run([trial.job])[0], steps))

    def search() -> Search:
        searches.append(Search(still_fails, seconds=seconds))
        return searches[-1]

    def confirmed(trial: Trial, before: Evidence) -> Evidence:
        """Run a trial in a new process, since a fault may have damaged the worker's."""
        if trial is before.trial:
            return before
        found = Evidence.of(trial, probe.run([trial.job], [device])[0], steps)
        return found if evidence.shows_the_same(found) else before

    searches: list[Search] = []
    fewest = smallest = evidence
    with Worker(probe, device) as worker:
        try:
            if (count := len(evidence.trial.positions)) > 1:
                progress.step(f"Looking for the fewest of {count} operations that are still wrong")
            fewest = smallest = confirmed(shrink_operations(evidence.trial, search()), evidence)
            progress.step("Making the reproducer small, and replacing its weights")
            smallest = confirmed(shrink_sizes(fewest.trial, search()), fewest)
            noisy, kept = replace_weights(smallest.trial, search())
        except SetupError as error:  # The board's probe is from a release that had no worker.
            return Fault(fewest, smallest, None, str(error))
    smallest = confirmed(noisy, smallest)
    is_short = any(each.was_cut_short for each in searches)
    caveat = "the search was cut short; --search-seconds gives it more time" if is_short else ""
    return Fault(fewest, smallest, kept if smallest.trial is noisy else None, caveat)
