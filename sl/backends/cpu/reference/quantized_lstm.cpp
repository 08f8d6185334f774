// Reference kernels for QUANTIZED_LSTM and QUANTIZED_16BIT_LSTM, in integer arithmetic that rounds
// as AOSP's does.
#include "backends/cpu/reference/quantized_lstm.h"

#include "backends/cpu/reference/families.h"
#include "backends/cpu/reference/fixed_point.h"
#include "backends/cpu/requantize.h"
#include "ops/quantized_lstm.h"

namespace nnsl::cpu {
namespace {

// A gate's sum has this many integer bits when it reaches its activation function.
constexpr int kGateBits = 3;

// Gate n's input weights are LstmMatrices[2n], and its recurrent weights follow them.
constexpr size_t kProjection = 8;

int32_t rescale(int64_t value, const Multiplier& multiplier) {
  return multiplier.apply(saturateToInt32(value));
}

std::array<const LstmGate*, 4> gatesOf(const LstmCell& cell) {
  return {&cell.input, &cell.forget, &cell.cell, &cell.output};
}

// Returns 1 / sqrt(variance). The mantissa has as few significant bits as AOSP's, since that
// decides which way the products round.
Multiplier inverseRoot(double variance) {
  if (variance <= 1) return {INT32_MAX, 0};
  const int shift =
      std::max(0, 11 - static_cast<int>(std::ceil((27 - std::ilogb(variance)) / 2.0)));
  return {static_cast<int32_t>(std::lround(std::ldexp(1 / std::sqrt(variance), 31 + shift))),
          -shift};
}

// Layer normalization with 10 fraction bits, followed by the gate's norm weights and bias.
void normalize(const LstmGate& gate, Span<int32_t> values) {
  const auto count = static_cast<int64_t>(values.size());
  int64_t sum = 0, squares = 0;
  for (const int64_t value : values) {
    sum += value;
    squares += value * value;
  }
  const int64_t mean = sum * 1024 / count;
  const double variance =
      std::floor(double(squares) / count - std::ldexp(double(mean * mean), -20));
  const Multiplier gain = inverseRoot(variance),
                   toGate = Multiplier::of(std::ldexp(gate.normWeights->scale, 15 - kGateBits));
  for (size_t unit = 0; unit < values.size(); ++unit) {
    const int64_t weighted =
        int64_t{gain.apply(values[unit] * 1024 - mean)} * gate.normWeights->read<int16_t>()[unit] +
        gate.bias->read<int32_t>()[unit];
    values[unit] = saturateToInt16(rescale(std::llround(weighted / 1024.0), toGate));
  }
}

// The working memory of a time step.
class StepMemory {
 public:
  StepMemory(const KernelCall& call, const LstmCell& cell, const LstmArithmetic& arithmetic)
      : arithmetic_(arithmetic), units_(cell.units) {
    const size_t sums = std::max(cell.units, cell.outputSize),
                 bytes = roundUp(call.in(0).shape[1] + units_, sizeof(int32_t));
    uint8_t* const start = call.scratch<uint8_t>(
        sums * sizeof(int64_t) + 5 * units_ * sizeof(int32_t) + bytes + arithmetic.scratchBytes());
    sums_ = reinterpret_cast<int64_t*>(start);
    arrays_ = reinterpret_cast<int32_t*>(sums_ + sums);
    vector_ = reinterpret_cast<uint8_t*>(arrays_ + 5 * units_);
    scratch_ = vector_ + bytes;
  }

  // The first four arrays are the gates, and the fifth is spare.
  Span<int32_t> array(size_t index) const { return {arrays_ + index * units_, units_}; }
  // This has room for an input and a state.
  uint8_t* vector() const { return vector_; }
  // The result lasts until the next call.
  const int64_t* multiply(size_t matrix, const uint8_t* vector) const {
    arithmetic_.multiply(matrix, vector, sums_, scratch_);
    return sums_;
  }

