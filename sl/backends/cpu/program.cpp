#include "backends/cpu/program.h"

#include "backends/cpu/arena.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

bool hasEmptyTensor(const Operands& op) {
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (op.has(index) && op.in(index).count() == 0) return true;
  }
  for (size_t index = 0; index < op.outputCount(); ++index) {
    if (op.out(index).count() == 0) return true;
  }
  return false;
}

}  // namespace

CpuProgram::CpuProgram(std::shared_ptr<const Model> model, const Tuner* tuner,
                       Span<const uint8_t> saved)
    : model_(std::move(model)),
      tensors_(model_->tensors()),
      weights_(saved),
      places_(tensors_.size()) {
  for (const uint32_t index : model_->runOrder()) {
    const Operands op(tensors_, model_->operations()[index]);
    const bool isDynamic =
        !model_->node(index).isStatic || definitionOf(op.type()).outputsDependOnData;
    Step step{index, isDynamic, referenceKernel(op.type()), nullptr};
    if (tuner && !isDynamic && !hasEmptyTensor(op)) {
      if (fold(step)) continue;
      step.tuned = tuner->tune(op, weights_);
    }
    steps_.push_back(std::move(step));
  }
  placeTensors();
}

// Computes an operation on constants now, so that the weights that it makes can be packed.
bool CpuProgram::fold(const Step& step) {
  const Operands op(tensors_, model_->operations()[step.operation]);
  const uint32_t output = op.operation().outputs[0];
  size_t elements = 0;
  for (size_t index = 0; index < op.inputCount(); ++index) {
    if (op.has(index) && !op.in(index).data) return false;
    elements += op.has(index) ? op.in(index).count() : 0;
  }
  if (op.outputCount() > 1 || op.out().count() > elements ||
      op.type() == OperationType::RANDOM_MULTINOMIAL ||
      model_->draft().operands[output].lifetime == Lifetime::Output) {
    return false;
  }
  AlignedBuffer value(op.out().byteSize());
  Workspace workspace;
  tensors_[output].data = value.data();
  if (!step.reference(Call(op, workspace)).ok()) {
    tensors_[output].data = nullptr;
    return false;
  }
  folded_.push_back(std::move(value));
  return true;
}

void CpuProgram::placeTensors() {
  std::vector<size_t> lastUse(tensors_.size());
  for (size_t position = 0; position < steps_.size(); ++position) {
    const Operands op(tensors_, model_->operations()[steps_[position].operation]);
    const Form& form = *model_->node(steps_[position].operation).form;
    for (size_t input = 0; input < op.inputCount(); ++input) {
      lastUse[op.operation().inputs[input]] = position;
      places_[op.operation().inputs[input]].isParameter |= isParameter(op, form, input);
    }
    for (const uint32_t output : op.operation().outputs) lastUse[output] = position;
  }
  for (const auto* ports : {&model_->inputs(), &model_->outputs()}) {
    for (const uint32_t port : *ports) {
      places_[port] = {Place::Buffer, places_[port].isParameter, bufferCount_++};
      lastUse[port] = SIZE_MAX;
    }
  }

  ArenaPlanner arena;
  std::vector<size_t> freeBuffers;
  for (size_t position = 0; position < steps_.size(); ++position) {
    const Operation& operation = model_->operations()[steps_[position].operation];
    for (const uint32_t output : operation.outputs) {
      Place& place = places_[output];
      if (place.kind != Place::Fixed) continue;
      if (model_->hasStaticShape(output) && !definitionOf(operation.type).outputsDependOnData) {
        place = {Place::Arena, false, arena.allocate(tensors_[output].byteSize())};
      } else {
        if (freeBuffers.empty()) freeBuffers.push_back(bufferCount_++);
        place = {Place::Buffer, false, freeBuffers.back()};
        freeBuffers.pop_back();
      }
    }
    for (const auto* side : {&operation.inputs, &operation.outputs}) {
      for (const uint32_t index : *side) {
        if (lastUse[index] != position) continue;
        lastUse[index] = SIZE_MAX;
        const Place& place = places_[index];
        if (place.kind == Place::Arena) arena.release(place.offset, tensors_[index].byteSize());
        if (place.kind == Place::Buffer) freeBuffers.push_back(place.offset);
      }
    }
  }
  arenaSize_ = arena.size();
}

}  // namespace nnsl::cpu
