"""Random graphs for nnsl-cpu's element-wise, copy and line kernels, and for its passes.

`python -m checks.element_cases COUNT FILE [FIRST_SEED]` writes them for the conformance binary,
with nnsl-ref's results. 8-bit results must match exactly, and floats within AOSP's tolerance.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from checks.layer_cases import Layer
from nnsl import Operand, OperandType, Padding, TensorType
from nnsl.core.model import Array, Input
from nnsl.importers.vectors import Case, encode_cases

_FLOATS, _BYTES = ("float32", "float16"), ("uint8", "int8")
_REALS = ("float32", *_FLOATS, *_BYTES)
_NUMBERS = (*_REALS, "int32")
# These lie on both sides of the sizes of vectors, tiles and blocks.
_SIZES: tuple[int, ...] = (1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 21, 31, 32, 33, 47, 48, 64, 65)
_SIZES += (96, 130, 256, 257, 1030, 1152, 4500)
_SPECIALS = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 0.5, -2.5, 88.5, -100.0, 2.0**31, -1e15)
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_EXACT_UNARY = ("RELU", "RELU1", "RELU6", "ABS", "NEG", "FLOOR")
_FUNCTIONS = ("EXP", "LOG", "SIN", "SQRT", "RSQRT", "LOGISTIC", "TANH", "HARD_SWISH", "ELU")
_BYTE_UNARY = ("RELU", "RELU1", "RELU6", "RSQRT", "LOGISTIC", "TANH", "HARD_SWISH")


class _Graph(Layer):
    """Each public method adds operations and returns their last output."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        # Whether floats are any numbers at all, and not ones whose sums are exact.
        self._is_wild = False
        self._shapes: dict[Operand, tuple[int, ...]] = {}

    def unary(self) -> Operand:
        self._use(*_REALS, wild=True)
        names = _BYTE_UNARY if self._dtype in _BYTES else (*_EXACT_UNARY, *_FUNCTIONS * 2)
        return self._unary(self._pick(*names), self._given(self._shape()))

    def binary(self) -> Operand:
        self._use(*_NUMBERS, wild=True)
        shape = self._shape()
        left, right = self._operand(shape, may_be_constant=False), self._operand(shape)
        if self._pick(True, False, False):
            return self.model.apply(self._pick(*_COMPARISONS), left, right, output=_of("bool"))
        if self._dtype in _FLOATS and self._pick(True, False, False, False):
            exponent = np.array([self._pick(2, 3, 0.5)], self._dtype)
            return self.model.apply("POW", left, self._pick(right, self.model.constant(exponent)))
        return self._binary(left, right)

    def every_pair(self) -> Operand:
        """An 8-bit operation on all 65,536 pairs of values."""
        self._use(*_BYTES)
        sides = []
        for shape in ((256, 1), (256,)):
            self.inputs.append(np.arange(256).astype(self._dtype).reshape(shape))
            sides.append(self._noted(self.model.input(self._type().reshaped(shape)), shape))
        return self._binary(sides[0], sides[1])

    def logic(self) -> Operand:
        self._use(*_NUMBERS, wild=True)
        shape, booleans = self._shape(), _of("bool")
        truth = self._given(shape, booleans)
        if self._pick(True, False):
            name = self._pick("LOGICAL_AND", "LOGICAL_OR", *_COMPARISONS)
            truth = self.model.apply(name, truth, self._given(shape[-1:], booleans))
            truth = self._pick(truth, self.model.apply("LOGICAL_NOT", truth))
        choices = [self._given(shape) for _ in range(2)]
        output = self._pick(self._type(), choices[0].type.reshaped(()))
        return self.model.apply("SELECT", truth, *choices, output=output)

    def cast(self) -> Operand:
        self._use(*_FLOATS, "int32", "uint8", wild=True)
        x = self._given(self._shape())
        self._use(*_FLOATS, "int32", "uint8", "int8")
        is_quantized = self._dtype in _BYTES and x.type.dtype.kind == "f"
        if self._dtype == "int8" or (is_quantized and self._pick(True, False)):
            return (
                self.model.apply("QUANTIZE", x, output=self._type())
                if is_quantized
                else self._copy(x)
            )
        return self.model.apply("CAST", x, output=self._type())

    def dequantize(self) -> Operand:
        self._use(*_BYTES)
        shape = self._shape()
        axis = self._index(len(shape))
        scales = tuple(self._random.uniform(0.01, 1, shape[axis]))
        type = self._pick(
            self._type(),
            TensorType(OperandType.TENSOR_QUANT8_SYMM, (), 0.3),
            TensorType(OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, (), 0, 0, scales, axis),
        )
        x = self._given(shape, type)
        return self.model.apply("DEQUANTIZE", x, output=_of(self._pick(*_FLOATS)))

    def long_chain(self, x: Operand | None = None) -> Operand:
        """Element-wise operations that read earlier results, some of which are read outside too."""
        if x is None:
            self._use(*_NUMBERS, wild=self._pick(True, False))
            x = self._given(self._shape())
        shape, results = self._shapes[x], [x]
        for _ in range(self._pick(1, 2, 3, 6, 30)):
            earlier = self._pick(*results)
            kind = self._pick("unary", "earlier", "earlier", "new", "new", "scalar", "reshape")
            if kind == "unary":
                names = _BYTE_UNARY if self._dtype in _BYTES else _EXACT_UNARY
                x = self._unary(
                    self._pick(*(("ABS", "NEG") if self._dtype == "int32" else names)), x
                )
            elif kind == "reshape":
                x = self._noted(self.model.apply("RESHAPE", self._copy(x), shape), shape)
            else:
                other = (
                    earlier
                    if kind == "earlier"
                    else self._operand(shape if kind == "new" else (1,))
                )
                x = self._binary(*self._pick((x, other), (other, x)))
            results.append(x)
            if self._random.integers(12) == 0:
                self.more_outputs.append(self._pick(x, self._copy(x)))
        if self._dtype == "float32":
            return self._binary(x, self._unary("LOGISTIC", x), "MUL")
        return self._copy(x) if self._pick(True, False) or x in self.more_outputs else x

    def polynomial(self) -> Operand:
        """Horner's rule and a gate, as a GELU has them."""
        self._use("float32", wild=self._pick(True, False))
        x = self._given(self._shape())
        last = self._constant((1,))
        for _ in range(self._pick(1, 2, 7, 15)):
            last = self._binary(*self._pick((last, x), (x, last)), "MUL")
            term = self._pick(*[self._constant((1,))] * 5, x)
            last = self._maybe_output(self._binary(*self._pick((last, term), (term, last)), "ADD"))
        return self._binary(x, self._maybe_output(self._unary("LOGISTIC", last)), "MUL")

    def gelu(self) -> Operand:
        """A gate by an odd polynomial, of a difference that is also squared."""
        self._use("float32")
        shape = self._shape()
        x = self._binary(self._given(shape), self._operand(shape), "SUB")
        square = self._maybe_output(self._binary(x, x, "MUL"))
        if self._pick(True, False, False):
            return square
        if self._pick(True, False):
            square = self._unary("RELU1", self._binary(square, self._constant((1,)), "MUL"))
        last = self._constant((1,))
        for _ in range(self._pick(1, 2, 4)):
            last = self._binary(self._binary(last, square, "MUL"), self._constant((1,)), "ADD")
        return self._binary(x, self._unary("LOGISTIC", self._binary(x, last, "MUL")), "MUL")

    def rows_and_columns(self) -> Operand:
        """A value for each long row, with one row that all rows share."""
        self._use(*_NUMBERS, wild=True)
        rows, length = self._pick(2, 37), self._pick(128, 320, 1152)
        sides = [self._given((rows, 1)), self._given(self._pick((length,), (rows, length)))]
        left, right = self._pick(sides, sides[::-1])
        x = self._binary(left, right)
        return self._binary(x, self._given((length,))) if self._pick(True, False) else x

    def float_island(self) -> Operand:
        """Float functions between 8-bit tensors, which become one table."""
        self._use(*_BYTES)
        shape, output = self._shape(), self._type()
        x = self.model.apply("DEQUANTIZE", self._given(shape), output=_of("float32"))
        self._use("float32")
        y = self._binary(self._noted(x, shape), self._constant((1,)))
        y = self._binary(x, self._unary(self._pick(*_FUNCTIONS), y))
        return self.model.apply("QUANTIZE", y, output=output)

    def convolution_and_chain(self) -> Operand:
        self._use("float32", *_BYTES)
        shape: tuple[int, ...] = (
            self._pick(1, 2),
            self._pick(3, 20),
            self._pick(5, 33),
            self._channels,
        )
        x = self._convolve(self._given(shape), nchw=False)
        shape = self._shapes[x]
        if self._pick(True, False):
            x = self._noted(self._copy(x), (1, math.prod(shape)))
        if self._pick(True, False):
            # This operand is ready only after the convolution, which must then wait for it.
            x = self._binary(x, self._reverse(self._reverse(self._given(self._shapes[x]))))
        return self.long_chain(x)

    def moves(self) -> Operand:
        """Several moves in a row, so that some are views and some transposes meet."""
        self._use(*_REALS)
        x = self._given(self._shape())
        kinds = [self._transpose] * 3 + [self._slice, self._split, self._join, self._pad] * 2
        kinds += (
            self._reverse,
            self._tile,
            self._shuffle,
            self._gather,
            self._offset,
            self._flatten,
        )
        for _ in range(self._pick(1, 1, 2, 5)):
            if math.prod(self._shapes[x]) < 60_000:
                x = self._pick(*kinds)(self._maybe_output(x))
        return x

    def blocks(self) -> Operand:
        self._use(*_REALS)
        side, other, nchw = self._pick(1, 2, 3), self._pick(1, 2, 4), self._pick(True, False)
        name = self._pick(
            "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"
        )
        batches, height, width, channels = (
            self._pick(1, 2),
            self._pick(1, 5),
            *self._sizes(2, 2000),
        )
        rest: list[Input] = [side] if "DEPTH" in name else [[side, other]]
        if name == "DEPTH_TO_SPACE":
            channels *= side * side
        elif name == "BATCH_TO_SPACE_ND":
            batches *= side * other
        else:
            height, width = height * side, width * side * other
        if name == "SPACE_TO_BATCH_ND":
            top, left = self._index(2 * side), self._index(2 * other)
            rest.append([[top, 2 * side - top], [left, 3 * other - left]])
        x = self._given(_in_layout((batches, height, width, channels), nchw))
        return self.model.apply(name, x, *rest, nchw)

    def resizes(self) -> Operand:
        self._use(*_REALS)
        height, width = self._pick(1, 4, 9), self._pick(1, 5, 16, 40)
        nchw = self._pick(True, False)
        x = self._given(_in_layout((self._pick(1, 2), height, width, self._channels), nchw))
        size = [self._pick(side * 2, side * 3, side * 4 - 3, 7, 1) for side in (width, height)]
        corners = self._pick((True, False), (False, True), (False, False))
        name = self._pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        return self.model.apply(name, x, *size, nchw, *corners)

    def reduction(self) -> Operand:
        name = self._pick("MEAN", "MEAN", "SUM", "PROD", "MAX", "MIN", "ANY", "ALL")
        self._use(*(_FLOATS if name in ("SUM", "PROD") else _REALS), wild=name in ("MAX", "MIN"))
        shape = self._shape()
        x = self._given(shape, _of("bool") if name in ("ANY", "ALL") else None)
        axes = [self._index(len(shape)) for _ in range(self._pick(1, 2, 4))]
        # Most lines of random booleans, or of random factors, would have the same result.
        rare = self._random.random(shape) < 1 / math.prod(shape[axis] for axis in set(axes))
        if name in ("ANY", "ALL"):
            self.inputs[0] = rare ^ (name == "ALL")
        if name == "PROD":
            self.inputs[0] = np.where(rare, self.inputs[0], 1).astype(self._dtype)
        if name == "MEAN":
            return self.model.apply(name, x, axes, self._pick(0, 1), output=self._type())
        return self.model.apply(f"REDUCE_{name}", x, axes, self._pick(True, False))

    def search(self) -> Operand:
        self._use(*_NUMBERS, wild=self._pick(True, False))
        shape = self._shape()
        x, name = self._given(shape), self._pick("ARGMAX", "ARGMIN", "TOPK_V2")
        if name != "TOPK_V2":
            return self.model.apply(name, x, self._index(len(shape)), output=_of("int32"))
        k = min(self._pick(1, 3, 16, 17, 100), shape[-1])
        values, indexes = self.model.add(name, [x, k], [x.type.reshaped(()), _of("int32")])
        self.more_outputs.append(indexes)
        return values

    def normalization(self) -> Operand:
        name = self._pick(*["SOFTMAX", "L2_NORMALIZATION"] * 2, "LOG_SOFTMAX", "INSTANCE", "LOCAL")
        is_float = name not in ("SOFTMAX", "L2_NORMALIZATION")
        self._use(
            *(_FLOATS if is_float else _REALS), wild=name != "LOCAL" and self._pick(True, False)
        )
        shape = self._sizes(4, 20_000) if name == "INSTANCE" else self._shape()
        x, axis, real = self._given(shape), self._index(len(shape)), np.dtype(self._dtype).type
        if self._dtype in _BYTES:
            real = np.float32
        if name == "INSTANCE":
            rest = [real(1.5), real(-0.25), real(0.001), self._pick(True, False)]
            return self.model.apply("INSTANCE_NORMALIZATION", x, *rest)
        if name == "LOCAL":
            rest = [self._pick(0, 2, 5), real(1), real(0.3), real(self._pick(0.5, 0.75, 0.9))]
            return self.model.apply("LOCAL_RESPONSE_NORMALIZATION", x, *rest, axis)
        if name == "L2_NORMALIZATION":
            return self.model.apply(name, x, axis, output=self._fixed_type(2**-7, 128))
        beta = real(self._pick(1.0, 0.3, 8.0))
        if self._dtype == "float32" and self._pick(True, False):
            # Between two other operations, the softmax can work in place.
            x = self.model.apply(name, self._unary("NEG", x), beta, axis)
            return self.model.apply("NEG", x)
        return self.model.apply(name, x, beta, axis, output=self._fixed_type(2**-8, 0))

    def channels_first(self) -> Operand:
        """An NCHW network, between whose layers the transposes should cancel."""
        self._use(*_REALS)
        x = self._given((self._pick(1, 2), self._channels, self._pick(1, 6), self._pick(4, 11)))
        x = self._convolve(x, nchw=True)
        for _ in range(self._pick(1, 3)):
            batches, channels, height, width = shape = self._shapes[x]
            kind = self._pick("pool", "resize", "mean", "other", "other", "other")
            if kind == "pool":
                y = self.model.apply("MAX_POOL_2D", x, Padding.SAME, 1, 1, 3, 2, 0, True)
                x = self._binary(x, self._noted(y, shape), "MAXIMUM")
            elif kind == "resize":
                y = self.model.apply("RESIZE_BILINEAR", x, width * 2, height, True)
                x = self._noted(y, (batches, channels, height, width * 2))
            elif kind == "mean" and self._dtype in _BYTES:
                y = self.model.apply("MEAN", x, [2, 3], 1)
                x = self._binary(x, self._noted(y, (batches, channels, 1, 1)))
            else:
                x = self._pick(self._offset, self._pad, self._join, self._transpose)(x)
            x = self._maybe_output(x)
        return self.model.apply("MAX_POOL_2D", x, Padding.SAME, 2, 1, 2, 2, 0, True)

    def open_shapes(self) -> Operand:
        """Only the execution gives the input's dimensions."""
        output = self._pick(self.moves, self.channels_first, self.convolution_and_chain)()
        first = self.model.inputs[0]
        first.type = first.type.reshaped([0] * len(first.type.shape))
        return output

    def given_late(self) -> Operand:
        """Only the execution gives some of the weights and parameters."""
        output = self._pick(
            self.moves, self.reduction, self.depthwise, self.channels_first, self.lstm
        )()
        for operand in self.model.operands:
            if isinstance(operand.value, np.ndarray) and self._pick(True, False):
                self.inputs.append(operand.value.reshape(operand.type.shape))
                self.model.inputs.append(operand)
                operand.value = None
        return output

    def _transpose(self, x: Operand) -> Operand:
        order = self._random.permutation(len(self._shapes[x]))
        return self._noted(self.model.apply("TRANSPOSE", x, order), np.take(self._shapes[x], order))

    def _slice(self, x: Operand) -> Operand:
        ranges = []
        for size in self._shapes[x]:
            start = self._index(size)
            steps = (range(start, size), range(start, start + 1), range(start, size, 2))
            ranges.append(
                self._pick(*[range(size)] * 4, *steps, range(start, -1, -self._pick(1, 3)))
            )
        begin, steps_taken = [each.start for each in ranges], [each.step for each in ranges]
        sizes = list(map(len, ranges))
        if set(steps_taken) == {1}:
            return self._noted(self.model.apply("SLICE", x, begin, sizes), sizes)
        to_the_end = sum(1 << axis for axis, step in enumerate(steps_taken) if step != 1)
        end = [each.stop for each in ranges]
        y = self.model.apply("STRIDED_SLICE", x, begin, end, steps_taken, 0, to_the_end, 0)
        return self._noted(y, sizes)

    def _split(self, x: Operand) -> Operand:
        shape = list(self._shapes[x])
        axis = self._index(len(shape))
        count = next(each for each in (self._pick(4, 3), 2, 1) if shape[axis] % each == 0)
        shape[axis] //= count
        *others, last = self.model.add("SPLIT", [x, axis, count], [x.type.reshaped(())] * count)
        self.more_outputs += [self._pick(each, self._copy(each)) for each in others]
        return self._noted(last, shape)

    def _join(self, x: Operand) -> Operand:
        shape = list(self._shapes[x])
        axis, parts = self._index(len(shape)), [x, self._offset(x), self._pick(x, self._offset(x))]
        if len(shape) < 4 and self._dtype in _FLOATS and self._pick(True, False):
            shape.insert(axis, len(parts))
            return self._noted(self.model.apply("PACK", axis, *parts), shape)
        shape[axis] *= len(parts)
        return self._noted(self.model.apply("CONCATENATION", *parts, axis), shape)

    def _pad(self, x: Operand) -> Operand:
        shape, name = self._shapes[x], self._pick("PAD", "PAD", "PAD_V2", "MIRROR_PAD")
        margins = self._random.choice([0, 0, 1, 3], (len(shape), 2))
        rest: list[Input] = []
        if name == "MIRROR_PAD":
            repeats_edge = self._pick(0, 1)
            margins = np.minimum(margins, np.reshape(shape, (-1, 1)) - 1 + repeats_edge)
            rest = [repeats_edge]
        elif name == "PAD_V2":
            rest = [7 if self._dtype in _BYTES else np.dtype(self._dtype).type(0.75)]
        return self._noted(self.model.apply(name, x, margins, *rest), shape + margins.sum(1))

    def _reverse(self, x: Operand) -> Operand:
        shape = self._shapes[x]
        return self._noted(self.model.apply("REVERSE", x, [self._index(len(shape))]), shape)

    def _tile(self, x: Operand) -> Operand:
        shape = self._shapes[x]
        counts = [self._pick(1, 1, 2, 3, 19 if size == 1 else 1) for size in shape]
        return self._noted(self.model.apply("TILE", x, counts), np.multiply(shape, counts))

    def _shuffle(self, x: Operand) -> Operand:
        shape = self._shapes[x]
        axis = self._index(len(shape))
        groups = math.gcd(shape[axis], self._pick(2, 3, 8))
        return self._noted(self.model.apply("CHANNEL_SHUFFLE", x, groups, axis), shape)

    def _gather(self, x: Operand) -> Operand:
        shape = list(self._shapes[x])
        axis = self._index(len(shape))
        indexes = self._random.integers(0, shape[axis], min(self._pick(1, 5, 40), 3 * shape[axis]))
        shape[axis] = len(indexes)
        return self._noted(self.model.apply("GATHER", x, axis, indexes), shape)

    def _flatten(self, x: Operand) -> Operand:
        return self._noted(self._copy(x), (1, math.prod(self._shapes[x])))

    def _offset(self, x: Operand) -> Operand:
        return self._binary(x, self._constant(self._broadcast(self._shapes[x])), "ADD")

    def _copy(self, x: Operand) -> Operand:
        return self.model.apply("RESHAPE", x, [1, -1])

    def _maybe_output(self, x: Operand) -> Operand:
        is_new = x not in (*self.model.inputs, *self.more_outputs)
        if is_new and self._random.integers(8) == 0:
            self.more_outputs.append(x)
        return x

    def _convolve(self, x: Operand, *, nchw: bool) -> Operand:
        shape, channels = list(self._shapes[x]), self._channels
        # Winograd's method for 3 by 3 windows rounds, and a chain could magnify that.
        is_depthwise, side = self._pick(True, False), self._pick(1, 2)
        outputs = channels if is_depthwise else self._pick(3, 8, 20)
        sizes = (1, side, side, outputs) if is_depthwise else (outputs, side, side, channels)
        weights, bias_type = self._constant(sizes), None
        if self._dtype in _BYTES:
            bias_type = replace(_of("int32"), scale=x.type.scale * weights.type.scale)
        bias = self.model.constant(
            np.arange(outputs, dtype="int32" if bias_type else self._dtype), bias_type
        )
        rest = [Padding.SAME, 1, 1, *[1] * is_depthwise, self._activation(), nchw]
        output = self._type(bias.type.scale * 100 * math.sqrt(math.prod(sizes) / outputs))
        name = "DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D"
        shape[1 if nchw else 3] = outputs
        return self._noted(self.model.apply(name, x, weights, bias, *rest, output=output), shape)

    def _unary(self, name: str, x: Operand) -> Operand:
        fixed = {"LOGISTIC": self._fixed_type(2**-8, 0), "TANH": self._fixed_type(2**-7, 128)}
        output = fixed.get(name, self._pick(self._type(), x.type.reshaped(())))
        rest = [np.dtype(self._dtype).type(0.7)] if name == "ELU" else []
        return self._noted(self.model.apply(name, x, *rest, output=output), self._shapes[x])

    def _binary(self, left: Operand, right: Operand, name: str = "") -> Operand:
        names = ["ADD", "ADD", "SUB", "MUL", "MUL", "MAXIMUM", "MINIMUM"]
        names += ["DIV"] * (self._dtype not in _BYTES) + ["PRELU"] * (self._dtype != "int32")
        activation = 0 if name or self._dtype == "int32" else self._activation()
        name, output = name or self._pick(*names), self._pick(self._type(), left.type.reshaped(()))
        if name == "MUL" and output.scale:
            scale = left.type.scale * right.type.scale * self._pick(1.1, 32.0, 77.7)
            output = self._type(max(scale, 0.01))
        rest = [activation] if name in ("ADD", "SUB", "MUL", "DIV") else []
        shape = np.broadcast_shapes(self._shapes[left], self._shapes[right])
        return self._noted(self.model.apply(name, left, right, *rest, output=output), shape)

    def _use(self, *dtypes: str, wild: bool = False) -> None:
        self._dtype, self._is_wild = self._pick(*dtypes), wild

    def _index(self, count: int) -> int:
        return int(self._random.integers(count))

    def _sizes(self, rank: int, most: int) -> tuple[int, ...]:
        sizes: list[int] = []
        for _ in range(rank):
            sizes.append(self._pick(*(each for each in _SIZES if each * math.prod(sizes) <= most)))
        return tuple(map(int, self._random.permutation(sizes)))

    def _shape(self) -> tuple[int, ...]:
        return self._sizes(self._pick(1, 2, 2, 3, 3, 4), self._pick(300, 5000, 20_000))

    def _broadcast(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        sizes = tuple(self._pick(size, size, 1) for size in shape)
        return self._pick(shape, sizes, sizes[self._index(len(shape)) :])

    def _noted(self, x: Operand, shape: Array | list[int] | tuple[int, ...]) -> Operand:
        self._shapes[x] = tuple(map(int, shape))
        return x

    def _given(self, shape: tuple[int, ...], type: TensorType | None = None) -> Operand:
        type = (type or self._type()).reshaped(shape)
        self.inputs.append(self._values(type))
        return self._noted(self.model.input(type), shape)

    def _constant(self, shape: tuple[int, ...]) -> Operand:
        type = self._type().reshaped(shape)
        return self._noted(self.model.constant(self._values(type), type), shape)

    def _operand(self, shape: tuple[int, ...], *, may_be_constant: bool = True) -> Operand:
        sizes = self._broadcast(shape)
        if may_be_constant and self._pick(True, False):
            return self._constant(sizes)
        # Equal quantizations take other paths than different ones.
        first = self.model.inputs[0].type if self.model.inputs else None
        return self._given(sizes, self._pick(first, None))

    def _type(self, scale: float | None = None) -> TensorType:
        return super()._type(scale) if self._dtype in _BYTES else _of(self._dtype)

    def _fixed_type(self, scale: float, uint8_zero_point: int) -> TensorType:
        if self._dtype not in _BYTES:
            return _of(self._dtype)
        return TensorType.of(
            self._dtype, (), scale, uint8_zero_point + int(np.iinfo(self._dtype).min)
        )

    def _values(self, type: TensorType) -> Array:
        random, shape, dtype = self._random, type.shape, type.dtype
        if dtype.kind == "b":
            return random.random(shape) < 0.5
        if dtype.itemsize == 1:
            return super()._values(type)
        is_special = random.random(shape) < self._pick(0.0, 0.002, 0.3) * self._is_wild
        if dtype.kind == "i":
            extremes = random.choice([-(2**31), 2**31 - 1, 2**24 + 1, -1, 0], shape)
            return np.where(is_special, extremes, random.integers(-300, 300, shape)).astype(dtype)
        usual = random.integers(-16, 17, shape) / 16
        if self._is_wild:
            usual = random.normal(0, self._pick(0.01, 3, 3, 40), shape)
        with np.errstate(over="ignore"):
            return np.where(is_special, random.choice(_SPECIALS, shape), usual).astype(dtype)


def _of(dtype: str) -> TensorType:
    return TensorType.of(dtype)


def _in_layout(nhwc: tuple[int, ...], nchw: bool) -> tuple[int, ...]:
    return (nhwc[0], nhwc[3], nhwc[1], nhwc[2]) if nchw else nhwc


# A kind that is listed more than once is that much more frequent.
_KINDS = (
    *[_Graph.unary, _Graph.binary, _Graph.long_chain, _Graph.reduction, _Graph.normalization] * 2,
    *[_Graph.moves] * 4,
    _Graph.every_pair,
    _Graph.logic,
    _Graph.cast,
    _Graph.dequantize,
    _Graph.polynomial,
    _Graph.gelu,
    _Graph.rows_and_columns,
    _Graph.float_island,
    _Graph.convolution_and_chain,
    _Graph.blocks,
    _Graph.resizes,
    _Graph.search,
    _Graph.channels_first,
    _Graph.open_shapes,
    _Graph.given_late,
)


def element_case(seed: int) -> Case:
    """Return the graph that a seed gives, with its inputs and nnsl-ref's outputs."""
    graph, kind = _Graph(seed), _KINDS[seed % len(_KINDS)]
    graph.model.outputs = list(dict.fromkeys([kind(graph), *graph.more_outputs]))
    expected = graph.model.compile("nnsl-ref")(*graph.inputs)
    return Case(
        f"{kind.__name__}_{seed}", graph.model, graph.inputs, expected, quantized_tolerance=0
    )


if __name__ == "__main__":
    first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    cases = [element_case(seed) for seed in range(first, first + int(sys.argv[1]))]
    Path(sys.argv[2]).write_bytes(encode_cases(cases))
