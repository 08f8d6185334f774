"""Rules for the LSTMs, the RNNs and SVDF."""

import math

from nnsl.analysis.fuzzing.builder import FLOATS, Builder, require
from nnsl.analysis.fuzzing.rules.rule import Rules
from nnsl.core.codes import OperandType
from nnsl.core.model import Input, Operand, TensorType

rules = Rules()

_STEP, _SEQUENCE = range(2, 3), range(3, 4)
_RELU, _RELU6, _TANH, _SIGMOID = 1, 3, 4, 6
# An NPU unrolls a sequence, so a longer one takes long to compile and shows nothing new.
_MAX_STEPS = 4


class _Cell:
    """Draws the weights and the initial states of one direction of a float cell that reads `x`."""

    def __init__(self, builder: Builder, x: Operand, batches: int) -> None:
        self._builder, self._x, self._batches = builder, x, batches
        self.units = builder.dice.pick(3, 4, 5, 8, 16)

    def weights(self, *shape: int) -> Operand:
        real = self._builder.dice.normal(shape, 0.5 / math.sqrt(shape[-1]))
        return self._builder.tensor(real, self._x.type, is_constant=True)

    def state(self, size: int) -> Operand:
        real = self._builder.dice.uniform([self._batches, size], -1, 1)
        return self._builder.tensor(real, self._x.type, self._builder.dice.chance(0.2))

    def rnn_tensors(self) -> list[Input]:
        units, depth = self.units, self._x.type.shape[-1]
        matrices = self.weights(units, depth), self.weights(units, units)
        return [*matrices, self.weights(units), self.state(units)]

    def lstm_tensors(self) -> tuple[list[Input], list[Input], list[Input]]:
        """Return the weights, the two states, and the weights of the layer normalization."""
        dice, units = self._builder.dice, self.units
        has_input_gate, projects = dice.chance(0.7), dice.chance(0.3)
        outputs = dice.pick(2, 4, 8) if projects else units

        def per_gate(*shape: int, count: int = 4, is_present: bool = True) -> list[Input]:
            wanted = (is_present and (gate > 0 or has_input_gate) for gate in range(count))
            return [self.weights(*shape) if each else None for each in wanted]

        weights = [
            *per_gate(units, self._x.type.shape[-1]),
            *per_gate(units, outputs),
            *per_gate(units, count=3, is_present=dice.chance(0.3)),
            *per_gate(units),
            self.weights(outputs, units) if projects else None,
            self.weights(outputs) if projects and dice.chance(0.5) else None,
        ]
        norms = per_gate(units, is_present=dice.chance(0.2))
        return weights, [self.state(outputs), self.state(units)], norms


def _layout(builder: Builder, x: Operand) -> tuple[bool, int]:
    """Return whether a sequence is time major, and its number of batches."""
    if len(x.type.shape) == 2:
        return True, x.type.shape[0]
    is_time_major = builder.dice.chance(0.5)
    steps, batches = x.type.shape[:2] if is_time_major else x.type.shape[1::-1]
    require(steps <= _MAX_STEPS)
    return is_time_major, batches


@rules.of("LSTM", FLOATS, _STEP, 0.5)
@rules.of("UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM", FLOATS, _SEQUENCE, 0.4)
def _lstm(builder: Builder, name: str, x: Operand) -> Operand:
    dice, (is_time_major, batches) = builder.dice, _layout(builder, x)
    weights, states, norms = _Cell(builder, x, batches).lstm_tensors()
    clips = (builder.scalar(x, dice.pick(0.0, 0.0, 0.75)) for _ in range(2))
    options: list[Input] = [dice.pick(_TANH, _TANH, _RELU6, _SIGMOID), *clips]
    if name == "LSTM":
        results = builder.add(name, [x, *weights, *states, *options, *norms], [x.type] * 4)
        builder.tensors.remove(results[0])  # It is scratch space, whose values are undefined.
        return results[3]
    if name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        inputs = [x, *weights, *states, *options, is_time_major, *norms]
        return builder.add(name, inputs, [x.type] * dice.pick(1, 3))[0]
    back_weights, back_states, back_norms = _Cell(builder, x, batches).lstm_tensors()
    merges, no_auxiliary_input = dice.chance(0.5), [None] * 9
    inputs = [x, *weights, *back_weights, *states, *back_states, *no_auxiliary_input, *options]
    inputs += [merges, is_time_major, *norms, *back_norms]
    return builder.add(name, inputs, [x.type] * (1 if merges else 2))[0]


