"""The blocks that real networks are made of. Drivers fuse exactly these neighbourhoods.

Each block takes an image in NHWC, and returns another.
"""

from collections.abc import Callable

from nnsl.analysis.fuzzing.builder import Builder, require
from nnsl.analysis.fuzzing.rules import drawn
from nnsl.analysis.fuzzing.rules.elementwise import arithmetic
from nnsl.analysis.fuzzing.rules.layers import Window, convolve, deconvolve, dense, pool
from nnsl.analysis.fuzzing.rules.rule import any_activation
from nnsl.core.codes import Activation, Padding
from nnsl.core.model import Operand

_VALID = (Padding.VALID,)
# The operations that read each pixel's neighbours, those that move pixels, and how often each is
# chosen.
_WINDOWS = {"CONV_2D": 6, "DEPTHWISE_CONV_2D": 3, "AVERAGE_POOL_2D": 3, "MAX_POOL_2D": 3}
_WINDOWS |= {"TRANSPOSE_CONV_2D": 1, "RESIZE_BILINEAR": 1, "MEAN": 1}
_MOVES = {"CONCATENATION": 4, "SLICE": 4, "RESHAPE": 4, "STRIDED_SLICE": 2, "TRANSPOSE": 2}
_MOVES |= dict.fromkeys(("SPLIT", "PAD", "MIRROR_PAD", "TILE", "REVERSE", "CHANNEL_SHUFFLE"), 1)
_MOVES |= dict.fromkeys(("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND"), 1)


def _channels(builder: Builder) -> int:
    return builder.dice.pick(3, 4, 8, 8, 12, 16, 16, 24, 32, 32, 64)


def _pointwise(builder: Builder, x: Operand, outputs: int, fused: int = 0) -> Operand:
    return convolve(builder, "CONV_2D", x, Window(), outputs, fused)


def _activated(builder: Builder, x: Operand) -> Operand:
    """Add an activation that is an operation of its own, or the two that make a SiLU."""
    name = builder.dice.pick("SILU", "SILU", "HARD_SWISH", "RELU", "RELU6", "PRELU", "TANH")
    if name != "SILU":
        return drawn(builder, name, x)
    return arithmetic(builder, "MUL", x, drawn(builder, "LOGISTIC", x), 0)


