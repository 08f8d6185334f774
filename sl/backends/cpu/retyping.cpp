// The passes that change the element types between operations.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/passes.h"
#include "backends/cpu/reference/elements.h"
#include "ops/pooling.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;
using Type = OperandType;

// The reference kernels of these operations compute float16 in wider types too, and round only
// their outputs.
constexpr Op kComputedInFloat32[]{
    Op::ARGMAX,
    Op::ARGMIN,
    Op::AVERAGE_POOL_2D,
    Op::AXIS_ALIGNED_BBOX_TRANSFORM,
    Op::BATCH_MATMUL,
    Op::BIDIRECTIONAL_SEQUENCE_LSTM,
    Op::BIDIRECTIONAL_SEQUENCE_RNN,
    Op::CONV_2D,
    Op::DEPTHWISE_CONV_2D,
    Op::DETECTION_POSTPROCESSING,
    Op::FULLY_CONNECTED,
    Op::GROUPED_CONV_2D,
    Op::INSTANCE_NORMALIZATION,
    Op::L2_NORMALIZATION,
    Op::L2_POOL_2D,
    Op::LOCAL_RESPONSE_NORMALIZATION,
    Op::LOG_SOFTMAX,
    Op::LSTM,
    Op::MAX_POOL_2D,
    Op::RANDOM_MULTINOMIAL,
    Op::REDUCE_PROD,
    Op::RESIZE_BILINEAR,
    Op::RNN,
    Op::ROI_ALIGN,
    Op::ROI_POOLING,
    Op::SOFTMAX,
    Op::SVDF,
    Op::TOPK_V2,
    Op::TRANSPOSE_CONV_2D,
    Op::UNIDIRECTIONAL_SEQUENCE_LSTM,
    Op::UNIDIRECTIONAL_SEQUENCE_RNN,
};

// The pools read float16 themselves if the channels fill the widest vector of any processor.
bool poolsHalves(const Operands& op) {
  constexpr uint32_t kFewestChannels = 16;
  const Op type = op.type();
  return (type == Op::AVERAGE_POOL_2D || type == Op::MAX_POOL_2D || type == Op::L2_POOL_2D) &&
         decodePool(op)->input.channels >= kFewestChannels;
}

bool acceptsBothByteTypes(const Operands& op) {
  const Op type = op.type();
  // These kernels tell the two types apart by other means than their tensors' codings.
  if (type == Op::SELECT || type == Op::CAST) return false;
  return type == Op::CONV_2D || type == Op::DEPTHWISE_CONV_2D || type == Op::FULLY_CONNECTED ||
         isElementwise(op);
}

// NaN is stored as 0, which stands for another number in each of the two types.
bool mayStoreNan(const Operands& op) {
  return op.type() == Op::RSQRT || (op.type() == Op::QUANTIZE && !isQuant8(op.in(0).type));
}

}  // namespace

void computeInFloat32(Schedule& schedule) {
  const auto addWide = [&](uint32_t half) {
    return schedule.addTensor({Type::TENSOR_FLOAT32, schedule.tensors[half].shape});
  };
  const auto isHalf = [&](uint32_t index) {
    return schedule.tensors[index].type == Type::TENSOR_FLOAT16 && !schedule.tensors[index].omitted;
  };
  // A tensor that several operations read is cast only once.
  std::unordered_map<uint32_t, uint32_t> widened;
  schedule.rewriteSteps([&](ScheduleStep& step) {
    if (!isHalf(step.operation->inputs[0]) || poolsHalves(schedule.operandsOf(step)) ||
        !std::count(std::begin(kComputedInFloat32), std::end(kComputedInFloat32),
                    step.operation->type)) {
      return;
    }
    Operation& operation = schedule.rewrite(step);
    for (uint32_t& input : operation.inputs) {
      if (!isHalf(input)) continue;
      const auto [entry, isNew] = widened.try_emplace(input);
      if (isNew) schedule.insertBefore({Op::CAST, {input}, {entry->second = addWide(input)}});
      input = entry->second;
    }
    for (uint32_t& output : operation.outputs) {
      if (!isHalf(output)) continue;
      const uint32_t wide = addWide(output);
      schedule.insertAfter({Op::CAST, {wide}, {output}});
      output = wide;
    }
  });
}

// QUANTIZE's kernels can read 8-bit data too, and then requantize as CONCATENATION does.
void requantizeBeforeJoining(Schedule& schedule) {
  schedule.rewriteSteps([&](ScheduleStep& step) {
    if (step.operation->type != Op::CONCATENATION) return;
    Tensor wanted = schedule.operandsOf(step).out();
    Operation* operation = nullptr;
    for (size_t position = 0; position + 1 < step.operation->inputs.size(); ++position) {
      const uint32_t input = step.operation->inputs[position];
      if (isSameQuantization(schedule.tensors[input], wanted)) continue;
      if (!operation) operation = &schedule.rewrite(step);
      wanted.shape = schedule.tensors[input].shape;
      operation->inputs[position] = schedule.addTensor(wanted);
      schedule.insertBefore({Op::QUANTIZE, {input}, {operation->inputs[position]}});
    }
  });
}

void preferByteType(Schedule& schedule, OperandType type) {
  std::vector<bool> mustKeepType(schedule.tensors.size());
  for (const ScheduleStep& step : schedule.steps) {
    if (step.isPlain && acceptsBothByteTypes(schedule.operandsOf(step))) continue;
    for (const auto* side : {&step.operation->inputs, &step.operation->outputs}) {
      for (const uint32_t index : *side) mustKeepType[index] = true;
    }
  }
  for (const ScheduleStep& step : schedule.steps) {
    const uint32_t index = step.operation->outputs[0];
    Tensor& tensor = schedule.tensors[index];
    if (mustKeepType[index] || schedule.isModelInputOrOutput(index) || !isQuant8(tensor.type) ||
        tensor.type == type || mayStoreNan(schedule.operandsOf(step))) {
      continue;
    }
    tensor.type = type;
    tensor.zeroPoint += types::kUint8.contains(type) ? 128 : -128;
  }
}

}  // namespace nnsl::cpu