@rules.of("RNN", FLOATS, _STEP, 0.5)
@rules.of("UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", FLOATS, _SEQUENCE, 0.4)
def _rnn(builder: Builder, name: str, x: Operand) -> Operand:
    dice, (is_time_major, batches) = builder.dice, _layout(builder, x)
    inputs = [x, *_Cell(builder, x, batches).rnn_tensors()]
    activation = dice.pick(0, _RELU, _TANH, _SIGMOID)
    if name == "RNN":
        return builder.add(name, [*inputs, activation], [x.type] * 2)[1]
    if name == "UNIDIRECTIONAL_SEQUENCE_RNN":
        inputs += [activation, int(is_time_major)]
        return builder.add(name, inputs, [x.type] * dice.pick(1, 2))[0]
    merges, no_auxiliary_input = dice.chance(0.5), [None] * 3
    inputs += [*_Cell(builder, x, batches).rnn_tensors(), *no_auxiliary_input]
    inputs += [activation, is_time_major, merges]
    return builder.add(name, inputs, [x.type] * (1 if merges else 2))[0]


@rules.of("SVDF", FLOATS, _STEP, 0.5)
def _svdf(builder: Builder, name: str, x: Operand) -> Operand:
    dice, cell = builder.dice, _Cell(builder, x, x.type.shape[0])
    rank, memory = dice.pick(1, 2), dice.pick(1, 3, 8)
    filters = cell.units * rank
    weights = cell.weights(filters, x.type.shape[1]), cell.weights(filters, memory)
    bias = cell.weights(cell.units) if dice.chance(0.7) else None
    inputs = [x, *weights, bias, cell.state(filters * memory), rank, dice.pick(0, _RELU)]
    return builder.add(name, inputs, [x.type] * 2)[1]


@rules.of("QUANTIZED_16BIT_LSTM", ("uint8",), _STEP, 0.1)
@rules.of("QUANTIZED_LSTM", ("int8",), _STEP, 0.1)
def _quantized_lstm(builder: Builder, name: str, x: Operand) -> Operand:
    dice, (batches, depth), units = builder.dice, x.type.shape, builder.dice.pick(3, 4, 8)
    is_signed = name == "QUANTIZED_LSTM"
    signal = TensorType.of(x.type.dtype, (), 2**-7, 0 if is_signed else 128)
    weight = TensorType(OperandType.TENSOR_QUANT8_SYMM, (), 2**-7) if is_signed else signal
    memory, bias = TensorType.of("int16", (), 2**-11), TensorType.of("int32", (), 2**-14)

    def drawn(type: TensorType, *shape: int, is_constant: bool = True) -> Operand:
        return builder.tensor(dice.uniform(shape, -0.7, 0.7), type, is_constant)

    # These operations fix the quantization of their input, so it is a new one in the shape of `x`.
    step = drawn(signal, batches, depth, is_constant=False)
    matrices = [drawn(weight, units, size) for size in (depth, units) for _ in range(4)]
    biases = [drawn(bias, units) for _ in range(4)]
    state, cell = (drawn(each, batches, units, is_constant=False) for each in (signal, memory))
    if not is_signed:
        return builder.add(name, [step, *matrices, *biases, cell, state], [memory, signal])[1]
    omitted = builder.model.omitted
    inputs: list[Input] = [step, *matrices, *(omitted(memory) for _ in range(3)), *biases]
    inputs += [omitted(weight), omitted(bias), state, cell, *(omitted(memory) for _ in range(4))]
    inputs += [0.0, 0.0, *[2**-12] * 4, 0, 2**-7]
    return builder.add(name, inputs, [signal, memory, signal])[2]