 private:
  const LstmArithmetic& arithmetic_;
  size_t units_;
  int64_t* sums_;
  int32_t* arrays_;
  uint8_t *vector_, *scratch_;
};

const uint8_t* rowOf(const Tensor& bytes, size_t row) {
  return bytes.read<uint8_t>() + row * bytes.shape[1];
}

// One time step of QUANTIZED_LSTM.
class QuantizedCell {
 public:
  QuantizedCell(const KernelCall& call, const QuantizedLstm& lstm, const LstmArithmetic& arithmetic)
      : call_(call),
        lstm_(lstm),
        cell_(lstm.cell),
        arithmetic_(arithmetic),
        memory_(call, cell_, arithmetic) {}

  void run(size_t batch) {
    const size_t units = cell_.units;
    const int16_t* before = cell_.cellState->read<int16_t>() + batch * units;
    int16_t* after = call_.out(1).write<int16_t>() + batch * units;
    const int32_t* input = cell_.hasInputGate() ? computeGate(0, batch, before) : nullptr;
    const int32_t* forget = computeGate(1, batch, before);
    const int32_t* candidate = computeGate(2, batch, before);
    const int32_t limit = clipSteps(lstm_.cellClip, cell_.cellState->scale);
    const Span<int32_t> squashed = memory_.array(4);
    for (size_t unit = 0; unit < units; ++unit) {
      const int32_t inputGate = input ? input[unit] : INT16_MAX - forget[unit];
      const int32_t state = shiftBy(forget[unit] * before[unit], -15) +
                            shiftBy(inputGate * candidate[unit], -30 - lstm_.cellExponent);
      squashed[unit] = after[unit] = saturateToInt16(std::clamp(state, -limit, limit));
    }
    arithmetic_.tanh(squashed, 15 + lstm_.cellExponent);
    const int32_t* output = computeGate(3, batch, after);
    const Multiplier toHidden = Multiplier::of(0x1p-30 / lstm_.hiddenScale);
    uint8_t* const hidden = memory_.vector();
    for (size_t unit = 0; unit < units; ++unit)
      hidden[unit] =
          toInt8(int64_t{toHidden.apply(output[unit] * squashed[unit])} + lstm_.hiddenZeroPoint);
    project(batch, hidden);
  }

 private:
  static int8_t toInt8(int64_t value) { return std::clamp<int64_t>(value, INT8_MIN, INT8_MAX); }

  // Converts a clipping threshold to quantized steps. A threshold of 0 means no clipping.
  static int32_t clipSteps(float threshold, float scale) {
    return threshold > 0 ? saturate<int32_t>(threshold / scale) : INT32_MAX;
  }

  // Computes a gate's values, after its activation function.
  const int32_t* computeGate(size_t number, size_t batch, const int16_t* cellState) {
    const LstmGate& gate = *gatesOf(cell_)[number];
    const Span<int32_t> values = memory_.array(number);
    const float scale = lstm_.gateScales[number];
    const Tensor &input = *cell_.cellInputs.input, &state = *cell_.outputState;
    // Without layer normalization, the bias has the scale of the input times its weights. With it,
    // normalize() adds the bias.
    const int32_t* bias = gate.normWeights ? nullptr : gate.bias->read<int32_t>();
    const Multiplier ofInput = Multiplier::of(gate.inputWeights->scale * input.scale / scale),
                     ofState = Multiplier::of(gate.recurrentWeights->scale * state.scale / scale);
    const int64_t* sums = memory_.multiply(2 * number, rowOf(input, batch));
    for (size_t unit = 0; unit < values.size(); ++unit)
      values[unit] = saturateToInt16(rescale(sums[unit] + (bias ? bias[unit] : 0), ofInput));
    sums = memory_.multiply(2 * number + 1, rowOf(state, batch));
    for (size_t unit = 0; unit < values.size(); ++unit)
      values[unit] = saturateToInt16(int64_t{values[unit]} + rescale(sums[unit], ofState));
    if (const Tensor* peephole = gate.peepholeWeights) {
      const Multiplier ofCell =
          Multiplier::of(std::ldexp(peephole->scale / scale, lstm_.cellExponent));
      for (size_t unit = 0; unit < values.size(); ++unit) {
        values[unit] =
            saturateToInt16(int64_t{values[unit]} +
                            ofCell.apply(peephole->read<int16_t>()[unit] * cellState[unit]));
      }
    }
    if (gate.normWeights) normalize(gate, values);
    if (&gate == &cell_.cell) {
      arithmetic_.tanh(values, kGateBits);
    } else {
      arithmetic_.logistic(values, kGateBits);
    }
    return values.data();
  }

