"""Tells a device's wrong results from rounding that has grown along a graph.

One operation may be off by a small tolerance. Later operations can amplify that without limit, so
no fixed tolerance suits a whole graph. Instead nnsl-ref runs the graph many times, with each
operation's result disturbed by as much as rounding may change it. An output element may then be off
by one operation's tolerance, plus the furthest that it moved in those runs.

Where the device has shown a tensor as an output, the operations after it start from the device's
own values. So an error is blamed once, and grows only across the tensors that stay hidden.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from nnsl.analysis.fuzzing.dice import Dice
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.rounding import is_undefined, rounds
from nnsl.analysis.submodels import Values, part_of
from nnsl.core.codes import OperationType
from nnsl.core.judge import Tolerance, judge, layer_tolerance
from nnsl.core.model import Array, Model, Operand, Operation
from nnsl.errors import InputError, LibraryError

DEFAULT_STEPS = 2


def _operations(names: str) -> frozenset[OperationType]:
    return frozenset(OperationType[name] for name in names.split())


# NNAPI does not say which of several equal elements these choose.
_RANKING = _operations("ARGMAX ARGMIN TOPK_V2")
# These jump at a threshold, and must be right even for an input that is exactly on it.
_JUMPING = _operations("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL FLOOR CAST")
# Each of these is a chain of operations, whose inner results are rounded too.
_RECURRENT = frozenset(each for each in OperationType if each.name.endswith(("LSTM", "RNN")))

# Judging ends as soon as the runs so far explain the error. It also ends after the first few, if
# the error is several times as large as the furthest that any element has moved.
_FEWEST_RUNS, _MOST_RUNS, _HOPELESS_FACTOR = 8, 64, 3
# A quantized result is disturbed by one step, and a float by this share of its tolerance.
_DISTURBED_SHARE = 0.5
# The relative tolerance of a float is five times its type's epsilon.
_EPSILONS_IN_TOLERANCE = 5


@dataclass(frozen=True)
class Mismatch:
    """An output that rounding does not explain, by its position among the model's outputs.

    `element` is the flat index of its worst element, which may be off by `allowed`.
    """

    output: int
    wrong_count: int
    size: int
    element: int
    seen: float
    expected: float
    allowed: float

    def __str__(self) -> str:
        return (
            f"output {self.output} has {self.wrong_count} of {self.size} values wrong: "
            f"[{self.element}] is {self.seen:.6g}, not {self.expected:.6g} ± {self.allowed:.3g}"
        )


class Oracle:
    """Judges the outputs of one graph. One operation may be `steps` quantization steps off."""

    def __init__(self, graph: Graph, steps: int = DEFAULT_STEPS) -> None:
        self._model, self._steps = graph.model, steps
        self._given = dict(zip(graph.model.inputs, graph.inputs, strict=True))
        self.expected = graph.model.compile("nnsl-ref")(*graph.inputs)
        self.undefined = {
            output
            for operation in graph.model.operations
            for output in operation.outputs
            if is_undefined(operation, output)
        }
        self._kernels: list[_Kernel] = []

    def tolerance(self, operand: Operand) -> Tolerance:
        """Return how far one operation may put a tensor off."""
        return layer_tolerance(operand.type, relaxed=self._model.relaxed, steps=self._steps)

    def are_close(self, seen: Sequence[Array], expected: Sequence[Array]) -> bool:
        """Whether two sets of outputs are within the tolerance of a single operation."""
        return not any(
            judge(operand.type, actual, wanted, self.tolerance(operand)).is_wrong
            for operand, actual, wanted in zip(self._model.outputs, seen, expected, strict=True)
            if operand not in self.undefined
        )

    def mismatch(self, seen: Sequence[Array]) -> Mismatch | None:
        """Return the first output that rounding does not explain. All have the expected shapes."""
        outputs = self._model.outputs
        shown = dict(zip(outputs, seen, strict=True))
        try:
            centres = self._run(shown)
        except (InputError, LibraryError):
            # One of the device's values is an index or a size that the reference refuses.
            shown, centres = {}, dict(zip(outputs, self.expected, strict=True))
        errors = {
            operand: _distance(actual, centres[operand])
            for operand, actual in zip(outputs, seen, strict=True)
            if operand not in self.undefined
        }
        allowed = {each: _allowance(self.tolerance(each), centres[each]) for each in errors}
        spreads = self._spreads(
            shown, centres, {each: errors[each] - allowed[each] for each in errors}
        )
        for operand, error in errors.items():
            limit = allowed[operand] + spreads[operand]
            if (is_wrong := error > limit).any():
                position, worst = outputs.index(operand), int(np.where(is_wrong, error, 0).argmax())
                values = (
                    float(each.flat[worst]) for each in (seen[position], centres[operand], limit)
                )
                return Mismatch(position, int(is_wrong.sum()), error.size, worst, *values)
        return None

    def tolerances(self) -> list[Tolerance]:
        """Return one tolerance for each output, which is all that a stored case can hold."""
        centres = dict(zip(self._model.outputs, self.expected, strict=True))
        spreads = self._spreads({}, centres, None)
        tolerances = []
        for operand, spread in spreads.items():
            single = self.tolerance(operand)
            furthest = float(spread[np.isfinite(spread)].max(initial=0))
            tolerances.append(single._replace(absolute=single.absolute + furthest))
        return tolerances

    def _spreads(self, shown: Values, centres: Values, excesses: Values | None) -> Values:
        """Return how far rounding can move each output element from `centres`.

        It stops early if it is clear whether that covers the `excesses` over the tolerance.
        """
        spreads = {each: np.zeros(centres[each].shape) for each in self._model.outputs}
        dice = Dice(0)
        # A device may read a shown tensor before it rounds it, but that is only half a step.
        written = sum(len(operation.outputs) for operation in self._model.operations)
        is_stepwise = len(shown) == written
        for runs in range(_MOST_RUNS):
            if excesses is not None:
                left = [each for each in excesses if (excesses[each] > spreads[each]).any()]
                is_hopeless = runs >= _FEWEST_RUNS and any(
                    excesses[each].max() > _HOPELESS_FACTOR * spreads[each].max() > 0
                    for each in left
                )
                if not left or is_hopeless:
                    break
            # A disturbed value may be an index or a count that the reference refuses.
            with suppress(InputError, LibraryError):
                for operand, value in self._run(shown, dice).items():
                    moved = _distance(value, centres[operand])
                    if is_stepwise and operand.type.scale:
                        moved = np.ceil(moved / 2)
                    spreads[operand] = np.maximum(spreads[operand], moved)
        return spreads

    def _run(self, shown: Values, dice: Dice | None = None) -> Values:
        """Return what nnsl-ref makes of the inputs of each operation that writes an output.

        With `dice`, every value that a device may round is disturbed before it is read.
        """
        self._kernels = self._kernels or [
            _Kernel(self._model, operation, self._given) for operation in self._model.operations
        ]
        values, results = dict(self._given), {}
        # A copy of a rounded result counts as rounded too, since a device may read past the copy.
        rounded: set[Operand] = set()
        for kernel in self._kernels:
            inputs = [np.asarray(values.get(each, each.value)) for each in kernel.inputs]
            if dice:
                inputs = [
                    self._as_read(dice, kernel.operation, operand, value)
                    for operand, value in zip(kernel.inputs, inputs, strict=True)
                ]
            if kernel.rounds or not rounded.isdisjoint(kernel.inputs):
                rounded.update(kernel.operation.outputs)
            for operand, value in zip(kernel.operation.outputs, kernel.run(*inputs), strict=True):
                results[operand] = value
                values[operand] = shown.get(operand, value)
                if dice and (kernel.rounds or (operand in shown and operand in rounded)):
                    values[operand] = self._disturbed(dice, operand, values[operand])
        return {operand: results[operand] for operand in self._model.outputs}

    def _as_read(self, dice: Dice, operation: Operation, operand: Operand, value: Array) -> Array:
        """Return an input as an operation may see it."""
        if operation.type in _RANKING and operand is operation.inputs[0]:
            return _with_ties_broken(dice, value)
        if value.dtype.kind != "f" or not operand.type.code.is_tensor:
            return value
        if operation.type in _RECURRENT:
            return self._disturbed(dice, operand, value)
        if operation.type in _JUMPING or not rounds(operation):
            may_narrow = self._model.relaxed and dice.chance(0.5)
            return _narrowed(value, np.float16).astype(value.dtype) if may_narrow else value
        # Rounding inside an operation acts like a small change of its inputs. That matters where
        # they nearly cancel, as in a normalization of values that are almost equal.
        share = self.tolerance(operand).relative / _EPSILONS_IN_TOLERANCE
        return _narrowed(value * (1 + share * _signs(dice, value.shape)), value.dtype)

    def _disturbed(self, dice: Dice, operand: Operand, value: Array) -> Array:
        if value.dtype.kind == "f":
            size = _allowance(self.tolerance(operand), value) * _DISTURBED_SHARE
            return _narrowed(value + size * _signs(dice, value.shape), value.dtype)
        if not operand.type.scale:
            return value
        return _narrowed(value + _signs(dice, value.shape), value.dtype)


class _Kernel:
    """One operation, compiled for nnsl-ref. `run` takes a value for each of `inputs`."""

    def __init__(self, model: Model, operation: Operation, given: Values) -> None:
        constants = {
            each: each.value for each in operation.inputs if isinstance(each.value, np.ndarray)
        }
        part = part_of(model, [operation], {**given, **constants})
        self.operation, self.inputs, self.rounds = operation, part.inputs, rounds(operation)
        self.run = part.model.compile("nnsl-ref")


def _signs(dice: Dice, shape: tuple[int, ...]) -> Array:
    """Return -1, 0 or 1 for each element. A device may also round all of them the same way."""
    if dice.chance(0.25):
        return np.full(shape, dice.pick(-1.0, 1.0))
    return dice.integers(shape, -1, 2).astype(np.float64)


def _with_ties_broken(dice: Dice, value: Array) -> Array:
    """Move elements to their neighbouring values, in the precision that a device may rank in."""
    signs = _signs(dice, value.shape)
    if value.dtype.kind != "f":
        return _narrowed(value + signs, value.dtype)
    return _narrowed(value + signs * (np.abs(value) * 2.0**-10 + 2.0**-14), value.dtype)


def _narrowed(real: Array, dtype: DTypeLike) -> Array:
    """Convert to a type, with the values beyond its range moved to its ends."""
    if np.dtype(dtype).kind == "f":
        with np.errstate(over="ignore"):
            return np.asarray(real, dtype)
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(real, limits.min, limits.max), dtype)


def _distance(actual: Array, expected: Array) -> Array:
    """Return how far apart each pair of elements is. NaN and infinity match only themselves."""
    if actual.shape != expected.shape:
        return np.full(expected.shape, math.inf)
    if expected.dtype == bool:  # Any byte but 0 is true.
        actual, expected = (each.view(np.uint8) != 0 for each in (actual, expected))
    with np.errstate(invalid="ignore"):
        gap = np.abs(actual.astype(np.float64) - expected)
    is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(is_same, 0, np.where(np.isnan(gap), math.inf, gap))


def _allowance(tolerance: Tolerance, expected: Array) -> Array:
    """Return what a tolerance allows each element."""
    sizes = np.abs(expected.astype(np.float64))
    sizes = np.where(np.isfinite(sizes), sizes, 0)
    everywhere = tolerance.absolute + tolerance.of_largest * sizes.max(initial=0)
    return np.asarray(everywhere + tolerance.relative * sizes)
