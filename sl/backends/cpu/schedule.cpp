// Builds a schedule, infers its shapes, folds its constants, and lets passes edit it.
#include "backends/cpu/schedule.h"

#include "backends/cpu/late_kernel.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// Below this many elements, tuning a kernel for one use takes longer than it saves.
constexpr size_t kFewestToTune = 512;

size_t inputElements(const Operands& op) {
  size_t elements = 0;
  for (size_t index = 0; index < op.inputCount(); ++index)
    elements += op.has(index) ? op.in(index).count() : 0;
  return elements;
}

}  // namespace

bool hasEmptyTensor(const Operands& op) {
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (op.has(index) && op.in(index).count() == 0) return true;
  }
  for (size_t index = 0; index < op.outputCount(); ++index) {
    if (op.out(index).count() == 0) return true;
  }
  return false;
}

Schedule::Schedule(const Model& model, const std::vector<InputShape>* inputs)
    : model_(model), knowsInputs_(inputs != nullptr) {
  // The passes nearly always add a few scalars, which should not make the list move.
  constexpr size_t kUsuallyAdded = 16;
  tensors.reserve(model.tensors().size() + kUsuallyAdded);
  tensors.assign(model.tensors().begin(), model.tensors().end());
  for (size_t index = 0; index < tensors.size(); ++index)
    hasStaticShape_.push_back(model.hasStaticShape(index));
  for (size_t position = 0; inputs && position < inputs->size(); ++position) {
    const uint32_t index = model.inputs()[position];
    tensors[index].omitted = !(*inputs)[position];
    tensors[index].shape = (*inputs)[position].value_or(tensors[index].shape);
    hasStaticShape_[index] = true;
  }
  steps.reserve(model.operations().size());
  for (const uint32_t index : model.runOrder()) {
    const Operands op = model.operandsOf(index);
    bool isDynamic = !model.node(index).isStatic || definitionOf(op.type()).outputsDependOnData;
    // An input that the execution omits invalidates what was checked when the model was finished.
    for (size_t position = 0; inputs && position < op.inputCount(); ++position)
      isDynamic |= op.has(position) && tensors[op.operation().inputs[position]].omitted;
    steps.push_back({index, &op.operation(), isDynamic, !isDynamic && !hasEmptyTensor(op)});
  }
}

bool Schedule::isModelInputOrOutput(uint32_t operand) const {
  if (operand >= model_.draft().operands.size()) return false;
  const Lifetime lifetime = model_.draft().operands[operand].lifetime;
  return lifetime == Lifetime::Input || lifetime == Lifetime::Output;
}

std::vector<uint32_t> Schedule::countReaders() const {
  std::vector<uint32_t> readers(tensors.size());
  for (const ScheduleStep& step : steps) {
    for (const uint32_t input : step.operation->inputs) ++readers[input];
  }
  for (const uint32_t output : model_.outputs()) ++readers[output];
  return readers;
}

void Schedule::foldConstants(const Tuner& tuner) {
  std::vector<bool> hasOtherUse(tensors.size());
  for (const ScheduleStep& step : steps) {
    const Operation& operation = *step.operation;
    for (size_t position = 0; position < operation.inputs.size(); ++position) {
      if (!holdsWeights(operation.type, position)) hasOtherUse[operation.inputs[position]] = true;
    }
  }
  removeSteps([&](ScheduleStep& step) {
    if (step.isDynamic) inferShapes(step);
    const Operands op = operandsOf(step);
    if (!step.isPlain || !isFoldable(op)) return false;
    // These two cannot fail. An input that has been folded itself could be released too early.
    const uint32_t output = op.operation().outputs[0];
    const bool canWait = (op.type() == Op::CAST || op.type() == Op::DEQUANTIZE) &&
                         op.out().type == OperandType::TENSOR_FLOAT32 && !hasOtherUse[output] &&
                         !folded_.count(op.operation().inputs[0]);
    if (canWait) postponed_[output] = step.operation;
    return canWait || fold(op, tuner);
  });
}

void Schedule::computeWeights(const ScheduleStep& step, const Tuner& tuner) {
  for (const uint32_t input : step.operation->inputs) {
    if (const auto entry = postponed_.extract(input)) fold({tensors, *entry.mapped()}, tuner);
  }
}

