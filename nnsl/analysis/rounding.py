"""Tells a wrong result of many operations from rounding that has grown along them.

A right device rounds otherwise than the reference, and a deep network amplifies that: tens of
quantization steps at an output are normal. So the operations are also run here with each result
disturbed as rounding would, and a device is wrong only if it strays much further than those runs.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nnsl.analysis.shrinking import Trial
from nnsl.analysis.similarity import Similarity
from nnsl.analysis.submodels import part_of
from nnsl.core.codes import OperandType
from nnsl.core.codes import OperationType as Op
from nnsl.core.judge import Deviation, Tolerance, judge, layer_tolerance
from nnsl.core.model import Array, Operand, Operation
from nnsl.errors import InputError, LibraryError

# A device may stray this many times as far as the furthest of so many disturbed runs.
_MARGIN, _RUNS = 2.0, 8
# A disturbance moves this share of a quantized tensor's elements. Rounding in any other place than
# the reference does, or not at all between fused operations, moves fewer.
_MOVED_SHARE = 1 / 3
# The tolerance of a float is several times what one rounding changes it by.
_SHARE_OF_TOLERANCE = 1 / 8
# The most by which rounding to float16 changes a value, as a share of it.
_HALF_ROUNDING = 2.0**-11

_COPYING = frozenset(
    Op[name]
    for name in """
    RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE CONCATENATION PACK SPLIT SLICE STRIDED_SLICE PAD PAD_V2
    MIRROR_PAD TILE REVERSE GATHER EMBEDDING_LOOKUP HASHTABLE_LOOKUP CHANNEL_SHUFFLE FILL SELECT
    SPACE_TO_DEPTH DEPTH_TO_SPACE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND RESIZE_NEAREST_NEIGHBOR
    MAX_POOL_2D MAXIMUM MINIMUM REDUCE_MAX REDUCE_MIN RELU RELU1 RELU6 ABS NEG FLOOR TOPK_V2
    """.split()  # noqa: SIM905
)


def rounds(operation: Operation) -> bool:
    """Whether an operation may round. One that copies values does so only to requantize them."""
    if operation.type not in _COPYING:
        return True
    result = operation.outputs[0].type
    alike = (each.type for each in operation.inputs if each.type.code is result.code)
    return any((each.scale, each.zero_point) != (result.scale, result.zero_point) for each in alike)


def is_undefined(operation: Operation, output: Operand) -> bool:
    """Whether NNAPI leaves an output's values open: LSTM's scratch space, and random samples."""
    return operation.type in (Op.LSTM, Op.RANDOM_MULTINOMIAL) and output is operation.outputs[0]


@dataclass(frozen=True)
class Judged:
    """How far an output is off, and the tolerance that a stored case needs to find the same."""

    deviation: Deviation
    tolerance: Tolerance


def judge_outputs(
    trial: Trial,
    seen: Sequence[Array],
    steps: int,
    rounded_inputs: Collection[Operand] = (),
    witness: Sequence[Array] | None = None,
) -> list[Judged]:
    """Judge what a device gave for each of a trial's outputs. One operation may be `steps` off.

    The device may have read `rounded_inputs` before it rounded them. A `witness` has the outputs of
    a run whose operations are each known to be right, so its error is rounding too.
    """
    rulers = [
        _Ruler(trial, trial.model.operations[trial.writers[operand]], operand, values, steps)
        for operand, values in zip(trial.model.outputs, seen, strict=True)
    ]
    runs = _disturbed_runs(trial, steps, rounded_inputs)
    outputs = witness
    while any(each.judged.deviation.is_wrong for each in rulers):
        if (outputs := outputs or next(runs, None)) is None:
            break
        for ruler, values in zip(rulers, outputs, strict=True):
            ruler.allow(values)
        outputs = None
    return [each.judged for each in rulers]


def worst(judged: Sequence[Judged]) -> Deviation:
    """Return the deviation of whichever output is furthest off."""
    return max((each.deviation for each in judged), key=lambda each: each.ratio)


class _Ruler:
    """Judges one output, by a tolerance that widens with each run that shows what rounding does."""

    def __init__(
        self, trial: Trial, writer: Operation, operand: Operand, seen: Array, steps: int
    ) -> None:
        self._type, self._expected = operand.type, trial.values[operand]
        self._seen = _without_free_choices(trial, writer, operand, seen)
        self._similarity = Similarity.of(self._type, self._seen, self._expected)
        self._single = _own_tolerance(trial, writer, operand, steps)
        self._largest = self._rms = 0.0
        self.judged = self._judge()

    def allow(self, rounded: Array) -> None:
        found, unit = Similarity.of(self._type, rounded, self._expected), self._type.scale or 1
        if math.isfinite(found.largest):
            self._largest = max(self._largest, found.largest / unit)
            self._rms = max(self._rms, found.rms / unit)
            self.judged = self._judge()

    def _judge(self) -> Judged:
        single, found = self._single, self._similarity
        tolerance = single._replace(absolute=single.absolute + _MARGIN * self._largest)
        deviation = judge(self._type, self._seen, self._expected, tolerance)
        if self._rms and not deviation.is_wrong:
            # Rounding throws a few elements far. A fault can move all of them, and each by less.
            typical = _allowed(single, self._expected) + _MARGIN * self._rms
            if (ratio := found.rms / (self._type.scale or 1) / typical) > 1:
                deviation, tolerance = replace(deviation, ratio=ratio), Tolerance(typical)
        return Judged(replace(deviation, cosine=found.cosine, snr=found.snr), tolerance)


def _own_tolerance(trial: Trial, writer: Operation, output: Operand, steps: int) -> Tolerance:
    """Return how far one operation may put an output off."""
    tolerance = layer_tolerance(output.type, relaxed=trial.model.relaxed, steps=steps)
    if "SEQUENCE" not in writer.type.name:
        return tolerance
    # A sequence is one layer for each step in time, whose errors add up as a random walk's do.
    flags = [each for each in writer.inputs if each.type.code is OperandType.BOOL]
    is_time_major = trial.values[flags[0 if "RNN" in writer.type.name else -1]].any()
    length = trial.values[writer.inputs[0]].shape[0 if is_time_major else 1]
    return Tolerance(*(term * math.sqrt(length) for term in tolerance))


def _without_free_choices(trial: Trial, writer: Operation, output: Operand, seen: Array) -> Array:
    """Put the reference's values wherever NNAPI lets a device choose, as among equal maxima."""
    expected = trial.values[output]
    if seen.shape != expected.shape:
        return seen
    if is_undefined(writer, output):
        return expected
    if writer.type not in (Op.ARGMAX, Op.ARGMIN, Op.TOPK_V2) or output is not writer.outputs[-1]:
        return seen
    ranked = trial.values[writer.inputs[0]]
    if writer.type is not Op.TOPK_V2:
        ranked = np.moveaxis(ranked, trial.values[writer.inputs[1]].item(), -1)
    ours, theirs = (each.reshape(*ranked.shape[:-1], -1) for each in (seen, expected))
    is_valid = (ours >= 0) & (ours < ranked.shape[-1])
    chosen = np.take_along_axis(ranked, np.where(is_valid, ours, 0), -1)
    is_tie = is_valid & (chosen == np.take_along_axis(ranked, theirs, -1))
    is_tie &= (np.diff(np.sort(ours)) != 0).all(-1, keepdims=True)  # No index may come twice.
    return np.where(is_tie, theirs, ours).reshape(seen.shape)


