"""Fitting an operation's constants to inputs that have been made smaller.

These rules need not always be right: nnsl-ref checks their result, and a misfit only loses a cut.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnsl.analysis.submodels import Values
from nnsl.core.codes import OperandType
from nnsl.core.codes import OperationType as Op
from nnsl.core.model import Array, Model, Operand, Operation

# The operations whose input 1 has a filter for each output channel along its first axis.
HAS_FILTERS = frozenset({Op.CONV_2D, Op.GROUPED_CONV_2D, Op.TRANSPOSE_CONV_2D, Op.FULLY_CONNECTED})

_Shape = tuple[int, ...]
# New values for constants, by their positions among the operation's inputs.
_Constants = dict[int, Array]


def crop(values: Array, shape: Sequence[int], keeps_end: bool) -> Array:
    """Return the start, or the end, of each axis. No axis grows, and none is left empty."""
    sizes = (max(size, 1) for size in shape)
    corner = tuple(slice(-size, None) if keeps_end else slice(size) for size in sizes)
    return np.ascontiguousarray(values[corner]) if corner else values


@dataclass(frozen=True)
class Refit:
    """An operation, and its tensors' values `before` and `after` a cut.

    `keeps_end` says which end of an axis is kept. `filters` is the new number of filters, if any.
    """

    operation: Operation
    before: Values
    after: Values
    keeps_end: bool
    filters: int | None

    def inputs(self) -> tuple[Operand, ...]:
        """Return the operation's inputs, with a new operand for each constant that must change."""
        inputs = list(self.operation.inputs)
        for position, value in _RULES.get(self.operation.type, _following)(self).items():
            if self.is_constant(position):
                inputs[position] = self._holding(inputs[position], value)
        return tuple(inputs)

    def is_constant(self, position: int) -> bool:
        """Whether an input is a constant tensor or scalar."""
        value = self.operation.inputs[position].value
        return value is not None and not isinstance(value, Model)

    def value(self, position: int) -> Array:
        """Return an input's value before the cut."""
        return self.before[self.operation.inputs[position]]

    def shapes(self, position: int = 0) -> tuple[_Shape, _Shape]:
        """Return an input's shape before and after the cut."""
        operand = self.operation.inputs[position]
        return self.before[operand].shape, self.after[operand].shape

    def cropped(self, position: int, shape: Sequence[int]) -> Array:
        """Return an input's value, cut down to a shape."""
        return crop(self.value(position), shape, self.keeps_end)

    def scaled(self, size: int, axis: int) -> int:
        """Return a size that has shrunk by as much as an axis of input 0, rounded up."""
        old, new = self.shapes()
        return -(-int(size) * new[axis] // old[axis])

    @property
    def image_axes(self) -> tuple[int, int, int]:
        """The axes of an image's height, width and channels. The first boolean input says NCHW."""
        flags = [each for each in self.operation.inputs if each.type.code is OperandType.BOOL]
        is_nchw = flags and flags[0] in self.before and self.before[flags[0]].any()
        return (2, 3, 1) if is_nchw else (1, 2, 3)

    def _holding(self, operand: Operand, value: Array) -> Operand:
        type = operand.type
        if type.channel_scales:
            count = [value.shape[type.channel_axis]]
            scales = crop(np.array(type.channel_scales), count, self.keeps_end)
            type = replace(type, channel_scales=tuple(scales.tolist()))
        return replace(operand, type=type, value=np.atleast_1d(value).astype(type.dtype))


def _following(refit: Refit) -> _Constants:
    """Cut each axis of a constant that was as long as an axis which has been cut.

    That is the axis that it is broadcast against if there is one, and otherwise any, as for the
    weights of a matrix product or an LSTM.
    """
    inputs = refit.operation.inputs
    tensors = [at for at, each in enumerate(inputs) if each.type.shape and each in refit.before]
    variables = [refit.shapes(at) for at in tensors if not refit.is_constant(at)]
    aligned = {
        (axis, old[axis]): new[axis]
        for old, new in variables
        if len(old) == len(new)
        for axis in range(-len(old), 0)
    }
    anywhere = {old: new for (_, old), new in aligned.items() if new != old}
    is_product = refit.operation.type.name.endswith(("MATMUL", "LSTM", "RNN", "SVDF"))
    constants = {}
    for position in filter(refit.is_constant, tensors):
        if inputs[position].type.code is OperandType.TENSOR_INT32 and not _is_integer(refit):
            continue  # These are axes, paddings and other parameters.
        shape = refit.value(position).shape
        sizes = [
            anywhere.get(size, size) if is_product else aligned.get((axis, size), size)
            for axis, size in enumerate(shape, -len(shape))
        ]
        constants[position] = refit.cropped(position, sizes)
    return constants


def _is_integer(refit: Refit) -> bool:
    return refit.operation.inputs[0].type.code is OperandType.TENSOR_INT32


def _convolution(refit: Refit) -> _Constants:
    filters, height, width, depth = refit.value(1).shape
    filters, channels = refit.filters or filters, refit.image_axes[2]
    constants = {
        1: refit.cropped(1, [filters, height, width, refit.scaled(depth, channels)]),
        2: refit.cropped(2, [filters]),
    }
    if refit.operation.inputs[3].type.code is OperandType.TENSOR_INT32:  # the output's shape
        shape = [refit.scaled(size, axis) for axis, size in enumerate(refit.value(3))]
        shape[channels] = filters
        constants[3] = np.array(shape)
    return constants


def _depthwise_convolution(refit: Refit) -> _Constants:
    *window, depth = refit.value(1).shape
    depth = refit.scaled(depth, refit.image_axes[2])
    return {1: refit.cropped(1, [*window, depth]), 2: refit.cropped(2, [depth])}


def _fully_connected(refit: Refit) -> _Constants:
    (old, new), (units, depth) = refit.shapes(), refit.value(1).shape
    # The input is flattened to rows, each of which is usually some of its last axes.
    first = next((at for at in reversed(range(len(old))) if math.prod(old[at:]) == depth), None)
    units, depth = refit.filters or units, depth if first is None else math.prod(new[first:])
    return {1: refit.cropped(1, [units, depth]), 2: refit.cropped(2, [units])}


def _reshape(refit: Refit) -> _Constants:
    """Pair each run of input axes with the output axes that hold the same elements."""
    old, new = refit.shapes()
    shape: list[int] = []
    run: list[int] = []
    start = 0
    for size in refit.before[refit.operation.outputs[0]].shape:
        run.append(size)
        ends = range(start + 1, len(old) + 1)
        if end := next((at for at in ends if math.prod(old[start:at]) == math.prod(run)), 0):
            shape += _with_product(run, math.prod(new[start:end]))
            run, start = [], end
    return {1: np.array(shape + run)}


def _with_product(sizes: list[int], product: int) -> list[int]:
    """Return sizes with another product. If it can, only the longest one that fits changes."""
    for axis in sorted(range(len(sizes)), key=lambda each: -sizes[each]):
        size, rest = divmod(product * sizes[axis], math.prod(sizes))
        if size and not rest:
            return [*sizes[:axis], size, *sizes[axis + 1 :]]
    inner = []
    for size in reversed(sizes[1:]):
        inner.append(math.gcd(size, product))
        product //= inner[-1]
    return [product, *reversed(inner)]


def _slice(refit: Refit) -> _Constants:
    old, new = refit.shapes()
    begins = refit.value(1) * new // old
    sizes = [refit.scaled(size, axis) for axis, size in enumerate(refit.value(2))]
    return {1: begins, 2: np.where(refit.value(2) < 0, -1, np.minimum(sizes, new - begins))}


def _strided_slice(refit: Refit) -> _Constants:
    old, new = (np.array(shape[: refit.value(1).size]) for shape in refit.shapes())
    begins, ends = (refit.value(position).astype(np.int64) for position in (1, 2))
    ends = np.clip(ends, -old - 1, old)
    # Both bounds are rounded outwards, so that no slice becomes empty.
    ends = np.where(refit.value(3) > 0, -(-ends * new // old), ends * new // old)
    return {1: begins * new // old, 2: ends}


def _resize(refit: Refit) -> _Constants:
    if refit.operation.inputs[1].type.code is not OperandType.INT32:
        return {}  # They are factors.
    height, width, _ = refit.image_axes
    return {
        position: np.array(refit.scaled(refit.value(position).item(), axis))
        for position, axis in ((1, width), (2, height))
    }


def _gather(refit: Refit) -> _Constants:
    return {2: refit.value(2) % refit.shapes()[1][refit.value(1).item()]}


def _top_k(refit: Refit) -> _Constants:
    return {1: np.minimum(refit.value(1), refit.shapes()[1][-1])}


_RULES: dict[Op, Callable[[Refit], _Constants]] = {
    Op.CONV_2D: _convolution,
    Op.GROUPED_CONV_2D: _convolution,
    Op.TRANSPOSE_CONV_2D: _convolution,
    Op.DEPTHWISE_CONV_2D: _depthwise_convolution,
    Op.FULLY_CONNECTED: _fully_connected,
    Op.RESHAPE: _reshape,
    Op.SLICE: _slice,
    Op.STRIDED_SLICE: _strided_slice,
    Op.RESIZE_BILINEAR: _resize,
    Op.RESIZE_NEAREST_NEIGHBOR: _resize,
    Op.GATHER: _gather,
    Op.TOPK_V2: _top_k,
}
