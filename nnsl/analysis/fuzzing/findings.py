"""Shrinks the graphs that a device fails on, merges those of one kind, and stores them as cases."""

from dataclasses import dataclass, field

from nnsl.analysis.fuzzing.examiner import Examiner, Outcome, Verdict
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.fuzzing.oracle import Oracle
from nnsl.analysis.shrinking import Search, Trial, shrink_operations, shrink_sizes
from nnsl.core.cases import Case

_MOST_TRIALS = 150
# Each trial that still hangs takes the whole time limit.
_MOST_TRIALS_OF_A_HANG = 8


@dataclass
class Finding:
    """One kind of failure, with the seeds that showed it and the smallest graph of the first one.

    If it is not `repeatable`, that graph was right when it ran again in a new process. The cause is
    then chance, or the state that an earlier graph left in the driver.
    """

    outcome: Outcome
    detail: str
    graph: Graph
    repeatable: bool = True
    seeds: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        """A name for its case and its file, such as `wrong_uint8_pad_conv_2d_17`."""
        operations = list(dict.fromkeys(self.graph.operation_names))[:4]
        words = [self.outcome, _dtype_of(self.graph), *operations, str(self.seeds[0])]
        return "_".join(words).lower()

    def case(self, steps: int) -> Case:
        """Return the graph as a case for the conformance suite, with room for honest rounding."""
        oracle, (model, inputs) = Oracle(self.graph, steps), self.graph
        ignored = frozenset(at for at, each in enumerate(model.outputs) if each in oracle.undefined)
        return Case(
            self.name,
            model,
            inputs,
            oracle.expected,
            ignored_outputs=ignored,
            quantized_tolerance=steps,
            tolerances=oracle.tolerances(),
        )


class Findings:
    """The findings of one run. Shrinking one of them takes at most about `seconds`."""

    def __init__(self, examiner: Examiner, seconds: float) -> None:
        self._examiner, self._seconds = examiner, seconds
        self._by_kind: dict[tuple[object, ...], Finding] = {}

    @property
    def all(self) -> list[Finding]:
        """Every finding, in the order in which they were first seen."""
        return list(self._by_kind.values())

    def add(self, seed: int, verdict: Verdict) -> None:
        """Record a fault, as a new finding or as one more seed of an earlier one."""
        smallest = self._shrunk(verdict)
        if (kind := _kind_of(smallest)) not in self._by_kind:
            repeatable = self._examiner.examine_afresh(smallest.graph).outcome.is_fault
            self._by_kind[kind] = Finding(
                smallest.outcome, smallest.detail, smallest.graph, repeatable
            )
        self._by_kind[kind].seeds.append(seed)

    def _shrunk(self, verdict: Verdict) -> Verdict:
        smallest = verdict

        def still_fails(trial: Trial) -> bool:
            nonlocal smallest
            graph = Graph(*trial.job)
            tried = self._examiner.examine_whole(graph)
            if fails := tried.outcome is verdict.outcome and tried.graph is graph:
                smallest = tried
            return fails

        most_trials = _MOST_TRIALS_OF_A_HANG if verdict.outcome is Outcome.HUNG else _MOST_TRIALS
        search = Search(still_fails, most_trials, self._seconds)
        fewest = shrink_operations(Trial.of(*verdict.graph), search)
        # Shrinking the sizes takes most of the trials, and is wasted on a duplicate.
        if _kind_of(smallest) not in self._by_kind:
            shrink_operations(shrink_sizes(fewest, search), search)
        return smallest


def _dtype_of(graph: Graph) -> str:
    """Return the element type that a graph computes in, which is not that of its indexes."""
    names = [operand.type.dtype.name for operand in graph.model.inputs]
    return next((name for name in names if name not in ("int32", "bool")), names[0])


def _kind_of(verdict: Verdict) -> tuple[object, ...]:
    """Failures are of one kind if they end alike, and need the same operations in like types."""
    dtype = _dtype_of(verdict.graph)
    family = "float" if "float" in dtype else dtype.removeprefix("u")
    return verdict.outcome, family, frozenset(verdict.graph.operation_names)
