#include "backends/cpu/schedule.h"

#include "backends/cpu/reference/elements.h"
#include "ops/pad.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

constexpr size_t kNone = SIZE_MAX;

bool hasEmptyTensor(const Operands& op) {
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (op.has(index) && op.in(index).count() == 0) return true;
  }
  for (size_t index = 0; index < op.outputCount(); ++index) {
    if (op.out(index).count() == 0) return true;
  }
  return false;
}

bool isConvolution(Op type) { return type == Op::CONV_2D || type == Op::DEPTHWISE_CONV_2D; }

std::optional<Activation> activationOf(Op type) {
  if (type == Op::RELU) return Activation::Relu;
  if (type == Op::RELU1) return Activation::Relu1;
  return type == Op::RELU6 ? std::optional(Activation::Relu6) : std::nullopt;
}

bool takesEitherSign(const Operands& op) {
  const Op type = op.type();
  return isConvolution(type) || type == Op::FULLY_CONNECTED || type == Op::ADD ||
         type == Op::QUANTIZE || type == Op::DEQUANTIZE;
}

}  // namespace

Schedule::Schedule(const Model& model) : tensors(model.tensors()), model_(model) {
  steps.reserve(model.operations().size());
  for (const uint32_t index : model.runOrder()) {
    const Operands op = model.operandsOf(index);
    const bool isDynamic =
        !model.node(index).isStatic || definitionOf(op.type()).outputsDependOnData;
    steps.push_back({index, &op.operation(), isDynamic, !isDynamic && !hasEmptyTensor(op), false,
                     referenceKernel(op.type())});
  }
}

bool Schedule::isPort(uint32_t operand) const {
  const Lifetime lifetime = model_.draft().operands[operand].lifetime;
  return lifetime == Lifetime::Input || lifetime == Lifetime::Output;
}

void Schedule::foldConstants() {
  size_t kept = 0;
  for (Step& step : steps) {
    if (!step.isPlain || !fold(step)) std::swap(steps[kept++], step);
  }
  steps.resize(kept);
}

// Computes an operation on constants now, so that the weights that it makes can be packed.
bool Schedule::fold(const Step& step) {
  const Operands op = operandsOf(step);
  const uint32_t output = op.operation().outputs[0];
  size_t elements = 0;
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (op.has(index) && !op.in(index).data) return false;
    elements += op.has(index) ? op.in(index).count() : 0;
  }
  if (op.outputCount() > 1 || op.out().count() > elements || op.type() == Op::RANDOM_MULTINOMIAL ||
      isPort(output))
    return false;
  AlignedBuffer value(op.out().byteSize());
  Workspace workspace;
  tensors[output].data = value.data();
  if (!step.reference(Call(op, workspace)).ok()) {
    tensors[output].data = nullptr;
    return false;
  }
  folded_.push_back(std::move(value));
  return true;
}

void Schedule::fuse() {
  std::vector<uint32_t> readers(tensors.size());
  std::vector<size_t> writer(tensors.size(), kNone);
  for (const Step& step : steps) {
    for (const uint32_t input : step.operation->inputs) ++readers[input];
  }
  for (size_t position = 0; position < steps.size(); ++position) {
    const uint32_t link = steps[position].operation->inputs[0];
    const bool isPrivate = writer[link] != kNone && readers[link] == 1 && !isPort(link);
    const bool isGone = steps[position].isPlain && isPrivate &&
                        absorb(steps[writer[link]], steps[position]) && !steps[position].operation;
    const size_t owner = isGone ? writer[link] : position;
    if (steps[owner].isPlain) writer[steps[owner].operation->outputs[0]] = owner;
  }
  steps.erase(
      std::remove_if(steps.begin(), steps.end(), [](const Step& step) { return !step.operation; }),
      steps.end());
}

// One of the two steps loses its operation.
bool Schedule::absorb(Step& before, Step& after) {
  if (absorbActivation(before, after)) return after.operation = nullptr, true;
  const bool requantizes = before.operation->type == Op::DEQUANTIZE &&
                           after.operation->type == Op::QUANTIZE &&
                           isQuant8(operandsOf(before).in(0).type) &&
                           types::kFloat32.contains(operandsOf(before).out().type);
  if (!requantizes && !absorbPadding(before, after)) return false;
  rewrite(after).inputs[0] = std::exchange(before.operation, nullptr)->inputs[0];
  return true;
}

