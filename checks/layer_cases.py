"""Random layers of each kind that nnsl-cpu has a tuned kernel for, with nnsl-ref's results.

`python -m checks.layer_cases COUNT FILE` writes them for the conformance binary. 8-bit results must
match exactly. Float values are multiples of 1/16, so that sums are exact in any order.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from nnsl import Model, Operand, OperandType, Padding, TensorType
from nnsl.core.model import Array, Input
from nnsl.importers.vectors import Case, encode_cases

T = TypeVar("T")

_CHANNELS = (1, 2, 3, 4, 7, 8, 12, 16, 17, 24, 32, 40, 65, 100)
_TANH = 4


class Layer:
    """A model that is built from a seed. Each public method adds a layer and returns its output."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._dtype = self._pick("float32", "uint8", "int8")
        self.model = Model()
        self.inputs: list[Array] = []
        self.more_outputs: list[Operand] = []
        self._channels = self._pick(*_CHANNELS)

    def convolution(self, x: Operand | None = None) -> Operand:
        x, window = x or self._image(), self._pick((1, 1), (1, 1), (3, 3), (2, 5), (3, 1))
        shape = (self._pick(*_CHANNELS), *window, self._channels)
        *tensors, output = self._with_weights(x, shape, axis=0)
        return self.model.apply(
            "CONV_2D",
            *tensors,
            *self._padding_and_strides(),
            *self._activation_and_dilation(),
            output=output,
        )

    def depthwise(self, x: Operand | None = None) -> Operand:
        x, multiplier = x or self._image(), self._pick(1, 1, 1, 2, 3)
        shape = (
            1,
            *self._pick((3, 3), (3, 3), (5, 5), (1, 4), (2, 2)),
            self._channels * multiplier,
        )
        *tensors, output = self._with_weights(x, shape, axis=3)
        inputs = [
            *tensors,
            *self._padding_and_strides(),
            multiplier,
            *self._activation_and_dilation(),
        ]
        return self.model.apply("DEPTHWISE_CONV_2D", *inputs, output=output)

    def fully_connected(self) -> Operand:
        x = self._input(self._pick(1, 2, 9, 50), self._pick(*_CHANNELS, 640))
        *tensors, output = self._with_weights(
            x, (self._pick(*_CHANNELS, 301), x.type.shape[1]), axis=None
        )
        return self.model.apply("FULLY_CONNECTED", *tensors, self._activation(), output=output)

    def pool(self) -> Operand:
        size = self._pick((2, 2), (3, 3), (7, 4))
        inputs: list[Input] = [
            self._image(),
            Padding.SAME,
            *self._strides(),
            *size,
            self._activation(),
        ]
        return self.model.apply(self._pick("AVERAGE_POOL_2D", "MAX_POOL_2D"), *inputs)

    def add(self) -> Operand:
        x = self._image()
        return self.model.apply(
            "ADD", x, self._input(*x.type.shape), self._activation(), output=self._type()
        )

    def activation(self) -> Operand:
        return self.model.apply(
            self._pick("RELU", "RELU1", "RELU6", "HARD_SWISH"), self._image(), output=self._type()
        )

    def resize(self) -> Operand:
        size, corners = (
            self._pick((5, 3), (33, 40)),
            self._pick((True, False), (False, True), (False, False)),
        )
        return self.model.apply("RESIZE_BILINEAR", self._image(), *size, False, *corners)

    def pad(self) -> Operand:
        return self.model.apply("PAD", self._image(), self._random.integers(0, 2, (4, 2)))

    def mean(self) -> Operand:
        return self.model.apply(
            "MEAN", self._image(), [1, 2], self._pick(0, 1), output=self._type()
        )

    def softmax(self) -> Operand:
        x = self._input(self._pick(1, 3, 70), self._pick(*_CHANNELS, 1001))
        output = x.type.reshaped(())
        if output.scale:
            output = replace(output, scale=2**-8, zero_point=int(np.iinfo(self._dtype).min))
        return self.model.apply("SOFTMAX", x, self._pick(1.0, 0.3, 40.0), output=output)

    def conversion(self) -> Operand:
        x = self._image()
        if x.type.scale:
            x = self.model.apply("DEQUANTIZE", x, output=TensorType.of("float32"))
            if self._pick(False, False, True):
                return x
        self._dtype = self._pick("uint8", "int8")
        return self.model.apply("QUANTIZE", x, output=self._type())

    def concatenation(self) -> Operand:
        """Its inputs are computed in the model, so that nnsl-cpu can place some in its output."""
        shape, axis = (self._pick(1, 1, 2), 3, self._pick(*_CHANNELS)), self._pick(0, 1, 2)
        output, parts = self._type(), []
        for _ in range(self._pick(1, 2, 3)):
            x = self._input(*shape)
            x = self.model.apply("ADD", x, x, 0, output=self._pick(output, output, self._type()))
            reshapes: list[tuple[int, ...]] = self._pick([(-1,), shape], [shape], [])
            for each in reshapes:
                x = self.model.apply("RESHAPE", x, each)
            parts += [x] * self._pick(1, 1, 1, 2)
        joint = self.model.apply("CONCATENATION", *parts, axis, output=output)
        self._maybe_add_reader(parts[0])
        return self.model.apply("RELU6", joint)

    def chain(self) -> Operand:
        """Convolutions into which a PAD and an activation fuse, unless those have other readers."""
        x = self._image()
        # Sums of floats stay exact through only one convolution.
        for _ in range(1 if self._dtype == "float32" else 3):
            if self._pick(True, False):
                margins = self._random.integers(0, 3, (4, 2)) * [[0], [1], [1], [0]]
                x = self._maybe_add_reader(self.model.apply("PAD", x, margins))
            x = self._maybe_add_reader(self._pick(self.convolution, self.depthwise)(x))
            if self._pick(True, False):
                x = self._maybe_add_reader(self.model.apply("ADD", x, x, 0, output=self._type()))
            x = self.model.apply(self._pick("RELU", "RELU1", "RELU6"), x)
        return x

    def lstm(self) -> Operand:
        self._dtype = "float32"
        steps, batches, size = self._pick(1, 3, 50), self._pick(1, 3), self._pick(*_CHANNELS)
        units, is_time_major = self._pick(*_CHANNELS), self._pick(True, False)
        width, has_input_gate = self._pick(units, units, 5), self._pick(True, True, False)

        def weights(*shape: int) -> Operand:
            return self.model.constant(self._values(self._type().reshaped(shape)) / 16)

        def gates(*shape: int) -> list[Input]:
            return [weights(*shape) if has_input_gate or gate > 0 else None for gate in range(4)]

        inputs: list[Input] = [
            self._input(*((steps, batches) if is_time_major else (batches, steps)), size),
            *gates(units, size),
            *gates(units, width),
            *[None] * 3,  # no peephole weights
            *gates(units),
            *([weights(width, units), weights(width)] if width != units else [None, None]),
            *(self._input(batches, each) for each in (width, units)),
            *(_TANH, self._pick(0.0, 0.25), self._pick(0.0, 0.05), is_time_major),
            *[None] * 4,  # no layer normalization
        ]
        return self.model.apply("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs)

    def _maybe_add_reader(self, x: Operand) -> Operand:
        """One time in six, give `x` a second reader, which rules out fusing it away."""
        if self._random.integers(6) == 0:
            self.more_outputs.append(self.model.apply("RELU", x) if self._pick(True, False) else x)
        return x

    def _pick(self, *choices: T) -> T:
        return choices[self._random.integers(len(choices))]

    def _activation(self) -> int:
        return self._pick(0, 0, 1, 2, 3)

    def _strides(self) -> tuple[int, int]:
        return self._pick((1, 1), (1, 1), (2, 2), (3, 2))

    def _padding_and_strides(self) -> list[Input]:
        """The padding is SAME, or explicit and wide enough for every window in this file."""
        padding: list[Input] = self._pick([Padding.SAME], [Padding.SAME], [3, 5, 8, 0])
        return [*padding, *self._strides()]

    def _activation_and_dilation(self) -> list[Input]:
        return [self._activation(), False, *self._pick((1, 1), (1, 1), (1, 1), (2, 2), (1, 2))]

    def _type(self, scale: float | None = None) -> TensorType:
        if self._dtype == "float32":
            return TensorType.of("float32")
        # A scale that is a power of two gives exact ties, on which rounding modes differ.
        scale = scale or self._pick(2**-4, self._random.uniform(0.01, 0.2))
        lowest = int(np.iinfo(self._dtype).min)
        zero_point = lowest + self._pick(0, 128, 255, int(self._random.integers(256)))
        return TensorType.of(self._dtype, (), scale, zero_point)

    def _values(self, type: TensorType) -> Array:
        if type.dtype == np.float32:
            return (self._random.integers(-16, 17, type.shape) / 16).astype(np.float32)
        return self._random.integers(0, 256, type.shape).astype(type.dtype)

    def _input(self, *shape: int) -> Operand:
        type = self._type().reshaped(shape)
        self.inputs.append(self._values(type))
        return self.model.input(type)

    def _image(self) -> Operand:
        return self._input(
            self._pick(1, 1, 2),
            self._pick(1, 4, 9, 23),
            self._pick(1, 5, 8, 26),
            self._channels,
        )

    def _with_weights(
        self, x: Operand, shape: tuple[int, ...], axis: int | None
    ) -> tuple[Operand, Operand, Operand, TensorType]:
        """Return `x`, weights, a bias and the output's type. `axis` allows per-channel scales."""
        weights, channels = self._type().reshaped(shape), shape[axis or 0]
        self._channels = channels
        if self._dtype == "float32":
            bias = self.model.constant(self._values(weights.reshaped([channels])))
            return x, self.model.constant(self._values(weights)), bias, self._type()
        product = x.type.scale * weights.scale
        spread = 100 * math.sqrt(math.prod(shape) / channels)
        output = self._type(product * self._pick(spread, spread, 256.0, 2.0, 0.3))
        biases = self._random.integers(-3000, 3000, channels)
        if axis is not None and self._pick(True, False):
            # Converters give a channel that is never active a tiny scale and a huge bias.
            factors = self._random.choice([1, 0.5, 0.77, 1.9, 3e-7], channels)
            biases = np.where(factors < 1e-6, biases * 600_000, biases)
            scales = tuple(factors * weights.scale)
            weights = TensorType(
                OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, shape, 0, 0, scales, axis
            )
            product = 0
        bias = self.model.constant(biases, replace(TensorType.of("int32"), scale=product))
        return x, self.model.constant(self._values(weights), weights), bias, output


# A kind that is listed more than once is that much more frequent.
_KINDS = (
    *[Layer.convolution, Layer.depthwise] * 3,
    Layer.fully_connected,
    Layer.pool,
    Layer.add,
    Layer.activation,
    Layer.resize,
    Layer.pad,
    Layer.mean,
    Layer.softmax,
    Layer.conversion,
    Layer.concatenation,
    Layer.lstm,
    *[Layer.chain] * 2,
)


def layer_case(seed: int) -> Case:
    """Return the layer that a seed gives, with its inputs and nnsl-ref's outputs."""
    layer, kind = Layer(seed), _KINDS[seed % len(_KINDS)]
    layer.model.outputs = [kind(layer), *layer.more_outputs]
    expected = layer.model.compile("nnsl-ref")(*layer.inputs)
    return Case(
        f"{kind.__name__}_{seed}", layer.model, layer.inputs, expected, quantized_tolerance=0
    )


if __name__ == "__main__":
    cases = [layer_case(seed) for seed in range(int(sys.argv[1]))]
    Path(sys.argv[2]).write_bytes(encode_cases(cases))
