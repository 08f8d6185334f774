// Converters for the recurrent operators. TFLite's update their states in place, and NNAPI's write
// them as further outputs.
#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

using namespace types;

// The positions of an LSTM's inputs. NNAPI has the same ones, but puts its scalars before the
// weights for layer normalization in some operations.
constexpr size_t kFirstBias = 12, kProjection = 16, kProjectionBias = 17;
constexpr size_t kOutputState = 18, kCellState = 19, kFirstNorm = 20, kLstmInputs = 24;

bool isGiven(const Context& node, size_t input) {
  return node.has(input) && countOf(node.dims(input)) > 0;
}

bool isInt16State(const Context& node, size_t input) {
  return node.inputTensor(input).type == ElementType::Int16 && node.inputTensor(input).isVariable;
}

// NNAPI converts int16 to no other type, so such a state is read as its low and its high bytes.
Value realInput(const Context& node, size_t input) {
  if (!isInt16State(node, input)) return real(node.stored(input));
  const Value bytes = real(node.variableBytes(input));
  const Value low = sliced(bytes, 1, {0, 1}), high = sliced(bytes, 1, {1, 1});
  // A low byte of 128 or more has been read as negative.
  const Value steps = (high - unary(Op::FLOOR, low * (1.0 / 256))) * 256 + low;
  return reshaped(steps * typeOf(node.inputTensor(input)).scale, node.dims(input));
}

void updateState(Context& node, size_t input, const Value& value) {
  if (!isInt16State(node, input)) return node.update(input, value);
  const Value exact =
      reshaped(value, {value.count(), 1}) * (1 / typeOf(node.inputTensor(input)).scale);
  // The upper limit is the largest that float16 holds too.
  const Value steps = clamped(unary(Op::FLOOR, exact + 0.5), INT16_MIN, 32752);
  const Value high = unary(Op::FLOOR, steps * (1.0 / 256)), low = steps - high * 256;
  const Value signedLow = low - unary(Op::FLOOR, low * (1.0 / 128)) * 256;
  const Type bytes = plainBytes(OperandType::TENSOR_QUANT8_ASYMM_SIGNED);
  node.updateBytes(input, converted(concatenated({signedLow, high}, 1), bytes));
}

// Appends some inputs as float32. Those that are absent or empty are omitted.
void appendReals(Inputs& inputs, const Context& node, size_t first, size_t end) {
  for (size_t input = first; input < end; ++input) {
    inputs.push_back(isGiven(node, input) ? Input(realInput(node, input))
                                          : Input::omitted(floats()));
  }
}

// TFLite takes the scale of an 8-bit LSTM's biases from the other tensors, whatever the file
// states.
void rescaleBiases(Inputs& inputs, const Context& node) {
  const auto rescale = [&](size_t input, float scale) {
    if (isGiven(node, input))
      inputs[input] = real(reinterpreted(node.stored(input), {integers().code, scale}));
  };
  const auto scaleOf = [&](size_t input) {
    return isGiven(node, input) ? node.stored(input).type.scale : 0;
  };
  for (size_t gate = 0; gate < 4; ++gate) {
    const float norm = scaleOf(kFirstNorm + gate);
    rescale(kFirstBias + gate, norm > 0 ? norm / 1024 : scaleOf(0) * scaleOf(1 + gate));
  }
  const Tensor& hidden = node.scope.subgraph.tensors.at(node.node.intermediates.at(4));
  rescale(kProjectionBias, scaleOf(kProjection) * hidden.quantization.scales.at(0));
}

bool needsQuantizedLstm(const Context& node) {
  const bool mayUseFloats = node.scope.session.forNpus && node.scope.depth == 0;
  return node.stored(0).type.is(kInt8) && !(mayUseFloats && isInt16State(node, kCellState));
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
    updateState(node, states[state], results[count + state]);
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
    const bool isMatrix = input <= 8 || input == kProjection;
    const bool isBias = input >= kFirstBias && input <= kProjectionBias;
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
  // Before a projection, TFLite stores the hidden state around the negative of its zero point,
  // which decides where it saturates.
  const int64_t zeroPoint = quantizationOf(4).zeroPoints.at(0);
  const bool projects = isGiven(node, kProjection);
  NNSL_REQUIRE(
      !projects || zeroPoint > INT8_MIN,
      "has a projection, and its hidden state's zero point -128 has no negative in 8 bits");
  inputs.push_back(projects ? -zeroPoint : zeroPoint);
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
  if (needsQuantizedLstm(node)) return quantizedLstm(node);
  Inputs inputs;
  appendReals(inputs, node, 0, kFirstNorm);
  if (node.stored(0).type.is(kInt8)) rescaleBiases(inputs, node);
  shapeStates(inputs, {kOutputState, kCellState}, node.dims().at(0));
  appendCellOptions(inputs, node);
  appendReals(inputs, node, kFirstNorm, kLstmInputs);
  const Values results = node.builder.add(Op::LSTM, inputs, std::vector<Type>(4));
  node.write(results[3]);
  node.update(kOutputState, results[1]);
  updateState(node, kCellState, results[2]);
}

int64_t batchesOf(const Context& node, bool isTimeMajor) {
  return node.dims().at(isTimeMajor ? 1 : 0);
}

void sequenceLstm(Context& node) {
  if (needsQuantizedLstm(node)) return quantizedLstm(node);
  const bool isTimeMajor = node.option("time_major");
  Inputs inputs;
  appendReals(inputs, node, 0, kFirstNorm);
  if (node.stored(0).type.is(kInt8)) rescaleBiases(inputs, node);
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
  // TFLite's SVDF of integers wants an activation in its options, and then applies none.
  inputs.push_back(node.stored(0).type.is(kInt8) ? 0 : node.option("fused_activation_function"));
  const Values results = node.builder.add(type, inputs, std::vector<Type>(2));
  node.write(results[1]);
  updateState(node, 4, results[0]);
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
      {"SVDF", [](Context& node) { step(node, Op::SVDF, {node.option("rank")}); }},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequenceLstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", sequenceRnn},
  };
}

}  // namespace nnsl::tflite
