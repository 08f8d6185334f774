// LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM in float32, with the gates' weights as one matrix.
#include "ops/lstm.h"

#include "backends/cpu/tuned/packed_matrix.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kFirstState = 18, kStepsAtOnce = 48;

// Matrices, one below the other, as the weights of a fully connected layer.
PackedMatrix stacked(const std::vector<const Tensor*>& matrices,
                     const std::vector<const Tensor*>& biases, const Microkernels& kernels,
                     WeightStore& store) {
  const auto joined = [](const std::vector<const Tensor*>& parts) {
    std::vector<float> values;
    for (const Tensor* part : parts) {
      if (part)
        values.insert(values.end(), part->read<float>(), part->read<float>() + part->count());
    }
    return values;
  };
  std::vector<float> weights = joined(matrices), bias = joined(biases);
  const uint32_t depth = matrices[0]->shape.last(), rows = weights.size() / depth;
  bias.resize(rows);
  Tensor tensors[3];
  tensors[1].shape = {rows, depth}, tensors[1].data = weights.data();
  tensors[2].shape = {rows}, tensors[2].data = bias.data();
  const Operation layer{OperationType::FULLY_CONNECTED, {0, 1, 2}, {0}};
  return PackedMatrix({{tensors, 3}, layer}, Activation::None, 1, kernels, store);
}

// Those that a sigmoid opens come first.
std::vector<const Tensor*> ofGates(const LstmCell& cell, const Tensor* LstmGate::* member) {
  std::vector<const Tensor*> tensors{cell.output.*member, cell.forget.*member, cell.cell.*member};
  if (cell.hasInputGate()) tensors.insert(tensors.end() - 1, cell.input.*member);
  return tensors;
}

class TunedLstm : public TunedKernel {
 public:
  TunedLstm(const Lstm& lstm, const Microkernels& kernels, WeightStore& store)
      : kernels_(kernels),
        sequence_(lstm.sequence),
        units_(lstm.forward.units),
        outputs_(lstm.forward.outputSize),
        gates_(lstm.forward.hasInputGate() ? 4 : 3),
        gateRow_(roundUp(gates_ * units_, kMaxLanes)),
        cellBound_(lstm.cellClip > 0 ? lstm.cellClip : INFINITY),
        projectionBound_(lstm.projectionClip > 0 ? lstm.projectionClip : INFINITY),
        fed_(stacked(ofGates(lstm.forward, &LstmGate::inputWeights),
                     ofGates(lstm.forward, &LstmGate::bias), kernels, store)),
        recurrent_(
            stacked(ofGates(lstm.forward, &LstmGate::recurrentWeights), {}, kernels, store)) {
    if (const Tensor* weights = lstm.forward.projectionWeights)
      projection_.emplace(stacked({weights}, {lstm.forward.projectionBias}, kernels, store));
  }

  void run(const Call& call) const override {
    const bool isStep = call.type() == OperationType::LSTM;
    if (isStep) std::memset(call.out(0).data, 0, call.out(0).byteSize());
    float* const fed = call.scratch<float>((kStepsAtOnce + 1) * gateRow_ + units_ + outputs_);
    float *const gates = fed + kStepsAtOnce * gateRow_, *const memory = gates + gateRow_,
                 *const state = memory + units_;
    for (size_t batch = 0; batch < sequence_.batches; ++batch) {
      std::copy_n(call.in(kFirstState).read<float>() + batch * outputs_, outputs_, state);
      std::copy_n(call.in(kFirstState + 1).read<float>() + batch * units_, units_, memory);
      for (size_t time = 0; time < sequence_.steps; ++time) {
        if (time % kStepsAtOnce == 0) feed(call.in(0), batch, time, fed);
        step(fed + time % kStepsAtOnce * gateRow_, gates, memory, state);
        std::copy_n(
            state, outputs_,
            call.out(isStep ? 3 : 0).write<float>() + sequence_.row(time, batch) * outputs_);
      }
      if (call.outputCount() == 1) continue;
      std::copy_n(state, outputs_, call.out(1).write<float>() + batch * outputs_);
      std::copy_n(memory, units_, call.out(2).write<float>() + batch * units_);
    }
  }

 private:
  void multiply(const PackedMatrix& matrix, const uint8_t* const* starts, size_t count,
                float* output, const float* bias = nullptr) const {
    const size_t offset = 0;
    matrix.multiply({starts, count, &offset, 1, matrix.steps()}, nullptr, 0, matrix.tileCount(),
                    reinterpret_cast<uint8_t*>(output), gateRow_ * sizeof(float), bias);
  }

  void multiply(const PackedMatrix& matrix, const float* input, float* output,
                const float* bias = nullptr) const {
    const auto* start = reinterpret_cast<const uint8_t*>(input);
    multiply(matrix, &start, 1, output, bias);
  }

  // What the inputs of the next steps add to the gates.
  void feed(const Tensor& input, size_t batch, size_t first, float* fed) const {
    const size_t count = std::min(kStepsAtOnce, sequence_.steps - first);
    const uint8_t* starts[kStepsAtOnce];
    for (size_t time = 0; time < count; ++time)
      starts[time] = input.read<uint8_t>() +
                     sequence_.row(first + time, batch) * input.shape.last() * sizeof(float);
    multiply(fed_, starts, count, fed);
  }

  void step(const float* fed, float* gates, float* memory, float* state) const {
    const auto map = [&](FloatMap kind, const float* left, const float* right, float* output,
                         size_t count, float bound = INFINITY) {
      kernels_.combineFloats({kind, left, right, count, -bound, bound, output});
    };
    float *const shown = gates, *const kept = gates + units_,
                 *const candidate = gates + (gates_ - 1) * units_;
    multiply(recurrent_, state, gates, fed);
    map(FloatMap::Sigmoid, gates, gates, gates, (gates_ - 1) * units_);
    map(FloatMap::Tanh, candidate, candidate, candidate, units_);
    for (size_t unit = 0; unit < units_; ++unit) {
      const float admitted = gates_ == 4 ? kept[units_ + unit] : 1 - kept[unit];
      memory[unit] = Range<float>{-cellBound_, cellBound_}.clamp(kept[unit] * memory[unit] +
                                                                 admitted * candidate[unit]);
    }
    map(FloatMap::Tanh, memory, memory, candidate, units_);
    map(FloatMap::Multiply, shown, candidate, projection_ ? shown : state, units_);
    if (!projection_) return;
    multiply(*projection_, shown, state);
    map(FloatMap::Clamp, state, state, state, outputs_, projectionBound_);
  }

  const Microkernels& kernels_;
  Sequence sequence_;
  size_t units_, outputs_, gates_, gateRow_;
  float cellBound_, projectionBound_;
  PackedMatrix fed_, recurrent_;
  std::optional<PackedMatrix> projection_;
};

}  // namespace

Tuned tuneLstm(const Operands& op, const Machine& machine, WeightStore& weights) {
  const auto lstm = decodeLstm(op);
  if (!lstm.ok() || lstm->activation != CellActivation::Tanh) return nullptr;
  for (size_t position = 1; position < op.inputCount(); ++position) {
    const bool isState = position == kFirstState || position == kFirstState + 1;
    if (!isState && op.has(position) && !op.in(position).data) return nullptr;
  }
  const LstmGate& gate = lstm->forward.forget;
  if (gate.peepholeWeights || gate.normWeights) return nullptr;
  return std::make_unique<TunedLstm>(*lstm, machine.kernels, weights);
}

}  // namespace nnsl::cpu
