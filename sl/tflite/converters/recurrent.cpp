// Converters for the recurrent operators. TFLite's update their states in place, and NNAPI's write
// them as further outputs.
#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

using namespace types;

// The positions of an LSTM's inputs. NNAPI has the same ones, but puts its scalars before the
// weights for layer normalization in some operations.
constexpr size_t kOutputState = 18, kCellState = 19, kFirstNorm = 20, kLstmInputs = 24;

bool isGiven(const Context& node, size_t input) {
  return node.has(input) && countOf(node.dims(input)) > 0;
}

// Appends some inputs as float32. Those that are absent or empty are omitted.
void appendReals(Inputs& inputs, const Context& node, size_t first, size_t end) {
  for (size_t input = first; input < end; ++input) {
    inputs.push_back(isGiven(node, input) ? Input(real(node.stored(input)))
                                          : Input::omitted(floats()));
  }
}

void appendCellOptions(Inputs& inputs, const Context& node) {
  inputs.push_back(node.option("fused_activation_function"));
  inputs.push_back(node.realOption("cell_clip"));
  inputs.push_back(node.realOption("proj_clip"));
}

// Adds an operation whose outputs are the node's, and then the new values of the given inputs.
void writeWithStates(Context& node, Op type, const Inputs& inputs,
                     const std::vector<size_t>& states) {
  const size_t count = node.outputCount();
  const Values results = node.builder.add(type, inputs, std::vector<Type>(count + states.size()));
  for (size_t output = 0; output < count; ++output) node.write(results[output], output);
  for (size_t state = 0; state < states.size(); ++state)
    node.update(states[state], results[count + state]);
}

// TFLite does not insist on the shape of a state, so this gives it NNAPI's.
void shapeStates(Inputs& inputs, const std::vector<size_t>& states, int64_t batches) {
  for (const size_t state : states) {
    Value& value = inputs[state].value;
    if (!inputs[state].isOmitted)
      value = reshaped(value, {batches, value.count() / std::max<int64_t>(batches, 1)});
  }
}

// One step of an LSTM with 8-bit activations and a 16-bit cell, which gives the output state, the
// cell state and the output.
Values quantizedStep(const Context& node, const Value& x, const Value& output, const Value& cell) {
  const auto& intermediates = node.node.intermediates;
  NNSL_REQUIRE(
      intermediates.size() == 5 && !std::count(intermediates.begin(), intermediates.end(), -1),
      "is quantized with ", intermediates.size(), " intermediate tensors, and NNAPI's form has 5");
  NNSL_REQUIRE(node.option("fused_activation_function") == 4,
               "is quantized, and its activation is not tanh");
  Inputs inputs{x};
  for (size_t input = 1; input < kLstmInputs; ++input) {
    const bool isMatrix = input <= 8 || input == 16, isBias = input >= 12 && input <= 17;
    const OperandType code = isMatrix ? OperandType::TENSOR_QUANT8_SYMM
                             : isBias ? OperandType::TENSOR_INT32
                                      : OperandType::TENSOR_QUANT16_SYMM;
    if (input == kOutputState || input == kCellState) {
      inputs.push_back(input == kOutputState ? output : cell);
    } else if (isGiven(node, input)) {
      const Value weights = node.stored(input);
      inputs.push_back(reinterpreted(weights, {code, weights.type.scale}));
    } else {
      inputs.push_back(Input::omitted({code, 1}));
    }
  }
  inputs.push_back(node.realOption("cell_clip"));
  inputs.push_back(node.realOption("proj_clip"));
  const auto quantizationOf = [&](size_t which) -> const Quantization& {
    return node.scope.subgraph.tensors[intermediates[which]].quantization;
  };
  for (size_t gate = 0; gate < 4; ++gate) {
    // Without layer normalization, a gate's sum has the 12 fraction bits of its activation's input.
    inputs.push_back(isGiven(node, kFirstNorm + gate) ? quantizationOf(gate).scales.at(0)
                                                      : 0x1p-12f);
  }
  inputs.push_back(quantizationOf(4).zeroPoints.at(0));
  inputs.push_back(quantizationOf(4).scales.at(0));
  return node.builder.add(Op::QUANTIZED_LSTM, inputs, {output.type, cell.type, output.type});
}

// NNAPI's quantized LSTM takes one step, so a sequence is unrolled.
void quantizedLstm(Context& node) {
  const Value x = node.stored(0);
  const int time = node.option("time_major") ? 0 : 1;
  Values states{node.stored(kOutputState), node.stored(kCellState)}, outputs;
  for (int64_t step = 0; step < (x.rank() == 3 ? x.dims[time] : 1); ++step) {
    const Value row =
        x.rank() == 3 ? reshaped(sliced(x, time, {step, 1}), {x.dims[1 - time], x.dims[2]}) : x;
    states = quantizedStep(node, row, states[0], states[1]);
    const Dims& dims = states[2].dims;
    outputs.push_back(reshaped(states[2], x.rank() != 3 ? dims
                                          : time        ? Dims{dims[0], 1, dims[1]}
                                                        : withRank(dims, 3)));
  }
  node.write(concatenated(outputs, time));
  node.update(kOutputState, states[0]);
  node.update(kCellState, states[1]);
}

