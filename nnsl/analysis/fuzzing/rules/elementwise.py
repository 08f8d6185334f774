"""Rules for the element-wise operations, the conversions, and those that work along an axis."""

import numpy as np

from nnsl.analysis.fuzzing.builder import (
    BOOL,
    FLOATS,
    INT32,
    QUANTIZED,
    Builder,
    is_quantized,
    require,
)
from nnsl.analysis.fuzzing.rules.rule import (
    ANY_RANK,
    IMAGES,
    NUMBERS,
    REALS,
    Rules,
    any_activation,
    any_axis,
)
from nnsl.core.codes import OperandType
from nnsl.core.model import Input, Operand, TensorType

rules = Rules()

# Nearer to 0 than this, a logarithm or a quotient turns rounding into large errors.
_CLEAR_OF_ZERO = 0.2
# NNAPI fixes the quantization of these results: the scale, and the zero point in uint8.
_FIXED_QUANTIZATION = {
    "LOGISTIC": (1 / 256, 0),
    "SOFTMAX": (1 / 256, 0),
    "TANH": (1 / 128, 128),
    "L2_NORMALIZATION": (1 / 128, 128),
}


def _bounded(builder: Builder, name: str, x: Operand, *more: Input) -> Operand:
    if not is_quantized(x):
        return builder.apply(name, x, *more)
    scale, zero_point = _FIXED_QUANTIZATION[name]
    zero_point += int(np.iinfo(x.type.dtype).min)
    return builder.apply(name, x, *more, output=TensorType.of(x.type.dtype, (), scale, zero_point))


def _broadcast_shape(builder: Builder, x: Operand) -> list[int]:
    """Return a shape that broadcasts with that of `x`, and sometimes makes the result larger."""
    dice, shape = builder.dice, list(x.type.shape)
    mixed = [dice.pick(size, 1) if size > 1 else dice.pick(1, 1, dice.size()) for size in shape]
    return dice.pick(shape, shape, shape[-1:], [1], mixed, mixed[dice.below(len(shape)) :])


def _both_sides(builder: Builder, x: Operand, keeps_type: bool = False) -> list[Operand]:
    other = builder.partner(x, _broadcast_shape(builder, x), keeps_type)
    return builder.dice.shuffled([x, other])


def _positive(builder: Builder, x: Operand) -> Operand:
    """Return `x`, after adding a constant to it if it comes near 0 or below."""
    lowest = builder.real(x).min()
    if lowest >= _CLEAR_OF_ZERO:
        return x
    shift = np.array([1 - lowest])
    offset = builder.tensor(shift, builder.type_for(shift, x.type.dtype.name), is_constant=True)
    moved = builder.calibrated("ADD", x, offset, 0)
    require(builder.real(moved).min() >= _CLEAR_OF_ZERO)
    return moved


@rules.of("ABS NEG", (*FLOATS, "int32"), ANY_RANK)
@rules.of("EXP SIN", FLOATS, ANY_RANK)
@rules.of("FLOOR", FLOATS)
@rules.of("LOGICAL_NOT", ("bool",), ANY_RANK)
def _unary(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x)


