"""Grows a random graph that is valid by construction.

Each operation runs on nnsl-ref as it is added. That checks it, gives the shapes of its results,
and shows their range, from which quantized results get their scale as in a real network.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnsl.analysis.fuzzing.dice import Dice
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.submodels import part_of
from nnsl.core.codes import OperandType
from nnsl.core.model import Array, Input, Model, Operand, Operation, TensorType
from nnsl.errors import InputError, LibraryError

FLOATS = ("float32", "float16")
QUANTIZED = ("uint8", "int8")
BOOL, INT32 = TensorType.of("bool"), TensorType.of("int32")

# Floats stay in a range in which float16 can hold their squares, and in which an absolute
# tolerance does not swallow them.
_SMALLEST_PEAK, _LARGEST_PEAK = 0.05, 100.0
# The products that one operation may compute, for each element that a tensor may have.
_PRODUCTS_PER_ELEMENT = 64


class UnsuitableError(Exception):
    """An operation cannot be added with the tensor or the parameters that were drawn for it."""


def require(condition: object) -> None:
    """Give up on the operation that is being drawn, unless the condition holds."""
    if not condition:
        raise UnsuitableError


def is_quantized(operand: Operand) -> bool:
    """Whether a tensor holds 8-bit values with a scale."""
    return operand.type.dtype.name in QUANTIZED


def quantize(real: Array, type: TensorType) -> Array:
    """Return the values of `type` that are nearest to some real numbers."""
    if not type.scale and not type.channel_scales:
        return np.asarray(real, type.dtype)
    step = replace(type, zero_point=0).dequantize(np.ones(real.shape))
    limits = np.iinfo(type.dtype)
    stored = np.clip(np.round(real / step) + type.zero_point, limits.min, limits.max)
    return np.asarray(stored, type.dtype)


class Builder:
    """A graph under construction, with the value of each of its tensors.

    `tensors` lists the results and inputs that later operations may read. No tensor gets more than
    `max_elements`. A `relaxed` graph allows a device to compute float32 as float16.
    `implied_scales` has the scales of the biases of per-channel weights, which their types lack.
    """

    def __init__(self, dice: Dice, max_elements: int, relaxed: bool) -> None:
        self.dice = dice
        self.max_elements = max_elements
        self.model = Model(relaxed=relaxed)
        self.values: dict[Operand, Array] = {}
        self.tensors: list[Operand] = []
        self.implied_scales: dict[Operand, Array] = {}

    def finish(self, share_exposed: float) -> Graph:
        """Return the graph. This share of its inner tensors become outputs too."""
        exposed = {each for each in self.tensors if self.dice.chance(share_exposed)}
        return Graph.cut_from(self.model, self.model.operations, self.values, exposed)

    def add(
        self, name: str, inputs: Sequence[Input], outputs: Sequence[TensorType]
    ) -> list[Operand]:
        """Add an operation and run it. The shapes of `outputs` are ignored.

        It is an UnsuitableError if the operation is invalid, or its results make a poor test.
        """
        results = self.model.add(name, inputs, [each.reshaped(()) for each in outputs])
        operation = self.model.operations.pop()
        values = self._evaluate(operation)
        for result, value in zip(results, values, strict=True):
            require(0 < value.size <= self.max_elements)
            if value.dtype.kind == "f":
                require(np.abs(value).max() <= _LARGEST_PEAK)
            result.type = result.type.reshaped(value.shape)
            self.values[result] = value
        require(_is_informative(values[-1]) or _is_informative(values[0]))
        self.model.operations.append(operation)
        self.tensors += (each for each in results if each.type.code.is_tensor)
        return results

    def apply(
        self, name: str, x: Operand, *more: Input, output: TensorType | None = None
    ) -> Operand:
        """Add an operation with one result, which by default has the type of `x`."""
        return self.add(name, [x, *more], [output or x.type])[0]

    def calibrated(self, name: str, *inputs: Input, smallest_scale: float = 0) -> Operand:
        """Add an operation with one result, whose quantization may differ from its inputs'."""
        x = next(each for each in inputs if isinstance(each, Operand) and each.type.dtype != bool)
        if not is_quantized(x):
            return self.add(name, inputs, [x.type])[0]
        type = self.type_for(self._in_floats(name, inputs), x.type.dtype.name)
        # A converter often gives neighbouring tensors one quantization, and drivers look for that.
        if self.dice.chance(0.2) and 0.3 < type.scale / x.type.scale < 3:
            type = x.type
        return self.add(name, inputs, [replace(type, scale=max(type.scale, smallest_scale))])[0]

    def type_for(self, real: Array, dtype: str) -> TensorType:
        """Return a type for some real values.

        An 8-bit range is often wider or narrower than the values, at either end. So zero points
        are off centre, results saturate, and an activation may cut the range on one side only.
        """
        if dtype not in QUANTIZED:
            return TensorType.of(dtype)
        low, high = min(float(real.min()), 0), max(float(real.max()), 0)
        span = max(high - low, _SMALLEST_PEAK)
        require(span <= 2 * _LARGEST_PEAK)
        if self.dice.chance(0.5):
            low, high = (
                self.dice.pick(end, end * 0.6, end + outwards * span * self.dice.between(0, 0.7))
                for end, outwards in ((low, -1), (high, 1))
            )
        elif self.dice.chance(0.2):
            low, high = -max(-low, high), max(-low, high) * 127 / 128
        scale = float(np.float32(max(high - low, _SMALLEST_PEAK) / 255))
        return TensorType.of(dtype, (), scale, round(-low / scale) + int(np.iinfo(dtype).min))

    def tensor(self, real: Array, type: TensorType, is_constant: bool) -> Operand:
        """Add a constant or an input that holds these real values."""
        require(real.size <= self.max_elements * 4)
        # Rounding floats to float16 here leaves a relaxed device nothing to round as it reads them.
        stored = quantize(real.astype(np.float16) if type.dtype.kind == "f" else real, type)
        type = type.reshaped(real.shape)
        operand = self.model.constant(stored, type) if is_constant else self.model.operand(type)
        self.values[operand] = stored
        return operand

    def input(self, dtype: str, shape: Sequence[int]) -> Operand:
        """Add an input with random values, which any later operation may read."""
        require(math.prod(shape) <= self.max_elements)
        real = self._random_values(dtype, shape)
        self.tensors.append(self.tensor(real, self.type_for(real, dtype), is_constant=False))
        return self.tensors[-1]

    def partner(self, x: Operand, shape: Sequence[int], keeps_type: bool = False) -> Operand:
        """Return another operand for an operation on `x`: an earlier tensor, or a new one."""
        dtype = x.type.dtype.name
        fitting = [
            each
            for each in self.tensors
            if (each.type.code, each.type.shape) == (x.type.code, tuple(shape))
            and (not keeps_type or each.type == x.type.reshaped(shape))
        ]
        if fitting and self.dice.chance(0.6 if fitting != [x] else 0.15):
            return self.dice.pick(*fitting)
        is_constant = self.dice.chance(0.5)
        real = self._random_values(dtype, shape)
        if is_constant and self.dice.chance(0.25):
            # Drivers remove a sum with 0 or a product with 1, and turn other uniform constants
            # into scalars or paddings.
            real = np.full(shape, self.dice.pick(0, 1, real.flat[0]))
        keeps_type = keeps_type or self.dice.chance(0.3)
        return self.tensor(real, x.type if keeps_type else self.type_for(real, dtype), is_constant)

    def integers(self, values: object) -> Operand:
        """Add a tensor of parameters. Now and then it is an input instead of a constant."""
        return self.tensor(np.asarray(values), INT32, is_constant=self.dice.chance(0.97))

    def scalar(self, x: Operand, value: float) -> Operand:
        """Add a float parameter for an operation on `x`, whose type depends on that of `x`."""
        code = OperandType.FLOAT16 if x.type.dtype == np.float16 else OperandType.FLOAT32
        return self.model.constant(value, TensorType(code))

    def real(self, operand: Operand) -> Array:
        """Return the real numbers that a tensor holds."""
        real = operand.type.dequantize(self.values[operand]) * self.implied_scales.get(operand, 1)
        return np.asarray(real, np.float64)

    def require_affordable(self, products: float) -> None:
        """Give up on an operation that computes so many products that a simulator would be slow."""
        require(products <= self.max_elements * _PRODUCTS_PER_ELEMENT)

    def _random_values(self, dtype: str, shape: Sequence[int]) -> Array:
        if dtype == "bool":
            return self.dice.uniform(shape, 0, 1) < self.dice.pick(0.1, 0.5, 0.5, 0.9)
        if dtype == "int32":
            # The largest need more bits than a float has.
            end = self.dice.pick(5, 100, 100, 40_000, 2**27)
            return self.dice.integers(shape, -end, end)
        ranges = (-1, 1), (-4, 4), (-8, 8), (0, 6), (-2, 9), (-7, 1), (0.25, 3)
        return self.dice.uniform(shape, *self.dice.pick(*ranges))

    def _evaluate(self, operation: Operation) -> list[Array]:
        require(any(each in self.values for each in operation.inputs))
        model, inputs = part_of(self.model, [operation], self.values).job(self.values)
        return _run_on_reference(model, inputs)

    def _in_floats(self, name: str, inputs: Sequence[Input]) -> Array:
        """Return the result that a quantized operation has if it is computed in float32."""
        model, reals = Model(), []

        def widened(given: Input) -> Input:
            if not isinstance(given, Operand):
                return given
            if given not in self.values:
                return model.constant(np.asarray(given.value), given.type)
            is_real = given.type.scale or given.type.channel_scales or given in self.implied_scales
            reals.append(self.real(given).astype(np.float32) if is_real else self.values[given])
            return model.input(TensorType.of(reals[-1].dtype, reals[-1].shape))

        model.outputs = model.add(name, list(map(widened, inputs)), [TensorType.of("float32")])
        (result,) = _run_on_reference(model, reals)
        require(0 < result.size <= self.max_elements and np.isfinite(result).all())
        return result


def _run_on_reference(model: Model, inputs: Sequence[Array]) -> list[Array]:
    try:
        return model.compile("nnsl-ref")(*inputs)
    except (InputError, LibraryError) as error:
        raise UnsuitableError(str(error)) from None


def _is_informative(values: Array) -> bool:
    """Whether a result would change if something before it were wrong."""
    if values.dtype.kind == "f" and np.abs(values).max() < _SMALLEST_PEAK:
        return False
    return bool(values.size <= 4 or values.min() != values.max())