bool Schedule::absorbActivation(Step& before, const Step& after) {
  const auto activation = activationOf(after.operation->type);
  const Op type = before.operation->type;
  const Operands op = operandsOf(before);
  if (!activation || !isSameQuantization(op.out(), operandsOf(after).out())) return false;
  if (isConvolution(type)) {
    Convolution conv = *decodeConvolution(op);
    if (std::exchange(conv.activation, *activation) != Activation::None) return false;
    rewriteConvolution(before, conv);
  } else {
    const bool hasOne =
        type == Op::ADD || type == Op::SUB || type == Op::MUL || type == Op::FULLY_CONNECTED;
    if (!hasOne || op.integer(op.inputCount() - 1) != 0) return false;
    rewrite(before).inputs.back() =
        addScalar(OperandType::INT32, static_cast<int32_t>(*activation));
  }
  rewrite(before).outputs = after.operation->outputs;
  return true;
}

bool Schedule::absorbPadding(const Step& before, Step& after) {
  if (before.operation->type != Op::PAD || !isConvolution(after.operation->type)) return false;
  const Pad pad = *decodePad(operandsOf(before));
  Convolution conv = *decodeConvolution(operandsOf(after));
  if (conv.input.nchw || (pad.before[0] | pad.after[0] | pad.before[3] | pad.after[3]))
    return false;
  for (const auto& [axis, window] : {std::pair(1, &conv.window.y), std::pair(2, &conv.window.x)}) {
    if (std::max(pad.before[axis], pad.after[axis]) > window->span() ||
        window->span() > INT16_MAX || std::max(window->padBefore, window->padAfter) > INT16_MAX)
      return false;
    window->padBefore += pad.before[axis];
    window->padAfter += pad.after[axis];
  }
  rewriteConvolution(after, conv);
  return true;
}

Operation& Schedule::rewrite(Step& step) {
  step.isRewritten = true;
  Operation& copy = rewritten_.emplace_back(*step.operation);
  step.operation = &copy;
  return copy;
}

// In the form with explicit padding and dilation.
void Schedule::rewriteConvolution(Step& step, const Convolution& conv) {
  const WindowAxis &x = conv.window.x, &y = conv.window.y;
  Operation& operation = rewrite(step);
  const auto append = [&](std::initializer_list<int32_t> values,
                          OperandType type = OperandType::INT32) {
    for (const int32_t value : values) operation.inputs.push_back(addScalar(type, value));
  };
  operation.inputs.resize(3);
  append({x.padBefore, x.padAfter, y.padBefore, y.padAfter, x.stride, y.stride});
  if (operation.type == Op::DEPTHWISE_CONV_2D)
    append({int32_t(conv.output.channels / conv.input.channels)});
  append({static_cast<int32_t>(conv.activation)});
  append({conv.input.nchw}, OperandType::BOOL);
  append({x.dilation, y.dilation});
}

uint32_t Schedule::addScalar(OperandType type, int32_t value) {
  tensors.push_back({type, {}, 0, 0, nullptr, &scalars_.emplace_back(value)});
  return tensors.size() - 1;
}

void Schedule::prefer(OperandType bytes) {
  std::vector<bool> isFixed(tensors.size());
  for (const Step& step : steps) {
    if (step.isPlain && takesEitherSign(operandsOf(step))) continue;
    for (const auto* side : {&step.operation->inputs, &step.operation->outputs}) {
      for (const uint32_t index : *side) isFixed[index] = true;
    }
  }
  for (Step& step : steps) {
    if (!step.isPlain || !takesEitherSign(operandsOf(step))) continue;
    step.isRewritten = true;
    const uint32_t index = step.operation->outputs[0];
    Tensor& tensor = tensors[index];
    if (isFixed[index] || isPort(index) || !isQuant8(tensor.type) || tensor.type == bytes) continue;
    tensor.type = bytes;
    tensor.zeroPoint += types::kUint8.contains(bytes) ? 128 : -128;
  }
}

}  // namespace nnsl::cpu
