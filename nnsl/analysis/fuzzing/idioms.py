"""Functions that models spell out in several operations, such as a layer norm.

Drivers recognize such a pattern and replace it by a kernel of their own. They go wrong when a graph
only resembles it, so each idiom is drawn with the usual axes and shapes, and also with others.
"""

import math
from collections.abc import Callable

import numpy as np

from nnsl.analysis.fuzzing.builder import Builder, require
from nnsl.analysis.fuzzing.rules import drawn
from nnsl.analysis.fuzzing.rules.elementwise import arithmetic
from nnsl.analysis.fuzzing.rules.layers import Window, convolve, deconvolve, dense, pool
from nnsl.analysis.fuzzing.rules.rule import any_activation
from nnsl.core.codes import Activation, Padding
from nnsl.core.model import Operand

# The operations that are put between two reshapes, and how often each is chosen.
_RESHAPED = {"FULLY_CONNECTED": 4, "ADD": 4, "MUL": 3, "BATCH_MATMUL": 2, "SOFTMAX": 2, "SUB": 1}
_RESHAPED |= dict.fromkeys(("MEAN", "TRANSPOSE", "PRELU", "CONV_2D", "L2_NORMALIZATION"), 1)
_RESHAPED |= dict.fromkeys(("PAD", "SLICE", "CONCATENATION", "MAXIMUM", "REDUCE_MAX", "DIV"), 1)


def _constant(builder: Builder, x: Operand, values: object) -> Operand:
    real = np.atleast_1d(np.asarray(values, np.float64))
    return builder.tensor(real, builder.type_for(real, x.type.dtype.name), is_constant=True)


def _with(builder: Builder, name: str, x: Operand, values: object, fused: int = 0) -> Operand:
    """Add an ADD, a SUB or a MUL of `x` and a constant."""
    return arithmetic(builder, name, x, _constant(builder, x, values), fused)


def _product(builder: Builder, left: Operand, right: Operand) -> Operand:
    left, right = builder.dice.shuffled([left, right])
    return arithmetic(builder, "MUL", left, right, 0)


def _some_axes(builder: Builder, x: Operand) -> list[int]:
    """Return the last axis, or any one, or all between the first and the last, or all but one."""
    dice, axes = builder.dice, list(range(len(x.type.shape)))
    choices = axes[-1:], axes[-1:], [dice.pick(*axes)], [dice.pick(*axes)], axes[1:-1], axes[1:]
    return dice.pick(*choices) or axes


def _scaled_and_shifted(builder: Builder, x: Operand) -> Operand:
    """A batch norm, or the end of a layer norm: one factor and one offset for each channel."""
    dice, shape = builder.dice, x.type.shape
    axis = dice.pick(len(shape) - 1, dice.below(len(shape)))
    along = [shape[axis]] + [1] * (len(shape) - 1 - axis)
    x = _with(builder, "MUL", x, dice.uniform(along, 0.5, 2), dice.pick(0, 0, 0, Activation.RELU))
    return _with(builder, "ADD", x, dice.normal(along), any_activation(builder))


def _normalized(builder: Builder, x: Operand) -> Operand:
    """A layer, instance or RMS norm."""
    dice, axes = builder.dice, _some_axes(builder, x)
    if dice.chance(0.7):
        x = arithmetic(builder, "SUB", x, builder.calibrated("MEAN", x, axes, 1), 0)
    variance = builder.calibrated("MEAN", _product(builder, x, x), axes, 1)
    # A large epsilon keeps the rounding of a small variance from deciding the result.
    variance = _with(builder, "ADD", variance, dice.pick(0.25, 1))
    if x.type.dtype.kind == "f" and dice.chance(0.4):
        x = builder.apply("DIV", x, builder.apply("SQRT", variance), 0)
    else:
        x = _product(builder, x, builder.calibrated("RSQRT", variance))
    return _scaled_and_shifted(builder, x) if dice.chance(0.6) else x


def _divided_by_total(builder: Builder, x: Operand) -> Operand:
    """A softmax, or a division by a vector's length."""
    require(x.type.dtype.kind == "f")
    dice, axes = builder.dice, _some_axes(builder, x)
    if dice.chance(0.35):
        squares = builder.apply("REDUCE_SUM", _product(builder, x, x), axes, True)
        squares = builder.apply("MAXIMUM", squares, _constant(builder, x, 0.25))
        return _product(builder, x, builder.apply("RSQRT", squares))
    if dice.chance(0.7):
        x = builder.apply("SUB", x, builder.apply("REDUCE_MAX", x, axes, True), 0)
    powers = builder.apply("EXP", x)
    total = builder.apply("REDUCE_SUM", powers, axes, True)
    require(builder.real(total).min() > 0.2)
    return builder.apply("DIV", powers, total, 0)