  // Writes the hidden state, projected if there are weights for that, to outputs 0 and 2.
  void project(size_t batch, const uint8_t* hidden) const {
    uint8_t* const result = call_.out(0).write<uint8_t>() + batch * cell_.outputSize;
    if (const Tensor* weights = cell_.projectionWeights) {
      const Tensor& state = *cell_.outputState;
      const int32_t limit = clipSteps(lstm_.projectionClip, state.scale);
      const Multiplier toState = Multiplier::of(weights->scale * lstm_.hiddenScale / state.scale);
      const int64_t* sums = memory_.multiply(kProjection, hidden);
      for (size_t i = 0; i < cell_.outputSize; ++i) {
        const int64_t bias = cell_.projectionBias ? cell_.projectionBias->read<int32_t>()[i] : 0;
        result[i] = toInt8(int64_t{std::clamp(rescale(sums[i] + bias, toState), -limit, limit)} +
                           state.zeroPoint);
      }
    } else {
      std::copy_n(hidden, cell_.outputSize, result);
    }
    std::memmove(call_.out(2).write<uint8_t>() + batch * cell_.outputSize, result,
                 cell_.outputSize);
  }

  const KernelCall& call_;
  const QuantizedLstm& lstm_;
  const LstmCell& cell_;
  const LstmArithmetic& arithmetic_;
  const StepMemory memory_;
};

// The cell state has 4 integer bits, and the output 7 fraction bits.
void runCellOf16Bits(const KernelCall& call, const LstmCell& cell,
                     const LstmArithmetic& arithmetic) {
  const StepMemory memory(call, cell, arithmetic);
  const Multiplier toGate =
      Multiplier::of(std::ldexp(cell.input.inputWeights->scale, 15 - kGateBits - 7));
  const size_t units = cell.units, inputs = call.in(0).shape[1];
  for (size_t batch = 0; batch < call.in(0).shape[0]; ++batch) {
    std::copy_n(rowOf(call.in(0), batch), inputs, memory.vector());
    std::copy_n(rowOf(*cell.outputState, batch), units, memory.vector() + inputs);
    for (size_t number = 0; number < 4; ++number) {
      const int64_t* sums = memory.multiply(2 * number, memory.vector());
      const int32_t* bias = gatesOf(cell)[number]->bias->read<int32_t>();
      const Span<int32_t> values = memory.array(number);
      for (size_t unit = 0; unit < units; ++unit)
        values[unit] = saturateToInt16(rescale(bias[unit] + sums[unit], toGate));
    }
    const Span<int32_t> input = memory.array(0), forget = memory.array(1),
                        candidate = memory.array(2), output = memory.array(3),
                        squashed = memory.array(4);
    for (const Span<int32_t> gate : {input, forget, output}) arithmetic.logistic(gate, kGateBits);
    arithmetic.tanh(candidate, kGateBits);
    const size_t first = batch * units;
    for (size_t unit = 0; unit < units; ++unit) {
      const int32_t state = saturateToInt16(
          shiftBy(timesFraction(input[unit], candidate[unit]), -4) +
          timesFraction(forget[unit], cell.cellState->read<int16_t>()[first + unit]));
      call.out(0).write<int16_t>()[first + unit] = state;
      squashed[unit] = shiftBy(state, 1);
    }
    arithmetic.tanh(squashed, kGateBits);
    for (size_t unit = 0; unit < units; ++unit) {
      const int32_t steps = shiftBy(timesFraction(output[unit], squashed[unit]), -8);
      call.out(1).write<uint8_t>()[first + unit] = std::clamp(steps + 128, 0, UINT8_MAX);
    }
  }
}

class ReferenceArithmetic : public LstmArithmetic {
 public:
  explicit ReferenceArithmetic(const LstmMatrices& matrices) : matrices_(matrices) {}

