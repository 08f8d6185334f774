// NNAPI's rules for the arguments of an execution. A fault that can be seen in the request gives
// BAD_DATA, and one that only computing would reveal gives OP_FAILED, as VTS and CTS expect.
#include "runtime/arguments.h"

#include "ops/registry.h"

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
  for (const Side side : {Side::Input, Side::Output}) {
    for (const Binding& binding : bindings(side)) {
      if (binding.isSet) return badState("padding must be settled before any argument is set");
    }
  }
  allowsPadding_ = allowed;
  return {};
}

// Merges the shapes that the model, the caller and a device memory declare for an argument, which
// must not have been set before.
Result<Shape> Arguments::declaredShape(const ArgumentSpec& spec, const Shape& memoryShape) const {
  NNSL_ASSIGN(const uint32_t index, findArgumentOperand(model_, spec.side, spec.position));
  const Operand& operand = model_.draft().operands[index];
  NNSL_ASSIGN(const Shape given, merge(spec.shape, memoryShape));
  const auto shape = merge(operand.shape, given);
  NNSL_CHECK(shape.ok() && (isTensor(operand.type) || given.rank() == 0), nameOf(spec.side), " ",
             spec.position, " has the shape ", operand.shape, ", not ", given);
  NNSL_TRY(checkedByteSize(operand.type, *shape));
  if (bindings(spec.side)[spec.position].isSet) {
    return badState(nameOf(spec.side), " ", spec.position, " is set already");
  }
  return shape;
}

void Arguments::bind(const ArgumentSpec& spec, Binding binding, Argument argument) {
  const uint32_t index = *findArgumentOperand(model_, spec.side, spec.position);
  argument.shape = model_.hasStaticShape(index) ? model_.tensors()[index].shape : binding.declared;
  if (spec.side == Side::Input) {
    inputs_[spec.position] = std::move(binding);
    request_.inputs[spec.position] = std::move(argument);
  } else {
    outputs_[spec.position] = std::move(binding);
    request_.outputs[spec.position] = std::move(argument);
  }
}

Result<void> Arguments::set(const ArgumentSpec& spec, uint8_t* data, size_t length,
                            std::shared_ptr<const Memory> memory) {
  NNSL_ASSIGN(const Shape shape, declaredShape(spec, {}));
  const OperandType type =
      model_.tensors()[*findArgumentOperand(model_, spec.side, spec.position)].type;
  NNSL_CHECK((data == nullptr) == (length == 0), nameOf(spec.side), " ", spec.position,
             " needs both a buffer and a length, or neither");
  NNSL_CHECK(length <= kMaxOperandBytes, "a length of ", length, " is above the limit of ",
             kMaxOperandBytes);
  if (data && isFullySpecified(type, shape)) {
    const size_t size = shape.count() * elementSize(type);
    NNSL_CHECK(length == size || (length > size && allowsPadding_), nameOf(spec.side), " ",
               spec.position, " (", type, " ", shape, ") takes ", size, " bytes, not ", length);
  } else {
    NNSL_CHECK(!data || spec.side == Side::Output, "the shape ", shape, " of input ", spec.position,
               " is not fully known");
  }
  bind(spec, {true, shape, nullptr}, {data, length, {}, std::move(memory)});
  return {};
}

Result<void> Arguments::set(const ArgumentSpec& spec, std::shared_ptr<DeviceMemory> memory) {
  NNSL_ASSIGN(const Shape shape, declaredShape(spec, memory->description().shape()));
  NNSL_CHECK(memory->description().hasRole(compilation_, spec.side, spec.position),
             "the memory was not described as ", nameOf(spec.side), " ", spec.position,
             " of this compilation");
  const auto& storage = memory->storage();
  bind(spec, {true, shape, memory}, {storage->data(), storage->size(), {}, storage});
  return {};
}

