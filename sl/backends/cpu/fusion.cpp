// Merges steps into the parameters of their neighbours.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/passes.h"
#include "backends/cpu/reference/elements.h"
#include "ops/convolution.h"
#include "ops/pad.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

constexpr size_t kNone = SIZE_MAX;

bool isConvolution(Op type) { return type == Op::CONV_2D || type == Op::DEPTHWISE_CONV_2D; }

// Replaces a convolution's parameters with those of `conv`, in the form with explicit padding and
// dilation.
void rewriteConvolution(Schedule& schedule, ScheduleStep& step, const Convolution& conv) {
  const WindowAxis &x = conv.window.x, &y = conv.window.y;
  Operation& operation = schedule.rewrite(step);
  const auto append = [&](std::initializer_list<int32_t> values,
                          OperandType type = OperandType::INT32) {
    for (const int32_t value : values) operation.inputs.push_back(schedule.addScalar(type, value));
  };
  operation.inputs.resize(3);
  append({x.padBefore, x.padAfter, y.padBefore, y.padAfter, x.stride, y.stride});
  if (operation.type == Op::DEPTHWISE_CONV_2D)
    append({int32_t(conv.output.channels / conv.input.channels)});
  append({static_cast<int32_t>(conv.activation)});
  append({conv.input.nchw}, OperandType::BOOL);
  append({x.dilation, y.dilation});
}

// Makes `after`, if it is an activation, the fused activation of `before`.
bool absorbActivation(Schedule& schedule, ScheduleStep& before, const ScheduleStep& after) {
  const auto activation = activationOf(after.operation->type);
  const Op type = before.operation->type;
  const Operands op = schedule.operandsOf(before);
  if (!activation || !isSameQuantization(op.out(), schedule.operandsOf(after).out())) return false;
  if (isConvolution(type)) {
    Convolution conv = *decodeConvolution(op);
    if (conv.activation != Activation::None) return false;
    conv.activation = *activation;
    rewriteConvolution(schedule, before, conv);
  } else {
    const bool hasFusedActivation =
        type == Op::ADD || type == Op::SUB || type == Op::MUL || type == Op::FULLY_CONNECTED;
    if (!hasFusedActivation || op.integer(op.inputCount() - 1) != 0) return false;
    schedule.rewrite(before).inputs.back() =
        schedule.addScalar(OperandType::INT32, static_cast<int32_t>(*activation));
  }
  schedule.rewrite(before).outputs = after.operation->outputs;
  return true;
}

// Adds the padding of `before`, if it is a PAD of only the spatial axes, to the convolution
// `after`.
bool absorbPadding(Schedule& schedule, const ScheduleStep& before, ScheduleStep& after) {
  if (before.operation->type != Op::PAD || !isConvolution(after.operation->type)) return false;
  const Pad pad = *decodePad(schedule.operandsOf(before));
  Convolution conv = *decodeConvolution(schedule.operandsOf(after));
  const auto pads = [&](uint32_t axis) { return pad.before[axis] > 0 || pad.after[axis] > 0; };
  if (conv.input.nchw || pads(0) || pads(3)) return false;
  for (const auto& [axis, window] : {std::pair(1, &conv.window.y), std::pair(2, &conv.window.x)}) {
    // A padding wider than the window would make the convolution do useless work. The other limits
    // keep the sums below from overflowing.
    if (std::max(pad.before[axis], pad.after[axis]) > window->span() ||
        window->span() > INT16_MAX || std::max(window->padBefore, window->padAfter) > INT16_MAX)
      return false;
    window->padBefore += pad.before[axis];
    window->padAfter += pad.after[axis];
  }
  rewriteConvolution(schedule, after, conv);
  return true;
}

// Merges two steps if it can, where `after` alone reads the output of `before`. The step that is no
// longer needed is left with a null operation.
void fusePair(Schedule& schedule, ScheduleStep& before, ScheduleStep& after) {
  if (absorbActivation(schedule, before, after)) {
    after.operation = nullptr;
  } else if (absorbPadding(schedule, before, after)) {
    schedule.rewrite(after).inputs[0] = before.operation->inputs[0];
    before.operation = nullptr;
  }
}

}  // namespace

void fuseNeighbours(Schedule& schedule) {
  std::vector<ScheduleStep>& steps = schedule.steps;
  const std::vector<uint32_t> readers = schedule.countReaders();
  std::vector<size_t> writer(schedule.tensors.size(), kNone);
  for (size_t position = 0; position < steps.size(); ++position) {
    const uint32_t link = steps[position].operation->inputs[0];
    if (steps[position].isPlain && writer[link] != kNone && readers[link] == 1)
      fusePair(schedule, steps[writer[link]], steps[position]);
    // If this step has gone into the one before it, that one now writes its output.
    const size_t survivor = steps[position].operation ? position : writer[link];
    if (steps[survivor].isPlain) writer[steps[survivor].operation->outputs[0]] = survivor;
  }
  schedule.removeSteps([](const ScheduleStep& step) { return step.operation == nullptr; });
}

}  // namespace nnsl::cpu
