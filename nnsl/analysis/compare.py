"""Comparing a device with the reference kernels of nnsl-ref, and finding where it goes wrong.

The model is first judged as it is written, since a driver fuses operations only then. Making every
layer an output shows where error arises, and running each alone shows whose error it is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nnsl.analysis.narrowing import CLEAR_RATIO, DEFAULT_SEARCH_SECONDS, Evidence, Fault, narrow
from nnsl.analysis.pipeline import Piece
from nnsl.analysis.probe import Answer, Place, Probe, open_probe
from nnsl.analysis.rounding import judge_outputs, worst
from nnsl.analysis.shrinking import Trial
from nnsl.analysis.shrinking.operations import exposing, keeping
from nnsl.analysis.standalone import Standalone, standalone_reproducer
from nnsl.analysis.submodels import Values
from nnsl.core.cases import Case
from nnsl.core.judge import Deviation
from nnsl.core.model import Array, Model
from nnsl.errors import InputError, LibraryError
from nnsl.progress import Progress

Error = Deviation  # Its name in nnsl 0.1.

# Any five operations in a row lie within one of these runs.
_WINDOW_LENGTH, _WINDOW_STRIDE = 12, 8


class NothingTakenError(InputError):
    """The device declines every operation of a model, so there is nothing to compare."""


@dataclass(frozen=True)
class Layer:
    """How one operation did on the device. `name` is that of its first output.

    `refusal` says why the device does not take it, and `failure` why it did not run alone.
    `isolated` is its error alone, on the reference's inputs. `accumulated` is its error in a run of
    the whole model with every layer as an output, and `added` the part of that which its inputs'
    error does not explain. `is_in_fault` says that it is among the fewest operations that are wrong
    together. `origin` is the operator of the model's file that it was made from.
    """

    index: int
    type: str
    name: str
    refusal: str | None = None
    failure: str = ""
    isolated: Deviation | None = None
    accumulated: Deviation | None = None
    added: Deviation | None = None
    is_in_fault: bool = False
    origin: str | None = None

    @property
    def is_wrong_alone(self) -> bool:
        """Whether it fails or is off when it runs by itself."""
        return bool(self.failure or (self.isolated and self.isolated.is_wrong))

    @property
    def is_wrong(self) -> bool:
        """Whether it is wrong alone, adds too much error in the whole model, or is in the fault."""
        return self.is_wrong_alone or self.is_in_fault or bool(self.added and self.added.is_wrong)


@dataclass(frozen=True)
class OutputError:
    """How far an output of the model as written is off. `writer` is its operation's index."""

    name: str
    writer: int
    deviation: Deviation


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds.

    `failure` says why the model as written did not run, and otherwise `outputs` how far it is off.
    If anything is wrong, `fault` has the fewest operations that show it, `reproducer` has them as a
    case for the conformance suite, and `standalone` as a program that needs no nnsl.
    `exposed_failure` says why the model did not run with every layer as an output.
    """

    device: str
    layers: list[Layer]
    failure: str
    reproducer: Case | None
    outputs: list[OutputError] = field(default_factory=list)
    fault: Fault | None = None
    standalone: Standalone | None = None
    exposed_failure: str = ""

    @property
    def first_wrong(self) -> Layer | None:
        """The first layer that is wrong, if there is one."""
        return next((layer for layer in self.layers if layer.is_wrong), None)

    @property
    def is_wrong(self) -> bool:
        """Whether any layer is wrong, or the model fails."""
        return bool(self.first_wrong or self.failure)

    @property
    def is_wrong_as_written(self) -> bool:
        """Whether the unchanged model fails, or is further off than rounding explains."""
        return bool(self.failure) or any(each.deviation.is_wrong for each in self.outputs)


def compare(
    model: Model,
    inputs: Sequence[Array],
    device: str,
    place: Place | None = None,
    steps: int = 1,
    *,
    by_layer: bool = True,
    search_seconds: float = DEFAULT_SEARCH_SECONDS,
    progress: Progress | None = None,
) -> Comparison:
    """Judge a model on a device, as written and layer by layer, and narrow down what is wrong.

    The reference always runs in this process, wherever the device is. A quantized layer is wrong if
    it is more than `steps` off. Without `by_layer`, only the model as written is judged. Each of
    the three searches for a smaller reproducer may take `search_seconds`.
    """
    progress = progress or Progress()
    whole = Trial.of(model, inputs)
    with open_probe(place or Place(), device) as probe:
        refusals = probe.refusals(model, device)
        layers = [
            Layer(index, each.type.name, each.outputs[0].name, refusal, origin=_text(each.origin))
            for index, (each, refusal) in enumerate(zip(model.operations, refusals, strict=True))
        ]
        taken = [layer.index for layer in layers if not layer.refusal]
        # The results of the operations that the device declines come from the reference.
        as_written = keeping(whole, taken) if any(refusals) else whole
        if as_written is None:
            raise NothingTakenError(f"{device} takes none of the operations: {refusals[0]}")
        runs = _Runs(probe, device, whole, taken, steps)
        progress.step(f"Running the model as written on {device}")
        (answer,) = runs.answers([as_written])
        if by_layer:
            progress.step(f"Running {len(taken)} operations, with each as an output and each alone")
            layers = runs.judge_layers(layers)
        written = runs.judge_as_written(as_written, answer, layers)
        fault = case = standalone = None
        if suspect := runs.suspect(written, layers, progress):
            fault = narrow(suspect, probe, device, steps, search_seconds, progress)
            case = fault.case(steps)
            standalone = standalone_reproducer(probe, device, case)
    blamed = fault.operations if fault else ()
    return Comparison(
        device,
        [replace(each, is_in_fault=each.index in blamed) for each in layers],
        answer.failure,
        case,
        [
            OutputError(
                operand.name, as_written.positions[as_written.writers[operand]], judged.deviation
            )
            for operand, judged in zip(as_written.model.outputs, written.judged, strict=False)
        ],
        fault,
        standalone,
        runs.exposed_failure,
    )


def compare_pieces(
    pieces: Sequence[Piece], compare_one: Callable[[Piece], Comparison], progress: Progress
) -> dict[int, Comparison]:
    """Compare the pieces of a split model in turn, up to the first that is wrong.

    The result is by position, and leaves out a piece of which the device takes nothing.
    """
    found: dict[int, Comparison] = {}
    refusal = NothingTakenError("the model has nothing for a device to compute")
    for position, piece in enumerate(pieces):
        if len(pieces) > 1:
            progress.step(f"Piece {position + 1} of {len(pieces)}")
        try:
            found[position] = compare_one(piece)
        except NothingTakenError as error:
            refusal = error
            continue
        if found[position].is_wrong:
            break
    if not found:
        raise refusal
    return found


def _text(value: object) -> str | None:
    return None if value is None else str(value)


@dataclass
class _Runs:
    """The runs of a model's parts on a device, and what they have shown so far.

    `seen` has the value of each tensor with every layer as an output, if the model has run so.
    `alone` has what became of each operation by itself.
    """

    probe: Probe
    device: str
    whole: Trial
    taken: list[int]
    steps: int
    seen: Values | None = None
    exposed_failure: str = ""
    alone: dict[int, Evidence] = field(default_factory=dict)

    def answers(self, trials: Sequence[Trial]) -> list[Answer]:
        return self.probe.run([trial.job for trial in trials], [self.device])

    def judge_layers(self, layers: Sequence[Layer]) -> list[Layer]:
        operations = self.whole.model.operations
        parts = [exposing(self.whole, [index]) for index in self.taken]
        together, *answers = self.answers([exposing(self.whole, self.taken), *parts])
        self.exposed_failure = together.failure
        if not together.failure:
            written = (operand for index in self.taken for operand in operations[index].outputs)
            self.seen = dict(zip(written, together.outputs, strict=True))
        for index, part, answer in zip(self.taken, parts, answers, strict=True):
            self.alone[index] = Evidence.of(part, answer, self.steps)
        return [each if each.refusal else self._judged(each) for each in layers]

    def _judged(self, layer: Layer) -> Layer:
        alone = self.alone[layer.index]
        failure = alone.answer.failure if alone.is_wrong else ""
        layer = replace(layer, failure=failure, isolated=alone.deviation)
        if self.seen is None:
            return layer
        operation, part = self.whole.model.operations[layer.index], alone.trial
        outputs = [self.seen[operand] for operand in operation.outputs]
        layer = replace(layer, accumulated=worst(judge_outputs(part, outputs, self.steps)))
        copies = dict(zip(part.model.operations[0].inputs, operation.inputs, strict=True))
        computed = [each for each in part.model.inputs if copies[each] in self.seen]
        given = [self.seen.get(copies[each], part.values[each]) for each in part.model.inputs]
        try:
            if not all(map(np.array_equal, given, part.inputs)):
                part = Trial.of(part.model, given)
        # An earlier wrong layer may have made an index or a shape that the reference refuses.
        except (InputError, LibraryError):
            return layer
        return replace(layer, added=worst(judge_outputs(part, outputs, self.steps, computed)))

    def judge_as_written(self, trial: Trial, answer: Answer, layers: Sequence[Layer]) -> Evidence:
        if answer.failure:
            return Evidence(trial, answer, [])
        witness = None if any(each.is_wrong for each in layers) else self._when_exposed(trial)
        judged = judge_outputs(trial, answer.outputs, self.steps, witness=witness)
        return Evidence(trial, answer, judged)

    def _when_exposed(self, trial: Trial) -> list[Array] | None:
        """Return what a trial's outputs were in the run with every layer as an output."""
        if self.seen is None:
            return None
        originals = {
            copy: operand
            for index, operation in zip(trial.positions, trial.model.operations, strict=True)
            for copy, operand in zip(
                operation.outputs, self.whole.model.operations[index].outputs, strict=True
            )
        }
        return [self.seen[originals[each]] for each in trial.model.outputs]

    def suspect(
        self, written: Evidence, layers: Sequence[Layer], progress: Progress
    ) -> Evidence | None:
        """Return the wrong trial to narrow down, if there is any."""
        wrong_alone = [self.alone[each.index] for each in layers if each.is_wrong_alone]
        clear = [
            each for each in wrong_alone if not each.deviation or each.deviation.ratio > CLEAR_RATIO
        ]
        # A layer that is a step too far off must not draw attention from what ruins the model.
        if found := clear or [written] * written.is_wrong or wrong_alone:
            return found[0]
        if among_others := next((each for each in layers if each.is_wrong), None):
            return self._first_wrong(self._ending_at(among_others.index))
        exposed = self._when_exposed(written.trial)
        is_same = exposed and all(map(np.array_equal, written.answer.outputs, exposed))
        is_exact = not any(each.deviation.difference for each in written.judged)
        if not self.alone or is_same or is_exact or len(self.taken) <= _WINDOW_LENGTH:
            return None
        # Fusing has changed the outputs. A fault stands out better from a few operations' rounding.
        progress.step(f"Running {_WINDOW_LENGTH} operations at a time, fused")
        starts = range(0, len(self.taken) - _WINDOW_LENGTH + _WINDOW_STRIDE, _WINDOW_STRIDE)
        windows = (keeping(self.whole, self.taken[at : at + _WINDOW_LENGTH]) for at in starts)
        return self._first_wrong(filter(None, windows))

    def _ending_at(self, last: int) -> Iterator[Trial]:
        """Yield ever longer runs of operations up to one, with each of them as an output."""
        before = [index for index in self.taken if index <= last]
        for power in range(1, len(before).bit_length() + 1):
            yield exposing(self.whole, before[-(2**power) :])

    def _first_wrong(self, trials: Iterator[Trial]) -> Evidence | None:
        listed = list(trials)
        found = map(Evidence.of, listed, self.answers(listed), [self.steps] * len(listed))
        return next((each for each in found if each.is_wrong), None)
