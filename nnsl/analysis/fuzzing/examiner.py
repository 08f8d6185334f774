"""Runs graphs on a device, and says of each whether the device got it right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from nnsl.analysis.answers import Answer, Stage
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.fuzzing.oracle import DEFAULT_STEPS, Oracle
from nnsl.analysis.probe import Probe
from nnsl.analysis.worker import Worker


class Outcome(StrEnum):
    """What became of a graph. FAILED is a graph that the device accepted and then did not run."""

    RIGHT = "right"
    WRONG = "wrong"
    FAILED = "failed"
    CRASHED = "crashed"
    HUNG = "hung"
    DECLINED = "declined"

    @property
    def is_fault(self) -> bool:
        """Whether the device is to blame."""
        return self not in (Outcome.RIGHT, Outcome.DECLINED)


@dataclass(frozen=True)
class Verdict:
    """The outcome of a `graph`, which may be a part or a variant of the one that was given.

    `refusals` has the type of each operation that was left out, and why the device declined it.
    """

    outcome: Outcome
    graph: Graph
    detail: str = ""
    refusals: Sequence[tuple[str, str]] = ()


class Examiner:
    """Judges graphs on a device, on which one operation may be `steps` quantization steps off.

    Use it as a context manager, since it keeps a process running.
    """

    def __init__(self, probe: Probe, device: str, steps: int = DEFAULT_STEPS) -> None:
        self._probe, self._device, self._steps = probe, device, steps
        self._worker = Worker(probe, device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop()

    def examine(self, graphs: Sequence[Graph]) -> list[Verdict]:
        """Judge each graph. If the device declines some of its operations, the rest are judged."""
        verdicts = list(map(self._judged, graphs, self._worker.run(graphs)))
        declined = [at for at, each in enumerate(verdicts) if each.outcome is Outcome.DECLINED]
        questions = self._worker.refusals([graphs[at].model for at in declined])
        remainders = {}
        for at, reasons in zip(declined, questions, strict=True):
            if isinstance(reasons, Answer):
                continue
            pairs = list(zip(graphs[at].model.operations, reasons, strict=True))
            refusals = [(each.type.name, why) for each, why in pairs if why]
            verdicts[at] = replace(verdicts[at], refusals=refusals)
            if accepted := [each for each, why in pairs if not why]:
                remainders[at] = graphs[at].keeping(accepted)
        answers = self._worker.run(list(remainders.values()))
        for (at, graph), answer in zip(remainders.items(), answers, strict=True):
            verdicts[at] = replace(self._judged(graph, answer), refusals=verdicts[at].refusals)
        return verdicts

    def examine_whole(self, graph: Graph) -> Verdict:
        """Judge one graph. It counts as declined if any of its operations is."""
        return self._judged(graph, self._worker.run([graph])[0])

    def examine_afresh(self, graph: Graph) -> Verdict:
        """Judge one graph in a process of its own, in which no other graph has run."""
        with Examiner(self._probe, self._device, self._steps) as other:
            return other.examine_whole(graph)

    def _judged(self, graph: Graph, answer: Answer) -> Verdict:
        if answer.failure:
            return Verdict(_outcome_of_failure(answer), graph, answer.failure)
        oracle = Oracle(graph, self._steps)
        for position, (seen, wanted) in enumerate(
            zip(answer.outputs, oracle.expected, strict=True)
        ):
            if seen.shape != wanted.shape:
                shapes = f"has the shape {list(seen.shape)}, not {list(wanted.shape)}"
                return Verdict(Outcome.WRONG, graph, f"output {position} {shapes}")
        if oracle.are_close(answer.outputs, oracle.expected):
            return Verdict(Outcome.RIGHT, graph)
        mismatch = oracle.mismatch(answer.outputs)
        verdict = (
            Verdict(Outcome.WRONG, graph, str(mismatch))
            if mismatch
            else Verdict(Outcome.RIGHT, graph)
        )
        exposed = graph.with_every_result()
        if len(exposed.model.outputs) == len(graph.model.outputs):
            return verdict
        # The allowance for rounding is an estimate, which can hide a small fault, or fall short.
        # With every result as an output, each operation is judged alone on the device's own values.
        (exposed_answer,) = self._worker.run([exposed])
        stepwise = self._judged(exposed, exposed_answer)
        if stepwise.outcome is not Outcome.RIGHT:
            return stepwise if stepwise.outcome.is_fault and not mismatch else verdict
        written = (operand for operation in graph.model.operations for operand in operation.outputs)
        seen_stepwise = dict(zip(written, exposed_answer.outputs, strict=True))
        # If operations that are each right arrive at the same outputs, those are right too.
        if oracle.are_close(answer.outputs, [seen_stepwise[each] for each in graph.model.outputs]):
            return Verdict(Outcome.RIGHT, graph)
        return verdict


def _outcome_of_failure(answer: Answer) -> Outcome:
    # A library of a lower feature level rejects a newer operation as the model is built.
    if answer.stage in (Stage.BUILDING, Stage.DECLINED):
        return Outcome.DECLINED
    if answer.stage is not None:
        return Outcome.FAILED
    return Outcome.HUNG if answer.failure.startswith("the library hung") else Outcome.CRASHED
