// The checks that NNAPI makes while a model is built, one operand or operation at a time.
#include "model/builder.h"

#include <cmath>

#include "model/oem.h"
#include "model/subgraphs.h"
#include "ops/registry.h"

namespace nnsl {
namespace {

// A copy of an operation, renumbered to refer to a table of only its own operands. This lets one
// operation be validated without making a Tensor for every operand of the model.
struct IsolatedOperation {
  IsolatedOperation(const ModelDraft& draft, const Operation& whole) : operation(whole) {
    for (auto* side : {&operation.inputs, &operation.outputs}) {
      for (uint32_t& index : *side) {
        tensors.push_back(draft.operands[index].view());
        index = tensors.size() - 1;
      }
    }
  }
  Operands operands() const { return {tensors, operation}; }

  Operation operation;
  std::vector<Tensor> tensors;
};

}  // namespace

Result<Operand*> ModelBuilder::find(int64_t index) {
  NNSL_CHECK(static_cast<uint64_t>(index) < draft_.operands.size(), "there is no operand ", index,
             " among ", draft_.operands.size());
  return &draft_.operands[index];
}

Result<void> ModelBuilder::addOperand(OperandType type, const Shape& shape, float scale,
                                      int32_t zeroPoint) {
  NNSL_CHECK(draft_.operands.size() < kMaxOperands,
             "the model has more operands than the limit of ", kMaxOperands);
  if (type == kOemScalar || type == kOemTensor) {
    // Only the OEM operation may use such an operand, so its bytes are never interpreted. With an
    // ordinary type of one byte in the draft, no other code needs to know of the OEM types.
    NNSL_TRY(addOperand(shape.rank() ? OperandType::TENSOR_BOOL8 : OperandType::BOOL, shape, 0, 0));
    oemOperands_.insert(draft_.operands.size() - 1);
    return {};
  }
  if (const auto valid = validateOperandType(type, shape, scale, zeroPoint); !valid.ok()) {
    return within(valid.error(), "operand ", draft_.operands.size());
  }
  Operand& operand = draft_.operands.emplace_back();
  operand.type = type;
  operand.shape = shape;
  operand.scale = scale;
  operand.zeroPoint = zeroPoint;
  return {};
}

Result<void> ModelBuilder::setChannels(int32_t index, uint32_t axis, Span<const float> scales) {
  NNSL_ASSIGN(Operand * operand, find(index));
  NNSL_CHECK(types::kPerChannel.contains(operand->type), "operand ", index, " is ", operand->type,
             ", which has no scale for each channel");
  const Shape& shape = operand->shape;
  NNSL_CHECK(axis < shape.rank() && shape[axis] > 0 && shape[axis] == scales.size(), "operand ",
             index, " has the shape ", shape, ", which does not suit ", scales.size(),
             " scales along axis ", axis);
  for (const float scale : scales) {
    NNSL_CHECK(scale > 0 && std::isfinite(scale), "operand ", index, " has the scale ", scale);
  }
  operand->channels = {axis, {scales.begin(), scales.end()}};
  return {};
}

Result<void> ModelBuilder::setValue(int32_t index, Bytes value) {
  NNSL_ASSIGN(Operand * operand, find(index));
  if (oemOperands_.count(index)) return omit(index);
  NNSL_CHECK(operand->type != OperandType::MODEL, "operand ", index, " takes a model, not bytes");
  NNSL_CHECK(isFullySpecified(operand->type, operand->shape), "operand ", index,
             " is given a value, but its shape ", operand->shape, " is not fully known");
  const size_t size = operand->view().byteSize();
  NNSL_CHECK(value.size() == size, "operand ", index, " (", operand->type, " ", operand->shape,
             ") takes ", size, " bytes, not ", value.size());
  const bool isAligned =
      reinterpret_cast<uintptr_t>(value.data()) % elementSize(operand->type) == 0;
  operand->value =
      size > kLargestCopiedValue && isAligned ? value : Bytes::copyOf(value.data(), size);
  operand->lifetime = Lifetime::Constant;
  return {};
}

Result<void> ModelBuilder::omit(int32_t index) {
  NNSL_ASSIGN(Operand * operand, find(index));
  operand->lifetime = Lifetime::Omitted;
  operand->value = {};
  return {};
}

Result<void> ModelBuilder::setSubgraph(int32_t index, std::shared_ptr<const Model> subgraph) {
  NNSL_ASSIGN(Operand * operand, find(index));
  NNSL_CHECK(operand->type == OperandType::MODEL, "operand ", index, " is ", operand->type,
             ", not MODEL");
  subgraphs_[index] = subgraph;
  operand->subgraph = {subgraph, &subgraph->draft()};
  operand->lifetime = Lifetime::Subgraph;
  return {};
}

Result<const Form*> ModelBuilder::validate(const Operation& operation) const {
  for (const auto* side : {&operation.inputs, &operation.outputs}) {
    for (const uint32_t index : *side) {
      NNSL_CHECK(index < draft_.operands.size(), "there is no operand ", index, " among ",
                 draft_.operands.size());
      NNSL_CHECK(operation.type == kOemOperation || !oemOperands_.count(index), "operand ", index,
                 " has an OEM type, which only the OEM operation takes");
    }
  }
  if (operation.type == kOemOperation) return nullptr;
  NNSL_ASSIGN(const Form* form, validateOperation(IsolatedOperation(draft_, operation).operands()));
  NNSL_TRY(validateSubgraphs(draft_, operation));
  return form;
}

Result<void> ModelBuilder::addOperation(Operation operation) {
  NNSL_CHECK(draft_.operations.size() < kMaxOperations,
             "the model has more operations than the limit of ", kMaxOperations);
  const auto form = validate(operation);
  if (!form.ok()) {
    return within(form.error(), "operation ", draft_.operations.size(), " (", operation.type, ")");
  }
  forms_.resize(draft_.operations.size());
  forms_.push_back(*form);
  draft_.operations.push_back(std::move(operation));
  return {};
}

Result<void> ModelBuilder::identify(std::vector<uint32_t> inputs, std::vector<uint32_t> outputs) {
  std::vector<bool> isTaken(draft_.operands.size());
  for (const auto* side : {&inputs, &outputs}) {
    for (const uint32_t index : *side) {
      NNSL_ASSIGN(const Operand* operand, find(index));
      NNSL_CHECK(operand->lifetime == Lifetime::Temporary && !isTaken[index], "operand ", index,
                 " has a value, or is an input or an output already");
      isTaken[index] = true;
    }
  }
  NNSL_CHECK(draft_.inputs.empty() && draft_.outputs.empty(),
             "the model has its inputs and outputs already");
  for (const uint32_t index : inputs) draft_.operands[index].lifetime = Lifetime::Input;
  for (const uint32_t index : outputs) draft_.operands[index].lifetime = Lifetime::Output;
  draft_.inputs = std::move(inputs);
  draft_.outputs = std::move(outputs);
  return {};
}

// Copies constant parameters, such as a new shape or a padding, out of shared memory. Buffer sizes
// are derived from them, so a client must not be able to change them after validation.
void ModelBuilder::copyParameters() {
  for (size_t index = 0; index < draft_.operations.size(); ++index) {
    const Operation& operation = draft_.operations[index];
    if (operation.type == kOemOperation) continue;
    for (size_t position = 0; position < operation.inputs.size(); ++position) {
      Bytes& value = draft_.operands[operation.inputs[position]].value;
      if (value.memory() && inputSpec({{}, operation}, *forms_[index], position).isParameter) {
        value = Bytes::copyOf(value.data(), value.size());
      }
    }
  }
}

Result<std::shared_ptr<const Model>> ModelBuilder::finish() {
  NNSL_CHECK(!draft_.operations.empty(), "the model has no operation");
  NNSL_CHECK(!draft_.inputs.empty(), "the model has no input");
  NNSL_CHECK(!draft_.outputs.empty(), "the model has no output");
  copyParameters();
  return Model::create(std::move(draft_), std::move(subgraphs_));
}

}  // namespace nnsl