def _gated(builder: Builder, x: Operand) -> Operand:
    """A hard swish, a swish or a GELU. Its constants are sometimes not quite those."""
    dice = builder.dice

    def usually(number: float) -> float:
        return number * dice.pick(1, 1, 1, 1, 0.75)

    kind = dice.pick("hard", "hard", "swish", "gelu")
    if kind == "hard":
        gate = _with(builder, "ADD", x, usually(3), Activation.RELU6)
        if dice.chance(0.5):
            return _with(builder, "MUL", _product(builder, x, gate), usually(1 / 6))
        return _product(builder, x, _with(builder, "MUL", gate, usually(1 / 6)))
    if kind == "swish":
        gate = drawn(builder, "LOGISTIC", _with(builder, "MUL", x, usually(1.702)))
        return _product(builder, x, gate)
    cube = _product(builder, _with(builder, "MUL", _product(builder, x, x), usually(0.044715)), x)
    inner = _with(builder, "MUL", arithmetic(builder, "ADD", x, cube, 0), usually(0.797885))
    gate = _with(builder, "ADD", drawn(builder, "TANH", inner), usually(1))
    return _product(builder, _with(builder, "MUL", x, usually(0.5)), gate)


def _piecewise_linear(builder: Builder, x: Operand) -> Operand:
    """A leaky RELU, or a clip between any bounds."""
    dice = builder.dice
    first, second = dice.shuffled(["MAXIMUM", "MINIMUM"])
    if dice.chance(0.6):
        slope = _with(builder, "MUL", x, dice.pick(0.1, 0.2, 0.2, 1.5, -1))
        return builder.calibrated(dice.pick("MAXIMUM", first), *dice.shuffled([x, slope]))
    bounds = {"MAXIMUM": dice.pick(0, -1, -2.5), "MINIMUM": dice.pick(1, 6, 0.5)}
    x = builder.calibrated(first, x, _constant(builder, x, bounds[first]))
    return builder.calibrated(second, x, _constant(builder, x, bounds[second]))


def _related_shape(builder: Builder, shape: tuple[int, ...]) -> list[int]:
    """Return the shape with axes merged, split, added or removed, at a rank of at most 4."""
    dice, sizes = builder.dice, list(shape)
    for _ in range(dice.pick(1, 1, 2, 3)):
        axis, change = dice.below(len(sizes)), dice.pick("merge", "merge", "split", "add")
        if change == "merge":
            sizes[axis : axis + 2] = [math.prod(sizes[axis : axis + 2])]
        elif change == "split":
            outer = dice.divisor(sizes[axis])
            sizes[axis : axis + 1] = outer, sizes[axis] // outer
        else:
            sizes.insert(dice.below(len(sizes) + 1), 1)
    return [math.prod(sizes[:-3]), *sizes[-3:]] if len(sizes) > 4 else sizes


def _between_reshapes(builder: Builder, x: Operand) -> Operand:
    """A group norm, or a dense layer on an image: work on another view, and then reshape back."""
    dice, shape = builder.dice, x.type.shape
    y = builder.apply("RESHAPE", x, _related_shape(builder, shape))
    if dice.chance(0.15):
        y = _normalized(builder, y)
    elif len(y.type.shape) > 1 and dice.chance(0.2):
        depth = y.type.shape[-1]
        y = dense(builder, y, depth, depth * dice.pick(1, 1, 2), dice.pick(0, 0, Activation.RELU))
    else:
        y = drawn(builder, dice.weighted(_RESHAPED), y)
    if builder.values[y].size % math.prod(shape[:-1]) == 0 and dice.chance(0.6):
        return builder.apply("RESHAPE", y, [*shape[:-1], -1])
    return builder.apply("RESHAPE", y, _related_shape(builder, y.type.shape))


def _between_transposes(builder: Builder, x: Operand) -> Operand:
    """A mixer of tokens: work along another axis, and then transpose back."""
    dice = builder.dice
    order = dice.shuffled(range(len(x.type.shape)))
    y = builder.apply("TRANSPOSE", x, order)
    shape = y.type.shape
    y = drawn(builder, dice.weighted(_RESHAPED), y)
    if len(y.type.shape) != len(shape):
        y = builder.apply("RESHAPE", y, [*shape[:-1], -1])
    return builder.apply("TRANSPOSE", y, dice.pick(np.argsort(order).tolist(), order))


