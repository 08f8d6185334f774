"""Rules for the operations that only move elements: reshapes, slices, paddings and the like."""

import math

import numpy as np

from nnsl.analysis.fuzzing.builder import FLOATS, INT32, Builder, is_quantized, require
from nnsl.analysis.fuzzing.rules.elementwise import arithmetic
from nnsl.analysis.fuzzing.rules.rule import ANY_RANK, IMAGES, NUMBERS, REALS, Rules, any_axis
from nnsl.core.codes import OperandType
from nnsl.core.model import Input, Operand, TensorType

rules = Rules()


@rules.of("RESHAPE", NUMBERS, weight=4)
def _reshape(builder: Builder, name: str, x: Operand) -> Operand:
    dice, shape = builder.dice, x.type.shape
    factors, left = [], math.prod(shape)
    for _ in range(dice.pick(1, 2, 3, 3)):
        factors.append(dice.pick(1, dice.divisor(left), dice.divisor(left)))
        left //= factors[-1]
    choices = [-1], [shape[0], -1], [-1, shape[-1]], [1, -1, shape[-1]], list(shape[::-1])
    wanted = [*factors, left] if dice.chance(0.6) else dice.pick(*choices)
    return builder.apply(name, x, builder.integers(wanted))


@rules.of("SQUEEZE", REALS)
def _squeeze(builder: Builder, name: str, x: Operand) -> Operand:
    axes = [axis for axis, size in enumerate(x.type.shape) if size == 1]
    require(axes)
    return builder.apply(name, x, builder.dice.pick(axes, [builder.dice.pick(*axes)]))


@rules.of("EXPAND_DIMS", NUMBERS)
def _expand(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x, builder.dice.below(len(x.type.shape) + 2) - 1)


@rules.of("TRANSPOSE", REALS, range(2, 5), 4)
def _transpose(builder: Builder, name: str, x: Operand) -> Operand:
    order = builder.dice.shuffled(range(len(x.type.shape)))
    if len(order) == 4 and builder.dice.chance(0.4):
        order = builder.dice.pick([0, 3, 1, 2], [0, 2, 3, 1])
    return builder.apply(name, x, builder.integers(order))


@rules.of("CONCATENATION", REALS, weight=4)
def _concatenate(builder: Builder, name: str, x: Operand) -> Operand:
    dice, axis = builder.dice, builder.dice.below(len(x.type.shape))
    keeps_type, parts = dice.chance(0.6), [x]
    for _ in range(dice.pick(1, 1, 1, 2, 3)):
        shape = list(x.type.shape)
        shape[axis] = dice.pick(shape[axis], dice.size())
        parts.append(builder.partner(x, shape, keeps_type))
    if keeps_type:
        return builder.add(name, [*dice.shuffled(parts), axis], [x.type])[0]
    return builder.calibrated(name, *dice.shuffled(parts), axis)


@rules.of("PACK", NUMBERS)
def _pack(builder: Builder, name: str, x: Operand) -> Operand:
    others = (builder.partner(x, x.type.shape, True) for _ in range(builder.dice.pick(0, 1, 1, 2)))
    axis = builder.dice.below(len(x.type.shape) + 1)
    return builder.add(name, [axis, *builder.dice.shuffled([x, *others])], [x.type])[0]


@rules.of("SPLIT", NUMBERS, ANY_RANK, 2)
def _split(builder: Builder, name: str, x: Operand) -> Operand:
    axis = any_axis(builder, x)
    parts = builder.dice.divisor(x.type.shape[axis])
    require(parts <= 8)
    return builder.dice.pick(*builder.add(name, [x, axis, parts], [x.type] * parts))


def _ranges(builder: Builder, x: Operand) -> tuple[list[int], list[int]]:
    """Return the start and the end of a slice on each axis. Most slices cut only one axis."""
    dice, shape = builder.dice, x.type.shape
    cut = {dice.below(len(shape)) for _ in range(dice.pick(1, 1, 2, 4))}
    starts, ends = [0] * len(shape), list(shape)
    for axis in cut:
        first, last = sorted((dice.below(shape[axis]), dice.below(shape[axis])))
        starts[axis], ends[axis] = dice.pick((first, last + 1), (0, last + 1), (first, shape[axis]))
    return starts, ends


@rules.of("SLICE", NUMBERS, ANY_RANK, 3)
def _slice(builder: Builder, name: str, x: Operand) -> Operand:
    starts, ends = _ranges(builder, x)
    sizes = [end - start for start, end in zip(starts, ends, strict=True)]
    return builder.apply(name, x, builder.integers(starts), builder.integers(sizes))


@rules.of("STRIDED_SLICE", REALS, weight=3)
def _strided_slice(builder: Builder, name: str, x: Operand) -> Operand:
    dice, (starts, ends) = builder.dice, _ranges(builder, x)
    steps = [dice.pick(1, 1, 1, 1, 1, 2, 2, 3, -1, -2) for _ in starts]
    shrunk = 0
    for axis, step in enumerate(steps):
        if step < 0:
            starts[axis], ends[axis] = ends[axis] - 1, starts[axis] - 1 - x.type.shape[axis]
        elif ends[axis] == starts[axis] + 1 and dice.chance(0.3):
            shrunk |= 1 << axis
    masks = (dice.pick(0, 0, dice.below(1 << len(steps))) & ~shrunk for _ in range(2))
    return builder.apply(name, x, starts, ends, steps, *masks, shrunk)


