"""Rules for the layers of a network: convolutions, pools, resizes and matrix products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnsl.analysis.fuzzing.builder import FLOATS, Builder, is_quantized, require
from nnsl.analysis.fuzzing.rules.rule import IMAGES, REALS, Rules, any_activation
from nnsl.core.codes import OperandType, Padding
from nnsl.core.model import Input, Operand, TensorType

rules = Rules()


@dataclass(frozen=True)
class Window:
    """How a filter or a pool moves over an image. Each pair is (rows, columns).

    `padding` is a scheme, or the cells at the left, right, top and bottom.
    """

    size: tuple[int, int] = (1, 1)
    strides: tuple[int, int] = (1, 1)
    padding: tuple[int, ...] = (Padding.SAME,)
    dilation: tuple[int, int] = (1, 1)
    is_nchw: bool = False

    @property
    def placement(self) -> list[int]:
        """The padding and the strides, as an operation takes them."""
        return [*self.padding, *self.strides[::-1]]


def any_window(builder: Builder, extra_padding: int = 0) -> Window:
    """Return a window, which is one of common networks about half of the time.

    Its explicit padding is less than its size plus `extra_padding`.
    """
    dice = builder.dice

    def pair(*choices: int) -> tuple[int, int]:
        first = dice.pick(*choices)
        return first, first if dice.chance(0.65) else dice.pick(*choices)

    size = pair(1, 1, 2, 3, 3, 3, 3, 4, 5, 5, 7)
    explicit = tuple(dice.below(size[axis] + extra_padding) for axis in (1, 1, 0, 0))
    centred = tuple(size[axis] // 2 for axis in (1, 1, 0, 0))
    padding = dice.pick((Padding.SAME,), (Padding.SAME,), (Padding.VALID,), explicit, centred)
    dilation = pair(2, 2, 3, 1) if dice.chance(0.15) else (1, 1)
    return Window(size, pair(1, 1, 1, 2, 2, 2, 3), padding, dilation, dice.chance(0.15))


def weights_and_bias(
    builder: Builder, x: Operand, shape: Sequence[int], axis: int, per_channel: bool = True
) -> list[Operand]:
    """Add weights, whose outputs are along `axis`, and a bias that give results of a few units."""
    dice, dtype, units = builder.dice, x.type.dtype.name, shape[axis]
    require(math.prod(shape) <= builder.max_elements * 4)
    magnitude = max(float(np.sqrt(np.mean(builder.real(x) ** 2))), 0.05)
    deviation = dice.pick(1, 2, 4) / magnitude / math.sqrt(math.prod(shape) / units)
    real, offsets = dice.normal(shape, deviation), dice.normal([units], dice.pick(0, 1, 1))
    is_constant = dice.chance(0.95)
    if not is_quantized(x):
        return [builder.tensor(each, x.type, is_constant) for each in (real, offsets)]
    if per_channel and dice.chance(0.5):
        peaks = np.abs(np.moveaxis(real, axis, 0)).reshape(units, -1).max(1)
        scales = (np.maximum(peaks, deviation / 4) / 127).astype(np.float32)
        code = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
        type = TensorType(code, (), 0, 0, tuple(scales.tolist()), axis)
        # NNAPI leaves this bias's scales implied.
        bias = builder.tensor(offsets / scales / x.type.scale, TensorType.of("int32"), is_constant)
        builder.implied_scales[bias] = scales * x.type.scale
        return [builder.tensor(real, type, is_constant), bias]
    type = builder.type_for(real, dtype)
    if dice.chance(0.5):
        middle = int(np.iinfo(dtype).min) + 128
        type = TensorType.of(dtype, (), float(np.float32(np.abs(real).max() / 127)), middle)
    bias_type = TensorType.of("int32", (), float(np.float32(type.scale) * np.float32(x.type.scale)))
    return [
        builder.tensor(real, type, is_constant),
        builder.tensor(offsets, bias_type, is_constant),
    ]


def convolve(
    builder: Builder,
    name: str,
    x: Operand,
    window: Window,
    outputs: int,
    fused: int,
    groups: int = 1,
) -> Operand:
    """Add a convolution with this many output channels. A depthwise one has no `groups`."""
    channels = x.type.shape[1 if window.is_nchw else 3]
    is_depthwise = name == "DEPTHWISE_CONV_2D"
    shape = (
        [1, *window.size, outputs] if is_depthwise else [outputs, *window.size, channels // groups]
    )
    pixels = builder.values[x].size / channels / math.prod(window.strides)
    builder.require_affordable(pixels * math.prod(shape))
    count = {"DEPTHWISE_CONV_2D": [outputs // channels], "GROUPED_CONV_2D": [groups]}.get(name, [])
    last: list[Input] = [window.is_nchw]
    if name != "GROUPED_CONV_2D" and window.dilation != (1, 1):
        last += window.dilation[::-1]
    tensors = weights_and_bias(builder, x, shape, 3 if is_depthwise else 0)
    return builder.calibrated(name, x, *tensors, *window.placement, *count, fused, *last)


@rules.of("CONV_2D", REALS, IMAGES, 8)
@rules.of("DEPTHWISE_CONV_2D", REALS, IMAGES, 5)
@rules.of("GROUPED_CONV_2D", REALS, IMAGES, 1.5)
def _convolution(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    window = any_window(builder, extra_padding=dice.pick(0, 0, 2))
    channels, groups, outputs = x.type.shape[1 if window.is_nchw else 3], 1, dice.size()
    if name == "DEPTHWISE_CONV_2D":
        outputs = channels * dice.pick(1, 1, 1, 1, 2, 3, 8)
    elif name == "GROUPED_CONV_2D":
        groups = dice.divisor(channels)
        outputs = groups * dice.pick(1, 2, 3, 4, 8)
    return convolve(builder, name, x, window, outputs, any_activation(builder), groups)


def deconvolve(builder: Builder, x: Operand, window: Window, outputs: int, fused: int) -> Operand:
    """Add a transposed convolution with this many output channels."""
    rows = 2 if window.is_nchw else 1
    channels, extents = x.type.shape[1 if window.is_nchw else 3], x.type.shape[rows : rows + 2]
    shape = [outputs, *window.size, channels]
    pixels = builder.values[x].size / channels * math.prod(window.strides)
    builder.require_affordable(pixels * math.prod(shape))
    placement: list[Input] = [*window.placement]
    if len(window.padding) == 1:
        is_same = window.padding[0] == Padding.SAME
        grown = [
            extent * stride if is_same else (extent - 1) * stride + size
            for extent, stride, size in zip(extents, window.strides, window.size, strict=True)
        ]
        wanted = [outputs, *grown] if window.is_nchw else [*grown, outputs]
        placement.insert(0, [x.type.shape[0], *wanted])
    tensors = weights_and_bias(builder, x, shape, 0)
    return builder.calibrated("TRANSPOSE_CONV_2D", x, *tensors, *placement, fused, window.is_nchw)


@rules.of("TRANSPOSE_CONV_2D", REALS, IMAGES, 2)
def _transposed_convolution(builder: Builder, _: str, x: Operand) -> Operand:
    return deconvolve(builder, x, any_window(builder), builder.dice.size(), any_activation(builder))


def pool(builder: Builder, name: str, x: Operand, window: Window, fused: int = 0) -> Operand:
    """Add a pool over this window."""
    return builder.apply(name, x, *window.placement, *window.size[::-1], fused, window.is_nchw)


@rules.of("AVERAGE_POOL_2D MAX_POOL_2D", REALS, IMAGES, 3)
@rules.of("L2_POOL_2D", FLOATS, IMAGES)
def _pool(builder: Builder, name: str, x: Operand) -> Operand:
    return pool(
        builder, name, x, any_window(builder), builder.dice.pick(0, any_activation(builder))
    )


@rules.of("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", REALS, IMAGES, 2)
def _resize(builder: Builder, name: str, x: Operand) -> Operand:
    dice, is_nchw = builder.dice, builder.dice.chance(0.15)
    height, width = x.type.shape[2:] if is_nchw else x.type.shape[1:3]
    factor = dice.pick(2, 2, 3, 4)
    size: Sequence[Input] = dice.pick([width * factor, height * factor], [dice.size(), dice.size()])
    if dice.chance(0.1):
        size = [builder.scalar(x, dice.pick(0.5, 1.0, 1.5, 2.0)) for _ in range(2)]
    aligns, centres = dice.pick((False, False), (True, False), (False, True))
    return builder.apply(name, x, *size, is_nchw, aligns, centres)


def dense(builder: Builder, x: Operand, depth: int, units: int, fused: int) -> Operand:
    """Add a fully connected layer that reads `x` as rows of `depth` elements."""
    builder.require_affordable(builder.values[x].size * units)
    tensors = weights_and_bias(builder, x, [units, depth], 0, per_channel=False)
    return builder.calibrated("FULLY_CONNECTED", x, *tensors, fused)


@rules.of("FULLY_CONNECTED", REALS, range(2, 5), 3)
def _fully_connected(builder: Builder, _: str, x: Operand) -> Operand:
    depth = builder.dice.pick(x.type.shape[-1], math.prod(x.type.shape[1:]))
    return dense(builder, x, depth, builder.dice.size(), any_activation(builder))


@rules.of("BATCH_MATMUL", (*FLOATS, "int8", "int32"), range(2, 5), 2)
def _matrix_product(builder: Builder, name: str, x: Operand) -> Operand:
    dice, flips = builder.dice, [builder.dice.chance(0.35) for _ in range(2)]
    side = dice.pick(0, 0, 1)
    # Unless it is transposed, the left factor has the shared axis last, and the right one first.
    depth, free = x.type.shape[-1 if flips[side] == side else -2], dice.size()
    matrix = [free, depth] if flips[1 - side] == 1 - side else [depth, free]
    builder.require_affordable(builder.values[x].size * free)
    shape = [*(dice.pick(size, size, 1) for size in x.type.shape[:-2]), *matrix]
    if x.type.dtype == np.int32:
        require(np.abs(builder.real(x)).max() * depth < 2**28)
        real = dice.integers(shape, -5, 5)
    else:
        real = dice.normal(shape, 1 / math.sqrt(depth))
    other = builder.tensor(real, builder.type_for(real, x.type.dtype.name), dice.chance(0.4))
    return builder.calibrated(name, *([other, x] if side else [x, other]), *flips)