// Makes a step static if all that its shapes depend on is known. If they turn out to be wrong, it
// stays dynamic, and the execution reports the error.
void Schedule::inferShapes(ScheduleStep& step) {
  const Operands op = operandsOf(step);
  const Form& form = *model_.node(step.origin).form;
  if (definitionOf(op.type()).outputsDependOnData) return;
  for (size_t position = 0; position < op.inputCount(); ++position) {
    if (!op.has(position)) continue;
    const uint32_t index = op.operation().inputs[position];
    const bool mayBeOmitted =
        !knowsInputs_ && isModelInputOrOutput(index) && inputSpec(op, form, position).isOptional;
    const bool lacksValue = !op.in(position).data && isParameter(op, form, position);
    if (!hasStaticShape_[index] || mayBeOmitted || lacksValue) return;
  }
  std::vector<Shape> shapes(op.outputCount());
  if (!inferOutputShapes(op, form, shapes).ok()) return;
  for (size_t position = 0; position < shapes.size(); ++position) {
    if (!fits(op.out(position).shape, shapes[position])) return;
  }
  for (size_t position = 0; position < shapes.size(); ++position) {
    tensors[op.operation().outputs[position]].shape = shapes[position];
    hasStaticShape_[op.operation().outputs[position]] = true;
  }
  step.isDynamic = false;
  step.isPlain = !hasEmptyTensor(op);
}

bool Schedule::isFoldable(const Operands& op) const {
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (op.has(index) && !op.in(index).data) return false;
  }
  // An output with more elements than its inputs would only waste memory, and random numbers must
  // be drawn anew in each execution.
  return op.outputCount() == 1 && op.out().count() <= inputElements(op) &&
         op.type() != Op::RANDOM_MULTINOMIAL && !isModelInputOrOutput(op.operation().outputs[0]);
}

// Computes an operation on constants, and returns whether that succeeded. Weights that a model
// computes, for example by DEQUANTIZE, can then be packed like any others.
bool Schedule::fold(const Operands& op, const Tuner& tuner) {
  const uint32_t output = op.operation().outputs[0];
  WeightStore weights;
  const auto kernel =
      inputElements(op) < kFewestToTune ? nullptr : tuner.tune(op, weights, Leeway());
  AlignedBuffer value(op.out().byteSize());
  Workspace workspace;
  tensors[output].data = value.data();
  if (!runKernel(kernel.get(), op, workspace).ok()) {
    tensors[output].data = nullptr;
    return false;
  }
  folded_[output] = std::move(value);
  return true;
}

void Schedule::releaseConstant(uint32_t operand) {
  if (folded_.erase(operand)) tensors[operand].data = nullptr;
}

void Schedule::removeSteps(const std::function<bool(ScheduleStep&)>& isRemoved) {
  size_t kept = 0;
  for (size_t position = 0; position < steps.size(); ++position) {
    if (isRemoved(steps[position])) continue;
    if (kept != position) steps[kept] = std::move(steps[position]);
    ++kept;
  }
  steps.erase(steps.begin() + kept, steps.end());
}

void Schedule::rewriteSteps(const std::function<void(ScheduleStep&)>& visit) {
  // Most models need no insertions, so the list is copied only from the first one on.
  std::vector<ScheduleStep> grown;
  for (ScheduleStep& step : steps) {
    if (step.isPlain) visit(step);
    if (grown.empty() && before_.empty() && after_.empty()) continue;
    if (grown.empty()) std::move(steps.data(), &step, std::back_inserter(grown));
    const uint32_t origin = step.origin;
    for (const Operation* operation : before_) grown.push_back({origin, operation});
    grown.push_back(std::move(step));
    for (const Operation* operation : after_) grown.push_back({origin, operation});
    before_.clear();
    after_.clear();
  }
  if (!grown.empty()) steps = std::move(grown);
}

void Schedule::insertBefore(Operation operation) {
  before_.push_back(&rewritten_.emplace_back(std::move(operation)));
}

void Schedule::insertAfter(Operation operation) {
  after_.push_back(&rewritten_.emplace_back(std::move(operation)));
}

Operation& Schedule::rewrite(ScheduleStep& step) {
  Operation& copy = rewritten_.emplace_back(*step.operation);
  step.operation = &copy;
  return copy;
}

uint32_t Schedule::addTensor(Tensor model) {
  model.data = nullptr;
  tensors.push_back(model);
  hasStaticShape_.push_back(true);
  return tensors.size() - 1;
}

uint32_t Schedule::addScalar(OperandType type, int32_t value) {
  const auto [entry, isNew] = scalars_.try_emplace({type, value});
  if (isNew) tensors[entry->second = addIntegers({}, {value})].type = type;
  return entry->second;
}

uint32_t Schedule::addIntegers(const Shape& shape, std::vector<int32_t> values) {
  const uint32_t index = addTensor({OperandType::TENSOR_INT32, shape});
  tensors[index].data = integers_.emplace_back(std::move(values)).data();
  return index;
}

}  // namespace nnsl::cpu
