"""Random layers for nnsl-cpu's matrix engine, with nnsl-ref's results.

`python -m checks.matrix_cases COUNT FILE [FIRST_SEED]` writes them for the conformance binary.
8-bit results must match exactly, and floats within the tolerance of AOSP's tests.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from checks.layer_cases import Layer
from nnsl import Operand, OperandType, Padding, TensorType
from nnsl.core.model import Input
from nnsl.importers.vectors import Case, encode_cases

_ACTIVATIONS = _NONE, _RELU, _RELU6, _TANH, _SIGMOID = 0, 1, 3, 4, 6


class _MatrixLayer(Layer):
    """Each public method adds a layer and returns its output."""

    def large_3x3(self) -> Operand:
        """Most of these are large enough for Winograd's method."""
        x = self._sized_image((7, 14, 21), (9, 16, 30), (16, 17, 32, 35, 64))
        shape = (self._pick(3, 16, 24, 41, 70), 3, 3, self._channels)
        padding: list[Input] = self._pick([Padding.SAME], [Padding.VALID], [2, 0, 0, 3])
        *tensors, output = self._layer(x, shape, 0)
        rest = [*padding, 1, 1, self._activation()]
        return self.model.apply("CONV_2D", *tensors, *rest, output=output)

    def extreme_3x3(self) -> Operand:
        """The largest inputs and weights, with sums on both sides of what Winograd's can hold."""
        self._dtype, channels = "uint8", self._pick(32, 56, 58, 120)
        type = TensorType.of("uint8", (1, 12, 12, channels), 1.0, self._pick(0, 255))
        self.inputs.append(np.full(type.shape, 255 - type.zero_point, np.uint8))
        x = self.model.input(type)
        zero = self._pick(0, 255)
        weights = self.model.constant(
            np.full((16, 3, 3, channels), 255 - zero), replace(type.reshaped(()), zero_point=zero)
        )
        bias = self.model.constant(np.zeros(16), replace(TensorType.of("int32"), scale=1.0))
        output = TensorType.of("uint8", (), 5000.0 * channels, 128)
        return self.model.apply("CONV_2D", x, weights, bias, Padding.SAME, 1, 1, 0, output=output)

    def grouped(self) -> Operand:
        groups, inputs, outputs = self._pick(2, 3, 8, 20), self._pick(1, 3, 8), self._pick(1, 2, 17)
        x = self._sized_image((1, 5, 12), (1, 6, 13), (groups * inputs,))
        shape = (groups * outputs, *self._pick((1, 1), (3, 3), (2, 3)), inputs)
        *tensors, output = self._layer(x, shape, 0)
        rest = [*self._padding_and_strides(), groups, self._activation(), False]
        return self.model.apply("GROUPED_CONV_2D", *tensors, *rest, output=output)

    def transposed(self) -> Operand:
        x = self._sized_image((2, 5, 11), (2, 7, 20), (1, 3, 8, 21))
        size, strides = (
            self._pick((2, 2), (3, 3), (4, 4), (1, 5)),
            self._pick((2, 2), (1, 1), (4, 3)),
        )
        shape = (self._pick(1, 3, 9, 16, 35), *size, self._channels)
        *tensors, output = self._layer(x, shape, 0)
        padding = [int(self._random.integers((size[axis] + 1) // 2)) for axis in (1, 1, 0, 0)]
        rest = [*padding, *strides, self._activation(), False]
        return self.model.apply("TRANSPOSE_CONV_2D", *tensors, *rest, output=output)

    def wide_depthwise(self) -> Operand:
        """These are cut into strips and slices, or are one line or one column."""
        height, width, channels = self._pick(
            (20, 70, 40), (5, 30, 150), (6, 7, 400), (1, 300, 24), (200, 1, 33), (18, 90, 3)
        )
        x, multiplier = self._sized_image((height,), (width,), (channels,)), self._pick(1, 1, 1, 4)
        size = self._pick((3, 3), (3, 3), (5, 5), (7, 2))
        shape = (1, min(size[0], height), min(size[1], width), channels * multiplier)
        *tensors, output = self._layer(x, shape, 3)
        rest = [*self._padding_and_strides(), multiplier, *self._activation_and_dilation()]
        return self.model.apply("DEPTHWISE_CONV_2D", *tensors, *rest, output=output)

    def inverted_residual(self) -> Operand:
        """A convolution whose output is so large that the next, depthwise one runs it in bands."""
        height, width, channels = self._pick((90, 33, 48), (150, 70, 52), (47, 60, 200))
        channels //= 1 + (self._dtype == "float32" and channels == 200)
        x, side = self._sized_image((height,), (width,), (3,)), self._pick(1, 1, 2)
        *tensors, output = self._with_weights(x, (channels, side, side, 3), 0)
        x = self.model.apply("CONV_2D", *tensors, Padding.SAME, 1, 1, _RELU6, output=output)
        if self._pick(True, False):
            x = self.model.apply("HARD_SWISH", x, output=output)
        size = self._pick((3, 3), (3, 1), (1, 2))
        *tensors, output = self._with_weights(x, (1, *size, channels), 3)
        strides = self._pick((4, 1), (2, 2), (5, 3))
        rest = [Padding.SAME, *strides, 1, self._activation()]
        return self.model.apply("DEPTHWISE_CONV_2D", *tensors, *rest, output=output)

    def long_row(self) -> Operand:
        """Layers of one row, whose weights are not packed, or are computed just before that."""
        x = self._input(1, 520)
        for units in (520, self._pick(520, 75)):
            x, weights, bias, output = self._layer(x, (units, 520), None)
            if self._dtype == "float32" and self._pick(True, False):
                halves = self._values(self._type().reshaped((units, 520))).astype(np.float16) / 16
                weights = self.model.apply("CAST", self.model.constant(halves), output=output)
            x = self.model.apply("FULLY_CONNECTED", x, weights, bias, _RELU6, output=output)
        return x

    def dense(self) -> Operand:
        x = self._input(self._pick(1, 2, 3, 5, 13, 230), self._pick(1, 7, 16, 45, 130))
        *tensors, output = self._layer(x, (self._pick(1, 5, 24, 33, 100), x.type.shape[1]), None)
        return self.model.apply("FULLY_CONNECTED", *tensors, self._activation(), output=output)

    def shared_weights(self) -> Operand:
        """Layers that share their weights, with equal or different biases and zero points."""
        x, shape = self._input(3, 40), (24, 40)
        _, weights, bias, output = self._with_weights(x, shape, None)
        other_bias = self.model.constant(np.arange(24), bias.type)
        other_type = replace(x.type, zero_point=self._type().zero_point)
        self.inputs.append(self._values(other_type))
        first, *self.more_outputs = (
            self.model.apply("FULLY_CONNECTED", data, weights, each, 0, output=output)
            for data in (x, self.model.input(other_type))
            for each in (bias, bias, other_bias)
        )
        return first

    def matmul(self, sizes: tuple[int, ...] = (1, 2, 5, 8, 19, 40, 67)) -> Operand:
        self._dtype = self._pick("float32", "int8")
        rows, depth, columns = (self._pick(*sizes) for _ in range(3))
        batches = self._pick(((), ()), ((3,), (3,)), ((2, 3), (1, 1)), ((1, 3), (2, 1)))
        transposes = self._pick(False, False, True), self._pick(False, True)
        left = self._input(*batches[0], *((depth, rows) if transposes[0] else (rows, depth)))
        shape = (*batches[1], *((columns, depth) if transposes[1] else (depth, columns)))
        right = self._given_or_constant(self._type().reshaped(shape))
        output = self._type(left.type.scale * right.type.scale * 100 * math.sqrt(depth))
        return self.model.apply("BATCH_MATMUL", left, right, *transposes, output=output)

    def small_matrices(self) -> Operand:
        return self.matmul((1, 3, 4, 6, 9))

    def any_pool(self) -> Operand:
        x = self._sized_image((3, 12, 140), (4, 13, 130), (1, 3, 9))
        if x.type.shape[1] < 100:
            x = self._sized_image((3, 12), (4, 13), (2, 8, 15, 16, 40, 70))
        size = self._pick((2, 2), (3, 3), (5, 5), x.type.shape[2:0:-1])
        is_global = size == x.type.shape[2:0:-1]
        if self._dtype == "float32" and self._pick(True, False):
            x = self.model.apply("CAST", x, output=TensorType.of("float16"))
        padding = Padding.VALID if is_global else Padding.SAME
        names = ["AVERAGE_POOL_2D", "MAX_POOL_2D", *["L2_POOL_2D"] * (self._dtype == "float32")]
        return self.model.apply(
            self._pick(*names), x, padding, *self._strides(), *size, self._activation()
        )

    def bidirectional_lstm(self) -> Operand:
        self._dtype = "float32"
        x, auxiliary, batches, is_time_major = self._sequences()
        has_auxiliary_weights = auxiliary is not None and self._pick(True, False)
        has_norms = self._pick(True, False)
        cells: list[Input] = []
        states: list[Input] = []
        auxiliaries: list[Input] = []
        norms: list[Input] = []
        for _ in range(2):
            units, has_input_gate = self._pick(3, 8, 21), self._pick(True, True, False)
            width = self._pick(units, 5)

            def gates(*shape: int, first: bool = has_input_gate) -> list[Input]:
                return [self._small(*shape) if first or gate else None for gate in range(4)]

            cells += [*gates(units, x.type.shape[2]), *gates(units, width)]
            peepholes: list[Input] = gates(units)[:3] if self._pick(True, False) else [None] * 3
            cells += [*peepholes, *gates(units)]
            cells += [self._small(width, units), self._small(width)] if width == 5 else [None] * 2
            states += [self._input(batches, width), self._input(batches, units)]
            auxiliaries += gates(units, x.type.shape[2]) if has_auxiliary_weights else [None] * 4
            norms += gates(units) if has_norms else [None] * 4
        merges = self._pick(True, False)
        options = [self._pick(*_ACTIVATIONS), self._pick(0.0, 0.25), self._pick(0.0, 0.05)]
        inputs = [x, *cells, *states, auxiliary, *auxiliaries, *options, merges, is_time_major]
        count = (1 if merges else 2) + self._pick(0, 4)
        return self._add_with_outputs("BIDIRECTIONAL_SEQUENCE_LSTM", [*inputs, *norms], count)

    def bidirectional_rnn(self) -> Operand:
        self._dtype = "float32"
        x, auxiliary, batches, is_time_major = self._sequences()
        has_auxiliary_weights = auxiliary is not None and self._pick(True, False)
        cells: list[Input] = []
        auxiliaries: list[Input] = []
        for units in (self._pick(3, 8, 21), self._pick(3, 8, 21)):
            cells += [self._small(units, x.type.shape[2]), self._small(units, units)]
            cells += [self._small(units), self._input(batches, units)]
            auxiliaries += [self._small(units, x.type.shape[2]) if has_auxiliary_weights else None]
        merges, activation = self._pick(True, False), self._pick(*_ACTIVATIONS)
        inputs = [x, *cells, auxiliary, *auxiliaries, activation, is_time_major, merges]
        count = (1 if merges else 2) + self._pick(0, 2)
        return self._add_with_outputs("BIDIRECTIONAL_SEQUENCE_RNN", inputs, count)

    def svdf(self) -> Operand:
        self._dtype = "float32"
        batches, size, units = self._pick(1, 3, 50), self._pick(3, 20), self._pick(4, 19)
        rank, memory = self._pick(1, 2), self._pick(1, 2, 10, 17)
        inputs: list[Input] = [self._input(batches, size), self._small(units * rank, size)]
        inputs += [self._small(units * rank, memory), self._pick(self._small(units), None)]
        inputs += [self._input(batches, units * rank * memory), rank, self._pick(_NONE, _RELU)]
        return self._add_with_outputs("SVDF", inputs, 2)

    def quantized_lstm(self) -> Operand:
        batches, size, units = self._pick(1, 3), self._pick(3, 40), self._pick(4, 21, 64)
        cell = TensorType.of("int16", (batches, units), 2**-11)
        self.inputs.append(self._random.integers(-9000, 9000, cell.shape).astype(np.int16))
        cell_state = self.model.input(cell)
        if self._pick(True, False):
            return self._lstm_of_16_bits(cell_state, size)
        self._dtype = "int8"
        width, has_input_gate = self._pick(units, 5), self._pick(True, True, False)
        x, state = self._input(batches, size), self._input(batches, width)

        def constant(code: OperandType, shape: tuple[int, ...], is_given: bool = True) -> Input:
            is_bias, type = code == OperandType.TENSOR_INT32, TensorType(code, shape, 2**-11)
            type = replace(type, scale=0) if is_bias else type
            values = self._random.integers(-127, 128, shape) * (9 if is_bias else 1)
            return self.model.constant(values, type) if is_given else self.model.omitted(type)

        def gates(code: OperandType, *shape: int, are_given: bool = True) -> list[Input]:
            return [
                constant(code, shape, are_given and (has_input_gate or n > 0)) for n in range(4)
            ]

        weights, shorts = OperandType.TENSOR_QUANT8_SYMM, OperandType.TENSOR_QUANT16_SYMM
        inputs = [x, *gates(weights, units, size), *gates(weights, units, width)]
        inputs += gates(shorts, units, are_given=self._pick(True, False))[:3]
        inputs += gates(OperandType.TENSOR_INT32, units)
        inputs += [constant(weights, (width, units), width == 5)]
        inputs += [constant(OperandType.TENSOR_INT32, (width,), width == 5), state, cell_state]
        inputs += gates(shorts, units, are_given=self._pick(True, False))
        inputs += [self._pick(0.0, 2.0), 0.0, *[2.0**-12] * 4, self._pick(0, -9), 1 / 128]
        outputs = [state.type, cell, state.type]
        first, *self.more_outputs = self.model.add("QUANTIZED_LSTM", inputs, outputs)
        return first

    def _lstm_of_16_bits(self, cell_state: Operand, size: int) -> Operand:
        batches, units = cell_state.type.shape
        types = [TensorType.of("uint8", (batches, each), 1 / 128, 128) for each in (size, units)]
        self.inputs += [self._values(each) for each in types]
        x, state = (self.model.input(each) for each in types)
        weights = TensorType.of("uint8", (), 2**-8, self._pick(128, 100))
        bias = replace(TensorType.of("int32"), scale=2**-15)
        inputs = [x]
        for depth in [size] * 4 + [units] * 4:
            inputs += [self.model.constant(self._values(weights.reshaped((units, depth))), weights)]
        inputs += [self.model.constant(self._random.integers(-999, 999, units), bias)] * 4
        first, *self.more_outputs = self.model.add(
            "QUANTIZED_16BIT_LSTM", [*inputs, cell_state, state], [cell_state.type, state.type]
        )
        return first

    def _add_with_outputs(self, name: str, inputs: list[Input], count: int) -> Operand:
        first, *self.more_outputs = self.model.add(name, inputs, [self._type()] * count)
        return first

    def _sequences(self) -> tuple[Operand, Operand | None, int, bool]:
        """Return an input, perhaps an auxiliary one, their batches, and whether time is major."""
        steps, batches, is_time_major = self._pick(1, 4, 20), self._pick(1, 3, 26), self._pick(0, 1)
        shape = (*((steps, batches) if is_time_major else (batches, steps)), self._pick(2, 19))
        auxiliary = self._input(*shape) if self._pick(True, False) else None
        return self._input(*shape), auxiliary, batches, bool(is_time_major)

    def _small(self, *shape: int) -> Operand:
        return self.model.constant(self._values(self._type().reshaped(shape)) / 16)

    def _sized_image(
        self, heights: tuple[int, ...], widths: tuple[int, ...], channels: tuple[int, ...]
    ) -> Operand:
        self._channels = self._pick(*channels)
        sides = self._pick(*heights), self._pick(*widths)
        return self._input(self._pick(1, 1, 2), *sides, self._channels)

    def _given_or_constant(self, type: TensorType) -> Operand:
        if self._pick(True, False):
            return self.model.constant(self._values(type), type)
        self.inputs.append(self._values(type))
        return self.model.input(type)

    def _layer(
        self, x: Operand, shape: tuple[int, ...], axis: int | None
    ) -> tuple[Operand, Operand, Operand, TensorType]:
        """Like `_with_weights`, but the weights may be an input, or 8-bit ones for floats."""
        x, weights, bias, output = self._with_weights(x, shape, axis)
        source = self._pick("constant", "constant", "input", "dequantized")
        if source == "input":
            self.inputs.append(self._values(weights.type))
            weights = self.model.input(weights.type)
        if self._dtype != "float32":
            return x, weights, bias, output
        # Filters about as long as trained ones let Winograd's method be used, and keep the outputs
        # near 1, which AOSP's absolute tolerance is meant for.
        if source == "constant":
            weights = self._small(*shape)
        if source == "dequantized":
            scales = tuple(self._random.uniform(0.0002, 0.001, shape[axis or 0]))
            type = self._pick(
                TensorType(
                    OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, shape, 0, 0, scales, axis or 0
                ),
                TensorType.of("int8", shape, scales[0], 0),
                TensorType.of("uint8", shape, scales[0], self._pick(128, 100)),
            )
            stored = self.model.constant(self._values(type), type)
            weights = self.model.apply("DEQUANTIZE", stored, output=self._type())
        return x, weights, bias, output


_KINDS = (
    *[_MatrixLayer.large_3x3, _MatrixLayer.matmul, _MatrixLayer.dense] * 2,
    *[_MatrixLayer.transposed, _MatrixLayer.wide_depthwise] * 2,
    _MatrixLayer.extreme_3x3,
    _MatrixLayer.grouped,
    _MatrixLayer.any_pool,
    _MatrixLayer.bidirectional_lstm,
    _MatrixLayer.bidirectional_rnn,
    _MatrixLayer.svdf,
    _MatrixLayer.shared_weights,
    _MatrixLayer.quantized_lstm,
    _MatrixLayer.inverted_residual,
    _MatrixLayer.long_row,
    _MatrixLayer.small_matrices,
)


def matrix_case(seed: int) -> Case:
    """Return the layer that a seed gives, with its inputs and nnsl-ref's outputs."""
    layer, kind = _MatrixLayer(seed), _KINDS[seed % len(_KINDS)]
    # A relaxed model lets Arm multiply in float16.
    layer.model.relaxed = seed // len(_KINDS) % 3 == 2
    layer.model.outputs = [kind(layer), *layer.more_outputs]
    expected = layer.model.compile("nnsl-ref")(*layer.inputs)
    return Case(
        f"{kind.__name__}_{seed}", layer.model, layer.inputs, expected, quantized_tolerance=0
    )


if __name__ == "__main__":
    first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    seeds = range(first, first + int(sys.argv[1]))
    Path(sys.argv[2]).write_bytes(encode_cases([matrix_case(seed) for seed in seeds]))