@rules.of("LOG SQRT", FLOATS)
@rules.of("RSQRT", REALS)
def _of_positive_values(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.calibrated(name, _positive(builder, x))


@rules.of("RELU RELU1 RELU6", REALS)
def _clip(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x)


@rules.of("HARD_SWISH", REALS, ANY_RANK)
def _hard_swish(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.calibrated(name, x)


@rules.of("LOGISTIC TANH", REALS)
def _squash(builder: Builder, name: str, x: Operand) -> Operand:
    return _bounded(builder, name, x)


@rules.of("ELU", FLOATS, ANY_RANK)
def _elu(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x, builder.scalar(x, builder.dice.pick(1.0, 0.25, 2.0)))


@rules.of("PRELU", REALS, ANY_RANK)
def _prelu(builder: Builder, name: str, x: Operand) -> Operand:
    slopes = builder.dice.uniform(_broadcast_shape(builder, x), -0.5, 1)
    type = builder.type_for(slopes, x.type.dtype.name)
    return builder.calibrated(name, x, builder.tensor(slopes, type, builder.dice.chance(0.8)))


def arithmetic(builder: Builder, name: str, left: Operand, right: Operand, fused: int) -> Operand:
    """Add an ADD, a SUB or a MUL of two given tensors, with a fused activation."""
    if left.type.dtype == np.int32:
        largest = [np.abs(builder.real(each)).max() for each in (left, right)]
        # NNAPI does not say what an overflow gives.
        require((np.prod if name == "MUL" else np.sum)(largest) < 2**31)
        fused = 0
    # NNAPI requires a product's scale to be above the product of its factors' scales.
    product = left.type.scale * right.type.scale * 1.01 if name == "MUL" else 0
    return builder.calibrated(name, left, right, fused, smallest_scale=product)


@rules.of("ADD MUL", NUMBERS, weight=3)
@rules.of("SUB", NUMBERS, weight=1.5)
def _arithmetic(builder: Builder, name: str, x: Operand) -> Operand:
    left, right = _both_sides(builder, x)
    return arithmetic(builder, name, left, right, any_activation(builder))


@rules.of("DIV", (*FLOATS, "int32"))
def _divide(builder: Builder, name: str, x: Operand) -> Operand:
    dice, shape = builder.dice, _broadcast_shape(builder, x)
    if x.type.dtype != np.int32 and dice.chance(0.3):
        return builder.apply(name, builder.partner(x, shape), _positive(builder, x), 0)
    divisors = dice.uniform(shape, 1, 5) * np.sign(dice.uniform(shape, -1, 2))
    fused = 0 if x.type.dtype == np.int32 else any_activation(builder)
    return builder.apply(name, x, builder.tensor(divisors, x.type, dice.chance(0.5)), fused)


@rules.of("POW", FLOATS)
def _power(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    if dice.chance(0.3):  # A whole exponent may have a negative base.
        return builder.apply(name, x, builder.tensor(np.array([dice.pick(1, 2, 3)]), x.type, True))
    exponents = dice.uniform(_broadcast_shape(builder, x), -1.5, 1.5)
    exponent = builder.tensor(exponents, x.type, dice.chance(0.5))
    return builder.apply(name, _positive(builder, x), exponent)


@rules.of("MAXIMUM MINIMUM", NUMBERS, ANY_RANK)
def _extreme(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.calibrated(name, *_both_sides(builder, x))


@rules.of("LOGICAL_AND LOGICAL_OR", ("bool",), ANY_RANK)
@rules.of(
    "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", (*NUMBERS, "bool"), ANY_RANK, 0.25
)
def _relation(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    if dice.chance(0.5):
        return builder.add(name, _both_sides(builder, x, dice.chance(0.7)), [BOOL])[0]
    # Random values are seldom equal, so this side is made of those of `x`.
    values = dice.arrays.choice(builder.real(x).ravel(), x.type.shape)
    values = np.where(dice.uniform(x.type.shape, 0, 1) < 0.3, builder.real(x), values)
    return builder.apply(name, x, builder.tensor(values, x.type, dice.chance(0.5)), output=BOOL)


@rules.of("SELECT", (*NUMBERS, "bool"), ANY_RANK)
def _select(builder: Builder, name: str, x: Operand) -> Operand:
    dice, shape = builder.dice, x.type.shape
    if x.type.dtype == bool:
        alike = [each for each in builder.tensors if each.type.shape == shape]
        data = [each for each in alike if each.type.dtype != bool]
        condition, x = x, dice.pick(*data) if data else builder.input(dice.pick(*REALS), shape)
    else:
        condition = builder.tensor(dice.uniform(shape, 0, 1) < 0.5, BOOL, dice.chance(0.3))
    return builder.calibrated(name, condition, *dice.shuffled([x, builder.partner(x, shape)]))


@rules.of("QUANTIZE", FLOATS, ANY_RANK)
def _quantize(builder: Builder, name: str, x: Operand) -> Operand:
    type = builder.type_for(builder.real(x), builder.dice.pick(*QUANTIZED))
    return builder.apply(name, x, output=type)


@rules.of("DEQUANTIZE", QUANTIZED)
def _dequantize(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    if x.type.dtype == np.int8 and not builder.model.operations and dice.chance(0.4):
        # Only an input or a constant can have a symmetric type.
        axis = dice.below(len(x.type.shape))
        scales = tuple(dice.uniform([x.type.shape[axis]], 0.03, 0.1))
        type = dice.pick(
            TensorType(OperandType.TENSOR_QUANT8_SYMM, (), scales[0]),
            TensorType(OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, (), 0, 0, scales, axis),
        )
        x = builder.tensor(builder.real(x), type, is_constant=False)
    return builder.apply(name, x, output=TensorType.of(dice.pick(*FLOATS)))


@rules.of("CAST", (*FLOATS, "uint8", "int32"), ANY_RANK)
def _cast(builder: Builder, name: str, x: Operand) -> Operand:
    stored = builder.values[x]
    targets = [TensorType.of(each) for each in (*FLOATS, "int32")]
    if stored.min() >= 0 and stored.max() <= 255:
        targets.append(TensorType.of("uint8", (), 1 / 32, builder.dice.pick(0, 100)))
    return builder.apply(name, x, output=builder.dice.pick(*targets))


@rules.of("SOFTMAX", REALS, weight=1.5)
@rules.of("LOG_SOFTMAX", FLOATS, ANY_RANK)
def _softmax(builder: Builder, name: str, x: Operand) -> Operand:
    beta = builder.scalar(x, builder.dice.pick(1.0, 1.0, 0.5, 2.0))
    return _bounded(builder, name, x, beta, builder.dice.pick(-1, any_axis(builder, x)))


@rules.of("L2_NORMALIZATION", REALS)
def _l2_normalization(builder: Builder, name: str, x: Operand) -> Operand:
    axis = builder.dice.pick(-1, any_axis(builder, x))
    # NNAPI does not say what becomes of a vector of zeros.
    require(np.abs(builder.real(x)).max(axis).min() > 0.01)
    return _bounded(builder, name, x, axis)


@rules.of("LOCAL_RESPONSE_NORMALIZATION", FLOATS)
def _local_response(builder: Builder, name: str, x: Operand) -> Operand:
    dice, axis = builder.dice, any_axis(builder, x)
    builder.require_affordable(builder.values[x].size * x.type.shape[axis])
    terms = dice.pick(1.0, 2.0), dice.pick(1e-3, 0.25, 1.0), dice.pick(0.5, 0.75)
    return builder.apply(name, x, dice.below(5), *(builder.scalar(x, n) for n in terms), axis)


@rules.of("INSTANCE_NORMALIZATION", FLOATS, IMAGES)
def _instance_normalization(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    terms = dice.pick(1.0, 1.5), dice.pick(0.0, -0.5), dice.pick(1e-3, 0.25)
    return builder.apply(name, x, *(builder.scalar(x, each) for each in terms), dice.chance(0.3))


@rules.of("MEAN", REALS, weight=2)
@rules.of("REDUCE_MAX REDUCE_MIN", REALS)
@rules.of("REDUCE_SUM REDUCE_PROD", FLOATS)
@rules.of("REDUCE_ALL REDUCE_ANY", ("bool",))
def _reduce(builder: Builder, name: str, x: Operand) -> Operand:
    axes = [any_axis(builder, x) for _ in range(builder.dice.pick(1, 1, 2, 2, 3))]
    keeps = builder.dice.chance(0.5)
    if name == "REDUCE_PROD":
        # No order of multiplying may leave the range of float16.
        logarithms = np.log(np.abs(builder.real(x)).clip(1e-9))
        along = tuple({axis % logarithms.ndim for axis in axes})
        require(np.maximum(logarithms, 0).sum(along).max() < np.log(1000))
    if name != "MEAN":
        return builder.apply(name, x, axes, keeps)
    return builder.calibrated(name, x, builder.integers(axes), int(keeps))


@rules.of("ARGMAX ARGMIN", NUMBERS, ANY_RANK, 0.5)
def _arg_extreme(builder: Builder, name: str, x: Operand) -> Operand:
    return builder.apply(name, x, any_axis(builder, x), output=INT32)


@rules.of("TOPK_V2", NUMBERS, ANY_RANK, 0.5)
def _top(builder: Builder, name: str, x: Operand) -> Operand:
    builder.require_affordable(builder.values[x].size * x.type.shape[-1] * 16)
    return builder.add(name, [x, 1 + builder.dice.below(x.type.shape[-1])], [x.type, INT32])[0]