// TFLite's basic kernel holds all gates in one matrix, where NNAPI has eight.
void basicLstm(Context& node) {
  const Value x = node.stored(0), weights = node.stored(2), biases = node.stored(3);
  NNSL_REQUIRE(x.type.is(kUint8), "has the basic kernel, which NNAPI has only for uint8");
  const int64_t units = biases.count() / 4, depth = x.size(-1);
  Inputs inputs{x};
  // The basic kernel's gates are input, cell, forget and output. NNAPI's forget gate is second.
  const int64_t gates[] = {0, 2, 1, 3};
  // NNAPI's kernel joins the recurrent weights and the input weights in that order, whatever it
  // multiplies them by.
  for (const Range& columns : {Range{units, depth}, Range{0, units}}) {
    for (const int64_t gate : gates)
      inputs.push_back(sliced(weights, {{gate * units, units}, columns}));
  }
  for (const int64_t gate : gates) inputs.push_back(sliced(biases, 0, {gate * units, units}));
  inputs.push_back(node.stored(4));
  inputs.push_back(node.stored(1));
  const Values results =
      node.builder.add(Op::QUANTIZED_16BIT_LSTM, inputs,
                       {typeOf(node.outputTensor(1)), typeOf(node.outputTensor(0))});
  node.write(results[1], 0);
  node.write(results[0], 1);
  // The other two outputs are scratch memory, which nothing reads.
  for (size_t output = 2; output < node.outputCount(); ++output) {
    const Tensor& scratch = node.outputTensor(output);
    node.write(node.builder.constant(typeOf(scratch), scratch.dims, {0}), output);
  }
  // TFLite copies the new states over the old ones.
  node.update(1, results[1]);
  node.update(4, results[0]);
}

void lstm(Context& node) {
  if (node.option("kernel_type")) return basicLstm(node);
  if (node.stored(0).type.is(kInt8)) return quantizedLstm(node);
  Inputs inputs;
  appendReals(inputs, node, 0, kFirstNorm);
  shapeStates(inputs, {kOutputState, kCellState}, node.dims().at(0));
  appendCellOptions(inputs, node);
  appendReals(inputs, node, kFirstNorm, kLstmInputs);
  const Values results = node.builder.add(Op::LSTM, inputs, std::vector<Type>(4));
  node.write(results[3]);
  node.update(kOutputState, results[1]);
  node.update(kCellState, results[2]);
}

int64_t batchesOf(const Context& node, bool isTimeMajor) {
  return node.dims().at(isTimeMajor ? 1 : 0);
}

void sequenceLstm(Context& node) {
  if (node.stored(0).type.is(kInt8)) return quantizedLstm(node);
  const bool isTimeMajor = node.option("time_major");
  Inputs inputs;
  appendReals(inputs, node, 0, kFirstNorm);
  shapeStates(inputs, {kOutputState, kCellState}, batchesOf(node, isTimeMajor));
  appendCellOptions(inputs, node);
  inputs.push_back(isTimeMajor);
  appendReals(inputs, node, kFirstNorm, kLstmInputs);
  writeWithStates(node, Op::UNIDIRECTIONAL_SEQUENCE_LSTM, inputs, {kOutputState, kCellState});
}

void bidirectionalLstm(Context& node) {
  const bool isTimeMajor = node.option("time_major", 1);
  const std::vector<size_t> states{35, 36, 37, 38};
  Inputs inputs;
  appendReals(inputs, node, 0, 48);
  shapeStates(inputs, states, batchesOf(node, isTimeMajor));
  appendCellOptions(inputs, node);
  inputs.push_back(node.option("merge_outputs") != 0);
  inputs.push_back(isTimeMajor);
  // TFLite's has no weights for layer normalization.
  inputs.insert(inputs.end(), 8, Input::omitted(floats()));
  writeWithStates(node, Op::BIDIRECTIONAL_SEQUENCE_LSTM, inputs, states);
}

// RNN and SVDF have five inputs, of which the last is the state, and write the state first.
void step(Context& node, Op type, const Inputs& options) {
  Inputs inputs;
  appendReals(inputs, node, 0, 5);
  inputs.insert(inputs.end(), options.begin(), options.end());
  inputs.push_back(node.option("fused_activation_function"));
  const Values results = node.builder.add(type, inputs, std::vector<Type>(2));
  node.write(results[1]);
  node.update(4, results[0]);
}

void svdf(Context& node) {
  NNSL_REQUIRE(!node.stored(4).type.is(kInt16), "has an int16 state, which NNAPI's lacks");
  step(node, Op::SVDF, {node.option("rank")});
}

void sequenceRnn(Context& node) {
  Inputs inputs;
  appendReals(inputs, node, 0, 5);
  inputs.push_back(node.option("fused_activation_function"));
  inputs.push_back(node.option("time_major"));
  writeWithStates(node, Op::UNIDIRECTIONAL_SEQUENCE_RNN, inputs, {4});
}

void bidirectionalRnn(Context& node) {
  Inputs inputs;
  appendReals(inputs, node, 0, 12);
  inputs.push_back(node.option("fused_activation_function"));
  inputs.push_back(node.option("time_major") != 0);
  inputs.push_back(node.option("merge_outputs") != 0);
  writeWithStates(node, Op::BIDIRECTIONAL_SEQUENCE_RNN, inputs, {4, 8});
}

}  // namespace

Converters recurrentConverters() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectionalLstm},
      {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectionalRnn},
      {"LSTM", lstm},
      {"RNN", [](Context& node) { step(node, Op::RNN, {}); }},
      {"SVDF", svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequenceLstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", sequenceRnn},
  };
}

}  // namespace nnsl::tflite