  void multiply(size_t index, const uint8_t* vector, int64_t* sums, uint8_t*) const override {
    const LstmMatrix& matrix = matrices_[index];
    Tensor given = matrix.vector;
    given.data = const_cast<uint8_t*>(vector);
    const Quant8 values(given);
    for (size_t row = 0; row < matrix.left->shape[0]; ++row) {
      sums[row] = 0;
      size_t next = 0;
      for (const Tensor* part : {matrix.left, matrix.right}) {
        for (size_t i = 0; part && i < part->shape[1]; ++i)
          sums[row] += Quant8(*part)[row * part->shape[1] + i] * values[next++];
      }
    }
  }
  void logistic(Span<int32_t> values, int integerBits) const override {
    for (int32_t& value : values) value = fixedLogistic(value, integerBits);
  }
  void tanh(Span<int32_t> values, int integerBits) const override {
    for (int32_t& value : values) value = fixedTanh(value, integerBits);
  }

 private:
  const LstmMatrices& matrices_;
};

Result<void> quantizedLstm(const KernelCall& call) {
  NNSL_ASSIGN(const LstmMatrices matrices, matricesOfQuantizedLstm(call));
  return runQuantizedLstm(call, ReferenceArithmetic(matrices));
}

}  // namespace

Result<LstmMatrices> matricesOfQuantizedLstm(const Operands& op) {
  LstmMatrices matrices;
  if (op.type() == Op::QUANTIZED_16BIT_LSTM) {
    NNSL_ASSIGN(const LstmCell cell, decode16BitLstm(op));
    // AOSP and TFLite concatenate a gate's weights as [recurrent, input], but multiply them by
    // [input, state]. Existing models depend on that mismatch, so it is reproduced here.
    for (size_t number = 0; number < 4; ++number) {
      const LstmGate& gate = *gatesOf(cell)[number];
      matrices[2 * number] = {gate.recurrentWeights, gate.inputWeights, op.in(0)};
    }
    return matrices;
  }
  NNSL_ASSIGN(const QuantizedLstm lstm, decodeQuantizedLstm(op));
  for (size_t number = 0; number < 4; ++number) {
    const LstmGate& gate = *gatesOf(lstm.cell)[number];
    matrices[2 * number] = {gate.inputWeights, nullptr, op.in(0)};
    matrices[2 * number + 1] = {gate.recurrentWeights, nullptr, *lstm.cell.outputState};
  }
  const Tensor hidden{
      OperandType::TENSOR_QUANT8_ASYMM_SIGNED, {}, lstm.hiddenScale, lstm.hiddenZeroPoint};
  matrices[kProjection] = {lstm.cell.projectionWeights, nullptr, hidden};
  return matrices;
}

Result<void> runQuantizedLstm(const KernelCall& call, const LstmArithmetic& arithmetic) {
  if (call.type() == Op::QUANTIZED_16BIT_LSTM) {
    NNSL_ASSIGN(const LstmCell cell, decode16BitLstm(call));
    runCellOf16Bits(call, cell, arithmetic);
    return {};
  }
  NNSL_ASSIGN(const QuantizedLstm lstm, decodeQuantizedLstm(call));
  QuantizedCell step(call, lstm, arithmetic);
  for (size_t batch = 0; batch < call.in(0).shape[0]; ++batch) step.run(batch);
  return {};
}

KernelList quantizedLstmKernels() {
  return {{Op::QUANTIZED_LSTM, quantizedLstm}, {Op::QUANTIZED_16BIT_LSTM, quantizedLstm}};
}

}  // namespace nnsl::cpu
