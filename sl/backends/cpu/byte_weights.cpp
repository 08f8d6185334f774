// Keeps the weights of a model with dynamic-range quantization as bytes, which is a quarter of the
// memory that folding their DEQUANTIZE would take.
#include "backends/cpu/passes.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// Smaller weights are not worth the time that widening them adds to each execution.
constexpr size_t kFewestWeights = 1024;

// The kernels take constant weights that are symmetric, with at most one scale for each output
// channel.
bool suitsKernels(const Tensor& weights) {
  if (!weights.data || elementSize(weights.type) > 1 || weights.count() < kFewestWeights)
    return false;
  if (weights.channels) return weights.channels->axis == 0;
  return weights.zeroPoint == (types::kUint8.contains(weights.type) ? 128 : 0);
}

bool takesByteWeights(const Operands& op) {
  return (op.type() == Op::CONV_2D || op.type() == Op::FULLY_CONNECTED ||
          op.type() == Op::TRANSPOSE_CONV_2D) &&
         op.in(0).type == OperandType::TENSOR_FLOAT32;
}

}  // namespace

void keepByteWeights(Schedule& schedule) {
  // This maps each suitable DEQUANTIZE's output to its input.
  std::unordered_map<uint32_t, uint32_t> sources;
  schedule.rewriteSteps([&](ScheduleStep& step) {
    const Operands op = schedule.operandsOf(step);
    if (op.type() == Op::DEQUANTIZE && suitsKernels(op.in(0))) {
      sources[op.operation().outputs[0]] = op.operation().inputs[0];
    } else if (takesByteWeights(op)) {
      const auto found = sources.find(op.operation().inputs[1]);
      if (found != sources.end()) schedule.rewrite(step).inputs[1] = found->second;
    }
  });
  if (sources.empty()) return;
  const std::vector<uint32_t> readers = schedule.countReaders();
  schedule.removeSteps([&](const ScheduleStep& step) {
    const uint32_t output = step.operation->outputs[0];
    return readers[output] == 0 && sources.count(output) > 0;
  });
}

}  // namespace nnsl::cpu
