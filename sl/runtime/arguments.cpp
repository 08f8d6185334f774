#include "runtime/arguments.h"

namespace nnsl::runtime {

Arguments::Arguments(std::shared_ptr<const Compilation> compilation)
    : compilation_(std::move(compilation)),
      model_(compilation_->model()),
      inputs_(model_.inputs().size()),
      outputs_(model_.outputs().size()) {
  request_.inputs.resize(inputs_.size());
  request_.outputs.resize(outputs_.size());
  outcome_.outputs.resize(outputs_.size());
}

Result<void> Arguments::allowPadding(bool allowed) {
  for (const auto* side : {&inputs_, &outputs_}) {
    for (const Binding& binding : *side) {
      if (binding.isSet) return badState("padding must be settled before any argument is set");
    }
  }
  allowsPadding_ = allowed;
  return {};
}

Result<Shape> Arguments::declare(const Port& port, const Shape& further) const {
  NNSL_ASSIGN(const uint32_t index, findPort(model_, port.side, port.position));
  const Operand& operand = model_.draft().operands[index];
  const Shape& inferred = model_.tensors()[index].shape;
  NNSL_ASSIGN(const Shape given, merge(port.shape, further));
  const auto shape = merge(operand.shape, given);
  NNSL_CHECK(shape.ok() && (!model_.hasStaticShape(index) || fits(*shape, inferred)),
             nameOf(port.side), " ", port.position, " has the shape ", inferred, ", not ", given);
  NNSL_TRY(checkedByteSize(operand.type, *shape));
  if ((port.side == Side::Input ? inputs_ : outputs_)[port.position].isSet) {
    return badState(nameOf(port.side), " ", port.position, " is set already");
  }
  return shape;
}

void Arguments::bind(const Port& port, Binding binding, Argument argument) {
  const bool isInput = port.side == Side::Input;
  const uint32_t index = (isInput ? model_.inputs() : model_.outputs())[port.position];
  argument.shape = model_.hasStaticShape(index) ? model_.tensors()[index].shape : binding.declared;
  (isInput ? inputs_ : outputs_)[port.position] = std::move(binding);
  (isInput ? request_.inputs : request_.outputs)[port.position] = std::move(argument);
}

Result<void> Arguments::set(const Port& port, uint8_t* data, size_t length,
                            std::shared_ptr<const Memory> memory) {
  NNSL_ASSIGN(const Shape shape, declare(port, {}));
  const OperandType type = model_.tensors()[*findPort(model_, port.side, port.position)].type;
  NNSL_CHECK(!data == !length, nameOf(port.side), " ", port.position,
             " needs both a buffer and a length, or neither");
  NNSL_CHECK(length <= kMaxOperandBytes, "a length of ", length, " is above the limit of ",
             kMaxOperandBytes);
  if (data && isFullySpecified(type, shape)) {
    const size_t size = shape.count() * elementSize(type);
    NNSL_CHECK(length == size || (length > size && allowsPadding_), nameOf(port.side), " ",
               port.position, " (", type, " ", shape, ") takes ", size, " bytes, not ", length);
  } else {
    NNSL_CHECK(!data || port.side == Side::Output, "the shape ", shape, " of input ", port.position,
               " is not fully known");
  }
  bind(port, {true, shape, nullptr}, {data, length, {}, std::move(memory)});
  return {};
}

Result<void> Arguments::set(const Port& port, std::shared_ptr<DeviceMemory> memory) {
  NNSL_ASSIGN(const Shape shape, declare(port, memory->description().shape()));
  NNSL_CHECK(memory->description().hasRole(compilation_, port.side, port.position),
             "the memory was not described as ", nameOf(port.side), " ", port.position,
             " of this compilation");
  bind(port, {true, shape, std::move(memory)}, {});
  return {};
}

Result<void> Arguments::checkComplete() const {
  for (const Side side : {Side::Input, Side::Output}) {
    const auto& bindings = side == Side::Input ? inputs_ : outputs_;
    for (size_t position = 0; position < bindings.size(); ++position) {
      NNSL_CHECK(bindings[position].isSet, nameOf(side), " ", position, " is not set");
    }
  }
  return {};
}

Result<void> Arguments::checkOutputsAreSpecified() const {
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const Binding& output = outputs_[position];
    const bool isOmitted = !output.deviceMemory && request_.outputs[position].omitted();
    NNSL_CHECK(isOmitted || isFullySpecified(outputTensor(position).type, output.declared),
               "the shape of output ", position, " is not fully known");
  }
  return {};
}