def _allowed(tolerance: Tolerance, values: Array) -> float:
    """Return what a tolerance allows a tensor's largest element."""
    sizes = np.abs(values[np.isfinite(values)].astype(np.float64))
    share = tolerance.relative + tolerance.of_largest
    return tolerance.absolute + share * float(sizes.max(initial=0))


def _disturbed_runs(
    trial: Trial, steps: int, rounded_inputs: Collection[Operand]
) -> Iterator[list[Array]]:
    """Yield the outputs of runs in which each operation reads values that rounding has moved."""
    model = trial.model
    read = {operand for operation in model.operations for operand in operation.inputs}
    rounded = {out for each in model.operations if rounds(each) for out in each.outputs}
    rounded = read & {*rounded, *rounded_inputs}
    # A relaxed model's inputs may be narrowed to float16 before any operation reads them.
    narrowed = {each for each in model.inputs if model.relaxed and each.type.dtype == np.float32}
    if not rounded and not narrowed:
        return
    parts = [part_of(model, [each], trial.values) for each in model.operations]
    # The tuned kernels are much faster than the reference, and only the size of the change counts.
    kernels = [part.model.compile("nnsl-cpu") for part in parts]
    random = np.random.default_rng(0)

    def as_read(operand: Operand, values: Array) -> Array:
        if operand in narrowed - rounded:
            change = random.uniform(-_HALF_ROUNDING, _HALF_ROUNDING, values.shape)
            return (values * (1 + change)).astype(values.dtype)
        if operand not in rounded:
            return values
        tolerance = layer_tolerance(operand.type, relaxed=model.relaxed, steps=steps)
        return _disturbed(values, operand, tolerance, random)

    for _ in range(_RUNS):
        written: dict[Operand, Array] = {}
        values = {
            **trial.values,
            **{each: as_read(each, trial.values[each]) for each in model.inputs},
        }
        # A disturbed value may be an index or a count that an operation refuses.
        with suppress(InputError, LibraryError):
            for part, kernel in zip(parts, kernels, strict=True):
                results = kernel(*part.job(values)[1])
                for operand, result in zip(part.outputs, results, strict=True):
                    written[operand], values[operand] = result, as_read(operand, result)
            yield [written[each] for each in model.outputs]


def _disturbed(
    values: Array, operand: Operand, tolerance: Tolerance, random: np.random.Generator
) -> Array:
    draws = random.random(values.shape, np.float32) * 2 - 1
    if values.dtype.kind == "f":
        size = _SHARE_OF_TOLERANCE * _allowed(tolerance, values)
        with np.errstate(over="ignore"):
            return np.asarray(values + size * draws, values.dtype)
    if not operand.type.scale:
        return values
    limits = np.iinfo(values.dtype)
    # Most values at an end of the range were cut off there, and no rounding brings them back.
    is_moved = (np.abs(draws) < _MOVED_SHARE) & (values > limits.min) & (values < limits.max)
    moved = values + np.sign(draws) * is_moved * int(tolerance.absolute)
    return np.asarray(np.clip(moved, limits.min, limits.max), values.dtype)