Result<void> Arguments::validate() const {
  // A device memory holds one tensor, so several inputs may share it, but an output needs its own.
  std::set<const DeviceMemory*> used;
  for (const Side side : {Side::Input, Side::Output}) {
    for (size_t position = 0; position < bindings(side).size(); ++position) {
      const Binding& binding = bindings(side)[position];
      NNSL_CHECK(binding.isSet, nameOf(side), " ", position, " is not set");
      if (!binding.deviceMemory) continue;
      const bool isFirstUse = used.insert(binding.deviceMemory.get()).second;
      NNSL_CHECK(isFirstUse || side == Side::Input, "the memory of output ", position,
                 " is also used for an input or another output of this execution");
    }
  }
  return {};
}

Result<void> Arguments::checkOutputsAreSpecified() const {
  for (size_t position = 0; position < outputs_.size(); ++position) {
    NNSL_CHECK(request_.outputs[position].omitted() ||
                   isFullySpecified(outputTensor(position).type, outputs_[position].declared),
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

bool Arguments::hasRoomFor(size_t position) const {
  const Argument& output = request_.outputs[position];
  return output.omitted() || outputSize(position) <= output.length;
}

Result<void> Arguments::checkDeviceMemories() const {
  for (const Binding& output : outputs_) {
    if (output.deviceMemory) NNSL_TRY(output.deviceMemory->checkOwner());
  }
  for (size_t position = 0; position < inputs_.size(); ++position) {
    const auto& memory = inputs_[position].deviceMemory;
    if (!memory) continue;
    NNSL_TRY(memory->checkOwner());
    if (const auto initialized = memory->checkInitialized(); !initialized.ok()) {
      return opFailed("input ", position, ": ", initialized.error().message);
    }
  }
  return {};
}

void Arguments::setOutputsInitialized(bool initialized) const {
  for (const Binding& output : outputs_) {
    if (output.deviceMemory) output.deviceMemory->setInitialized(initialized);
  }
}

// Devices may assume that an output with a static shape has room. If one does not, the execution is
// going to fail, and it runs only to find the shapes of the dynamic outputs, with that one omitted.
Result<void> Arguments::runDevices(const Compilation& compilation) {
  std::optional<Request> reduced;
  bool hasDynamicOutput = false;
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (!model_.hasStaticShape(model_.outputs()[position])) {
      hasDynamicOutput = true;
      continue;
    }
    const Shape& shape = request_.outputs[position].shape;
    NNSL_TRY(checkOutputShape(position, outputs_[position].declared, shape));
    if (hasRoomFor(position)) continue;
    if (!reduced) reduced = request_;
    reduced->outputs[position] = {nullptr, 0, shape, nullptr};
  }
  if (!reduced) return compilation.run(request_, outcome_);
  return hasDynamicOutput ? compilation.run(*reduced, outcome_) : Result<void>();
}

void Arguments::resetOutcome() {
  outcome_.hardwareTime = kUnknownDuration;
  outcome_.argumentsInPlace = 0;
  for (size_t position = 0; position < outputs_.size(); ++position) {
    outcome_.outputs[position] = {request_.outputs[position].shape, true};
  }
}

Result<void> Arguments::run(const Compilation& compilation) {
  resetOutcome();
  setOutputsInitialized(false);
  NNSL_TRY(checkDeviceMemories());
  NNSL_TRY(runDevices(compilation));
  for (size_t position = 0; position < outputs_.size(); ++position) {
    // A driver may call a buffer too small and still leave some dimensions unknown, so its verdict
    // counts as well as the size that the shape implies.
    if (!hasRoomFor(position)) outcome_.outputs[position].isSufficient = false;
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const OutputShape& output = outcome_.outputs[position];
    if (output.isSufficient) continue;
    return fail(ResultCode::OUTPUT_INSUFFICIENT_SIZE, "output ", position, " has the shape ",
                output.shape, " and takes ", outputSize(position), " bytes, not ",
                request_.outputs[position].length);
  }
  setOutputsInitialized(true);
  return {};
}

}  // namespace nnsl::runtime