def _layer(builder: Builder, x: Operand, name: str = "CONV_2D", outputs: int = 0) -> Operand:
    """Add a convolution with an activation. One with `outputs` keeps the size of the image."""
    dice = builder.dice
    size, stride = dice.pick(1, 3, 3, 3, 5), 1 if outputs else dice.pick(1, 2)
    window = Window((size, size), (stride, stride))
    if size > 1 and dice.chance(0.3):
        # This is how a padding comes out of PyTorch.
        x = builder.apply("PAD", x, [[0, 0], [size // 2] * 2, [size // 2] * 2, [0, 0]])
        window = Window(window.size, window.strides, _VALID)
    elif stride == 1 and dice.chance(0.1):
        window = Window(window.size, dilation=dice.pick((2, 2), (4, 4)))
    outputs = x.type.shape[3] if name == "DEPTHWISE_CONV_2D" else outputs or _channels(builder)
    if dice.chance(0.7):
        return convolve(builder, name, x, window, outputs, any_activation(builder))
    return _activated(builder, convolve(builder, name, x, window, outputs, Activation.NONE))


def _joined(builder: Builder, parts: list[Operand], axis: int = 3) -> Operand:
    return builder.calibrated("CONCATENATION", *parts, axis)


def _separable(builder: Builder, x: Operand) -> Operand:
    """MobileNet v1: a depthwise and a pointwise convolution."""
    x = _layer(builder, x, "DEPTHWISE_CONV_2D")
    return _pointwise(builder, x, _channels(builder), Activation.RELU6)


def _inverted_residual(builder: Builder, x: Operand) -> Operand:
    """MobileNet v2: widen, filter, narrow, and add the input."""
    wide = _pointwise(builder, x, _channels(builder), Activation.RELU6)
    y = _pointwise(builder, _layer(builder, wide, "DEPTHWISE_CONV_2D"), x.type.shape[3])
    return arithmetic(builder, "ADD", x, y, 0) if y.type.shape == x.type.shape else y


def _residual(builder: Builder, x: Operand) -> Operand:
    """ResNet: convolutions beside a shortcut."""
    y = x
    for _ in range(builder.dice.pick(1, 2)):
        y = _layer(builder, y, outputs=x.type.shape[3])
    return arithmetic(builder, "ADD", x, y, any_activation(builder))


def _squeeze_and_excite(builder: Builder, x: Operand) -> Operand:
    """EfficientNet: scale each channel by a function of all channels' means."""
    means = builder.calibrated("MEAN", x, [1, 2], 1)
    hidden = _pointwise(builder, means, builder.dice.pick(4, 8), Activation.RELU)
    gates = drawn(builder, "LOGISTIC", _pointwise(builder, hidden, x.type.shape[3]))
    return arithmetic(builder, "MUL", x, gates, 0)


def _branches(builder: Builder, x: Operand) -> Operand:
    """Inception, and YOLO's pyramid of pools: several branches, joined along the channels."""
    dice, parts = builder.dice, [x]
    for _ in range(dice.pick(1, 2, 3)):
        source, size = dice.pick(x, parts[-1]), dice.pick(3, 3, 5)
        if dice.chance(0.5):
            parts.append(_layer(builder, source, outputs=_channels(builder)))
        else:
            name = dice.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
            parts.append(pool(builder, name, source, Window((size, size))))
    return _joined(builder, parts)


def _split_in_halves(builder: Builder, x: Operand) -> Operand:
    """YOLOv8 and ShuffleNet: transform half of the channels, and join all of them again."""
    require(x.type.shape[3] % 2 == 0)
    half = [*x.type.shape[:3], x.type.shape[3] // 2]
    if builder.dice.chance(0.5):
        first, second = builder.add("SPLIT", [x, 3, 2], [x.type] * 2)
    else:
        first, second = (builder.apply("SLICE", x, [0, 0, 0, at], half) for at in (0, half[3]))
    changed = _residual(builder, second)
    if builder.dice.chance(0.5):
        return _joined(builder, [first, second, changed])
    return builder.apply("CHANNEL_SHUFFLE", _joined(builder, [first, changed]), 2, 3)


def _down_and_up(builder: Builder, x: Operand) -> Operand:
    """U-Net and feature pyramids: halve the image, enlarge it again, and join it to the input."""
    dice, (_, height, width, channels) = builder.dice, x.type.shape
    halving = Window(dice.pick((2, 2), (3, 3)), (2, 2))
    small = pool(builder, dice.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), x, halving)
    small = _layer(builder, small, outputs=channels)
    if height % 2 == 0 and width % 2 == 0 and dice.chance(0.4):
        large = deconvolve(builder, small, halving, channels, any_activation(builder))
    else:
        name = dice.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        large = builder.apply(name, small, width, height, False, False, dice.chance(0.5))
    return (
        _joined(builder, [large, x])
        if dice.chance(0.5)
        else arithmetic(builder, "ADD", x, large, 0)
    )


def _attention(builder: Builder, x: Operand) -> Operand:
    """A transformer: each pixel attends to all others, with one head or two."""
    tokens, channels = builder.values[x].size // x.type.shape[3], x.type.shape[3]
    require(x.type.dtype != "uint8" and tokens <= 64)
    heads, depth = builder.dice.pick(1, 2), builder.dice.pick(4, 8)

    def projected() -> Operand:
        rows = dense(builder, x, channels, heads * depth, 0)
        split = builder.apply("RESHAPE", rows, [1, tokens, heads, depth])
        return builder.apply("TRANSPOSE", split, [0, 2, 1, 3])

    scores = builder.calibrated("BATCH_MATMUL", projected(), projected(), False, True)
    weights = drawn(builder, "SOFTMAX", scores)
    mixed = builder.calibrated("BATCH_MATMUL", weights, projected(), False, False)
    mixed = builder.apply("TRANSPOSE", mixed, [0, 2, 1, 3])
    return builder.apply("RESHAPE", mixed, [*x.type.shape[:3], heads * depth])


def _channels_first(builder: Builder, x: Operand) -> Operand:
    """A model from PyTorch: an operation in NCHW between two transposes."""
    x = builder.apply("TRANSPOSE", x, [0, 3, 1, 2])
    x = drawn(builder, builder.dice.pick("ADD", "MUL", "PAD", "RELU6", "SLICE", "LOGISTIC"), x)
    return builder.apply("TRANSPOSE", x, [0, 2, 3, 1])


def _moved(builder: Builder, x: Operand) -> Operand:
    """Move an image's pixels in any way that leaves an image."""
    require(len(x.type.shape) == 4)
    dice, (batches, height, width, channels) = builder.dice, x.type.shape
    name = dice.weighted(_MOVES)
    if name == "CONCATENATION":
        other = dice.pick(x, _pointwise(builder, x, channels))
        return _joined(builder, dice.shuffled([x, other]), dice.pick(0, 1, 1, 2, 2, 3))
    if name != "RESHAPE":
        return drawn(builder, name, x)
    pixels = batches * height * width
    images = dice.pick(1, batches, dice.divisor(batches * height))
    rows = dice.pick(1, pixels // images, dice.divisor(pixels // images))
    return builder.apply(name, x, [images, rows, -1, channels])


def _moved_between_layers(builder: Builder, x: Operand) -> Operand:
    """U-Net's crops, Swin's windows and streaming audio: pixels move between two layers.

    Drivers keep images in tiles, and avoid such a move by letting the next layer start in the
    middle of a tile.
    """
    dice = builder.dice
    x = drawn(builder, dice.weighted(_WINDOWS), x)
    for _ in range(dice.pick(1, 1, 1, 2)):
        x = _moved(builder, x)
    if dice.chance(0.25):
        x = drawn(builder, dice.pick("RELU", "ADD", "MUL", "LOGISTIC"), x)
    x = drawn(builder, dice.weighted(_WINDOWS), x)
    require(len(x.type.shape) == 4)
    return x


def _classifier_head(builder: Builder, x: Operand) -> Operand:
    """Pool all pixels, and score the classes. The image is returned, for other heads to read."""
    if builder.dice.chance(0.5):
        pooled = builder.calibrated("MEAN", x, [1, 2], builder.dice.below(2))
    else:
        whole = Window((x.type.shape[1], x.type.shape[2]), padding=_VALID)
        pooled = pool(builder, "AVERAGE_POOL_2D", x, whole)
    drawn(builder, "SOFTMAX", dense(builder, pooled, x.type.shape[3], builder.dice.size(), 0))
    return x


def _detection_head(builder: Builder, x: Operand) -> Operand:
    """SSD and YOLO: flatten predictions, join them, and cut them apart into boxes and scores."""
    dice, batches, depth = builder.dice, x.type.shape[0], builder.dice.pick(6, 8, 12)
    levels = [x, _layer(builder, x)][: dice.pick(1, 2)]
    rows = [
        builder.apply("RESHAPE", _pointwise(builder, each, depth), [batches, -1, depth])
        for each in levels
    ]
    columns = builder.apply("TRANSPOSE", _joined(builder, rows, 1), [0, 2, 1])
    count = columns.type.shape[2]
    boxes = builder.apply("SLICE", columns, [0, 0, 0], [batches, 4, count])
    drawn(builder, "LOGISTIC", builder.apply("SLICE", columns, [0, 4, 0], [batches, -1, count]))
    boxes = builder.apply("RESHAPE", boxes, [batches, 2, 2, count])
    boxes = builder.apply("TRANSPOSE", boxes, dice.pick([0, 1, 3, 2], [0, 3, 1, 2]))
    drawn(builder, dice.pick("SOFTMAX", "MUL", "STRIDED_SLICE", "SUB"), boxes)
    return x


# Each block, and how often it is chosen.
BLOCKS: dict[Callable[[Builder, Operand], Operand], float] = {
    _layer: 4,
    _separable: 2,
    _inverted_residual: 2,
    _residual: 2,
    _squeeze_and_excite: 1,
    _branches: 2,
    _split_in_halves: 2,
    _down_and_up: 2,
    _attention: 1,
    _channels_first: 1,
    _moved_between_layers: 4,
    _classifier_head: 1,
    _detection_head: 1,
}