const Tensor& Arguments::outputTensor(size_t position) const {
  return model_.tensors()[model_.outputs()[position]];
}

size_t Arguments::outputSize(size_t position) const {
  return outcome_.outputs[position].shape.count() * elementSize(outputTensor(position).type);
}

Result<void> Arguments::attachDeviceMemories() {
  for (size_t position = 0; position < inputs_.size(); ++position) {
    const Binding& input = inputs_[position];
    if (!input.deviceMemory) continue;
    // AOSP's code for an input that has no data yet.
    const auto contents = input.deviceMemory->read();
    if (!contents.ok()) return opFailed("input ", position, ": ", contents.error().message);
    if (!fits(input.declared, contents->shape)) {
      return opFailed("input ", position, " has the shape ", input.declared,
                      ", but its memory holds ", contents->shape);
    }
    request_.inputs[position] = {contents->memory->data(), contents->size, contents->shape,
                                 contents->memory};
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (!outputs_[position].deviceMemory) continue;
    Argument& output = request_.outputs[position];
    NNSL_ASSIGN(output.memory, outputs_[position].deviceMemory->startWriting(outputSize(position)));
    output.data = output.memory->data();
    output.length = output.memory->size();
  }
  return {};
}

// A device may count on room for a static output, so one that lacks it is left out.
Result<void> Arguments::runOnce() {
  std::optional<Request> reduced;
  bool allStatic = true;
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const Argument& output = request_.outputs[position];
    const bool isStatic = model_.hasStaticShape(model_.outputs()[position]);
    allStatic &= isStatic;
    if (!isStatic || output.omitted() || outputSize(position) <= output.length) continue;
    if (!reduced) reduced = request_;
    reduced->outputs[position] = {nullptr, 0, output.shape, nullptr};
  }
  if (!reduced || !allStatic) NNSL_TRY(compilation_->run(reduced ? *reduced : request_, outcome_));
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const Argument& output = request_.outputs[position];
    outcome_.outputs[position].isSufficient =
        output.omitted() || outputSize(position) <= output.length;
  }
  return {};
}

Result<void> Arguments::run() {
  outcome_.hardwareTime = kUnknownDuration;
  outcome_.argumentsInPlace = 0;
  for (size_t position = 0; position < outputs_.size(); ++position) {
    outcome_.outputs[position] = {request_.outputs[position].shape, true};
  }
  // A device memory whose shape is open grows to what a first run asks for.
  for (bool grows = true; grows;) {
    NNSL_TRY(attachDeviceMemories());
    NNSL_TRY(runOnce());
    grows = false;
    for (size_t position = 0; position < outputs_.size(); ++position) {
      grows |= outputs_[position].deviceMemory && !outcome_.outputs[position].isSufficient;
    }
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const OutputShape& output = outcome_.outputs[position];
    if (output.isSufficient) continue;
    return fail(ResultCode::OUTPUT_INSUFFICIENT_SIZE, "output ", position, " has the shape ",
                output.shape, " and takes ", outputSize(position), " bytes, not ",
                request_.outputs[position].length);
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (const auto& memory = outputs_[position].deviceMemory)
      memory->commit(outcome_.outputs[position].shape);
  }
  return {};
}

}  // namespace nnsl::runtime
