// Validation of a model as a whole, and inference of its shapes.
#include "model/model.h"

#include "model/oem.h"
#include "model/run_order.h"
#include "model/subgraphs.h"
#include "ops/registry.h"

namespace nnsl {
namespace {

Result<void> checkLifetimes(const ModelDraft& draft, const std::vector<uint32_t>& indexes,
                            Lifetime lifetime, const char* side) {
  for (const uint32_t index : indexes) {
    NNSL_CHECK(draft.operands[index].lifetime == lifetime, "operand ", index, " is an ", side,
               " of the model, and also has a value");
  }
  return {};
}

Result<void> checkOperandsAreComplete(const ModelDraft& draft) {
  for (size_t index = 0; index < draft.operands.size(); ++index) {
    const Operand& operand = draft.operands[index];
    NNSL_CHECK(!types::kPerChannel.contains(operand.type) || !operand.channels.scales.empty(),
               "operand ", index, " is quantized per channel, but has no scales");
    NNSL_CHECK((operand.type == OperandType::MODEL) == (operand.lifetime == Lifetime::Subgraph),
               "operand ", index, " is of type MODEL, but has no model");
  }
  NNSL_TRY(checkLifetimes(draft, draft.inputs, Lifetime::Input, "input"));
  return checkLifetimes(draft, draft.outputs, Lifetime::Output, "output");
}

}  // namespace

Model::Model(ModelDraft draft, Subgraphs subgraphs)
    : draft_(std::move(draft)), subgraphs_(std::move(subgraphs)), nodes_(draft_.operations.size()) {
  tensors_.reserve(draft_.operands.size());
  for (const Operand& operand : draft_.operands) {
    tensors_.push_back(operand.view());
    hasStaticShape_.push_back(isFullySpecified(operand.type, operand.shape));
  }
  for (const auto& entry : subgraphs_) nesting_ = std::max(nesting_, entry.second->nesting_ + 1);
}

Result<std::shared_ptr<const Model>> Model::create(ModelDraft draft, Subgraphs subgraphs) {
  NNSL_TRY(checkOperandsAreComplete(draft));
  std::shared_ptr<Model> model(new Model(std::move(draft), std::move(subgraphs)));
  NNSL_CHECK(model->nesting_ <= kMaxNesting, "models nest deeper than the limit of ", kMaxNesting);
  NNSL_ASSIGN(model->runOrder_, findRunOrder(model->draft_));
  // Signatures are matched before inference, on the declared shapes, as NNAPI does it. A mismatch
  // here makes the model invalid, whereas one that inference finds only marks an operation.
  for (size_t index = 0; index < model->nodes_.size(); ++index) {
    if (model->operations()[index].type == kOemOperation) continue;
    const auto form = validateOperation(model->operandsOf(index));
    const auto valid = form.ok() ? validateSubgraphs(model->draft_, model->operations()[index])
                                 : Result<void>(form.error());
    if (!valid.ok()) return within(valid.error(), describeOperation(*model, index));
    model->nodes_[index].form = *form;
  }
  for (const uint32_t index : model->runOrder_) {
    if (const auto analysed = model->analyse(index); !analysed.ok()) {
      model->nodes_[index].defect = analysed.error();
    }
  }
  return std::shared_ptr<const Model>(model);
}

// Checks an operation's operands, and infers its output shapes if all that they depend on is known.
Result<void> Model::analyse(uint32_t operation) {
  const Operands op = operandsOf(operation);
  NNSL_CHECK(op.type() != kOemOperation, "no device has an OEM operation");
  const Form& form = *nodes_[operation].form;
  NNSL_TRY(checkOperands(op, form));
  if (isControlFlow(op.type())) return {};
  for (size_t position = 0; position < op.inputCount(); ++position) {
    const uint32_t index = op.operation().inputs[position];
    const Lifetime lifetime = draft_.operands[index].lifetime;
    if (lifetime == Lifetime::Omitted) continue;
    const bool mayBeOmitted = lifetime == Lifetime::Input && !draft_.getsAllInputs &&
                              inputSpec(op, form, position).isOptional;
    const bool lacksValue = lifetime != Lifetime::Constant && isParameter(op, form, position);
    if (!hasStaticShape_[index] || mayBeOmitted || lacksValue) return {};
  }
  return inferShapes(operation);
}

Result<void> Model::inferShapes(uint32_t operation) {
  const Operands op = operandsOf(operation);
  std::vector<Shape> shapes(op.outputCount());
  NNSL_TRY(inferOutputShapes(op, *nodes_[operation].form, shapes));
  if (!definitionOf(op.type()).outputsDependOnData) {
    for (size_t position = 0; position < shapes.size(); ++position) {
      NNSL_TRY(checkOutputShape(position, op.out(position).shape, shapes[position]));
    }
    for (size_t position = 0; position < shapes.size(); ++position) {
      const uint32_t index = op.operation().outputs[position];
      tensors_[index].shape = shapes[position];
      hasStaticShape_[index] = true;
    }
  }
  nodes_[operation].isStatic = true;
  return {};
}

std::string describeOperation(const Model& model, size_t operation) {
  return concat("operation ", operation, " (", model.operations()[operation].type, ")");
}

}  // namespace nnsl