@rules.of("PAD PAD_V2", REALS, weight=2.5)
@rules.of("MIRROR_PAD", NUMBERS)
def _pad(builder: Builder, name: str, x: Operand) -> Operand:
    dice, shape = builder.dice, x.type.shape
    widths = np.array([[dice.pick(0, 0, 0, 1, 1, 2, 5) for _ in range(2)] for _ in shape])
    if len(shape) == 4 and dice.chance(0.5):
        widths[[0, 3]] = 0
    last: list[Input] = []
    if name == "MIRROR_PAD":
        is_symmetric = dice.below(2)
        widths = np.minimum(widths, np.array(shape)[:, None] - 1 + is_symmetric)
        last = [is_symmetric]
    elif name == "PAD_V2" and is_quantized(x):
        last = [int(np.iinfo(x.type.dtype).min) + dice.below(256)]
    elif name == "PAD_V2":
        last = [builder.scalar(x, dice.pick(-3.0, 0.0, 0.5, 7.0))]
    return builder.apply(name, x, builder.integers(widths), *last)


@rules.of("TILE", NUMBERS, ANY_RANK)
def _tile(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x, [builder.dice.pick(1, 1, 1, 2, 2, 3, 5) for _ in x.type.shape])


@rules.of("REVERSE", NUMBERS, ANY_RANK)
def _reverse(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x, [builder.dice.below(len(x.type.shape))])


@rules.of("GATHER", NUMBERS, weight=2)
def _gather(builder: Builder, name: str, x: Operand) -> Operand:
    dice, axis = builder.dice, any_axis(builder, x)
    shape = dice.pick([dice.size()], [dice.size()], [1], [dice.size(), dice.pick(1, 2, 3)])
    indexes = builder.tensor(dice.integers(shape, 0, x.type.shape[axis]), INT32, dice.chance(0.7))
    return builder.apply(name, x, axis, indexes)


@rules.of("EMBEDDING_LOOKUP", NUMBERS, range(2, 5), 0.5)
def _embedding_lookup(builder: Builder, name: str, x: Operand) -> Operand:
    rows = builder.dice.integers([builder.dice.size()], 0, x.type.shape[0])
    lookups = builder.tensor(rows, INT32, builder.dice.chance(0.3))
    return builder.add(name, [lookups, x], [x.type])[0]


@rules.of("HASHTABLE_LOOKUP", ("float32", "uint8", "int32"), range(2, 5), 0.1)
def _hashtable_lookup(builder: Builder, name: str, x: Operand) -> Operand:
    keys = np.cumsum(builder.dice.integers(x.type.shape[:1], 1, 3))
    wanted = builder.dice.integers([builder.dice.size()], 0, keys[-1] + 2)
    inputs = [builder.tensor(wanted, INT32, False), builder.tensor(keys, INT32, True), x]
    return builder.add(name, inputs, [x.type, TensorType.of("uint8", (), 1.0)])[0]


@rules.of("CHANNEL_SHUFFLE", REALS)
def _shuffle(builder: Builder, name: str, x: Operand) -> Operand:
    axis = builder.dice.pick(-1, any_axis(builder, x))
    return builder.apply(name, x, builder.dice.divisor(x.type.shape[axis]), axis)


@rules.of("SPACE_TO_DEPTH DEPTH_TO_SPACE", REALS, IMAGES, 3)
def _depth_blocks(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x, builder.dice.pick(2, 2, 2, 3, 4), builder.dice.chance(0.2))


@rules.of("SPACE_TO_BATCH_ND", REALS, IMAGES)
def _space_to_batch(builder: Builder, name: str, x: Operand) -> Operand:
    dice, is_nchw = builder.dice, builder.dice.chance(0.2)
    block, widths = [dice.pick(1, 2, 2, 3) for _ in range(2)], []
    for extent, size in zip(x.type.shape[2:] if is_nchw else x.type.shape[1:3], block, strict=True):
        before = dice.pick(0, 0, 1, 2)
        widths.append([before, -(extent + before) % size])
    return builder.apply(name, x, block, widths, is_nchw)


@rules.of("BATCH_TO_SPACE_ND", REALS, IMAGES)
def _batch_to_space(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    rows = dice.divisor(x.type.shape[0])
    require(rows > 1)
    block = dice.shuffled([rows, dice.divisor(x.type.shape[0] // rows)])
    return builder.apply(name, x, block, dice.chance(0.2))


@rules.of("FILL", FLOATS, weight=0.3)
def _fill(builder: Builder, name: str, x: Operand) -> Operand:
    shape = builder.tensor(np.array([builder.dice.pick(1, x.type.shape[-1])]), INT32, True)
    require(builder.values[shape][0] <= 4)
    filled = builder.apply(name, shape, builder.scalar(x, 1.5), output=x.type)
    return arithmetic(builder, builder.dice.pick("ADD", "MUL"), x, filled, 0)


@rules.of("RANK", (*NUMBERS, "bool"), ANY_RANK, 0.1)
def _rank(builder: Builder, name: str, x: Operand) -> Operand:
    builder.apply(name, x, output=TensorType(OperandType.INT32))
    return x