def _along_time(builder: Builder, x: Operand) -> Operand:
    """A layer of a model for audio: a long or dilated window along a sequence of vectors."""
    require(len(x.type.shape) > 1)
    dice, batches = builder.dice, x.type.shape[0] if len(x.type.shape) > 2 else 1
    is_row, channels = dice.chance(0.75), x.type.shape[-1]

    def pair(number: int) -> tuple[int, int]:
        return (1, number) if is_row else (number, 1)

    x = builder.apply("RESHAPE", x, [batches, *pair(-1), channels])
    name = dice.weighted({"CONV_2D": 5, "DEPTHWISE_CONV_2D": 3, "TRANSPOSE_CONV_2D": 1, "POOL": 2})
    size, stride = dice.pick(2, 3, 3, 4, 5, 7, 9, 15, 31), dice.pick(1, 1, 1, 2, 4)
    is_convolution = name in ("CONV_2D", "DEPTHWISE_CONV_2D")
    dilation = dice.pick(1, 1, 2, 4, 8) if is_convolution and stride == 1 else 1
    reach = (size - 1) * dilation
    causal = (reach, 0, 0, 0) if is_row else (0, 0, reach, 0)
    padding = dice.pick((Padding.SAME,), (Padding.SAME,), (Padding.VALID,), causal)
    window = Window(pair(size), pair(stride), padding, pair(dilation))
    if is_convolution:
        outputs = dice.size() if name == "CONV_2D" else channels
        x = convolve(builder, name, x, window, outputs, any_activation(builder))
    elif name == "POOL":
        x = pool(builder, dice.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), x, window)
    else:
        x = deconvolve(builder, x, window, dice.size(), any_activation(builder))
    return builder.apply("RESHAPE", x, [batches, -1, x.type.shape[3]]) if dice.chance(0.7) else x


def _dilated_in_blocks(builder: Builder, x: Operand) -> Operand:
    """TensorFlow's dilated convolution: an ordinary one between two moves of blocks."""
    require(len(x.type.shape) == 4)
    dice, (_, height, width, channels) = builder.dice, x.type.shape
    blocks = dice.pick([2, 2], [2, 2], [4, 4], [1, 2], [3, 3])
    margin = dice.pick(0, 1, 1)
    padding = [
        [margin * block, margin * block + -extent % block]
        for extent, block in zip((height, width), blocks, strict=True)
    ]
    x = builder.apply("SPACE_TO_BATCH_ND", x, blocks, padding)
    name = dice.pick("CONV_2D", "DEPTHWISE_CONV_2D")
    window = Window((3, 3), padding=dice.pick((Padding.VALID,), (Padding.VALID,), (Padding.SAME,)))
    outputs = dice.size() if name == "CONV_2D" else channels
    x = convolve(builder, name, x, window, outputs, any_activation(builder))
    return builder.apply("BATCH_TO_SPACE_ND", x, blocks)


def _folded_into_layer(builder: Builder, x: Operand) -> Operand:
    """A layer beside a batch norm, or attention's scaled and masked scores."""
    dice = builder.dice
    layers = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "BATCH_MATMUL"
    if dice.chance(0.3):
        x = _scaled_and_shifted(builder, x)
    x = drawn(builder, dice.pick(*layers), x)
    for name in dice.pick(["MUL"], ["ADD"], ["MUL", "ADD"], ["ADD", "MUL"], ["SUB", "MUL"]):
        shape = dice.pick([1], x.type.shape[-1:], x.type.shape[-2:])
        x = _with(builder, name, x, dice.uniform(shape, -1, 2), any_activation(builder))
    return drawn(builder, "SOFTMAX", x) if dice.chance(0.3) else x


# Each idiom takes a tensor of real numbers with a rank of up to 4. This is how often it is chosen.
IDIOMS: dict[Callable[[Builder, Operand], Operand], float] = {
    _scaled_and_shifted: 1,
    _normalized: 2,
    _divided_by_total: 2,
    _gated: 2,
    _piecewise_linear: 1,
    _between_reshapes: 5,
    _between_transposes: 2,
    _along_time: 4,
    _dilated_in_blocks: 1,
    _folded_into_layer: 3,
}
