// The order of the passes that compile a model for the CPU, and the choice of a plan.
#include "backends/cpu/program.h"

#include "backends/cpu/passes.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

// Each plan has its own packed weights, so only a few are kept.
constexpr size_t kMaxRecentPlans = 4;

bool hasOpenInputs(const Model& model) {
  for (const uint32_t input : model.inputs()) {
    if (!model.hasStaticShape(input)) return true;
  }
  for (size_t index = 0; index < model.operations().size(); ++index) {
    if (model.node(index).isStatic) continue;
    const Operands op = model.operandsOf(index);
    for (size_t position = 0; position < op.inputCount(); ++position) {
      const Lifetime lifetime = model.draft().operands[op.operation().inputs[position]].lifetime;
      if (lifetime == Lifetime::Input &&
          inputSpec(op, *model.node(index).form, position).isOptional)
        return true;
    }
  }
  return false;
}

InputShape shapeOf(const Argument& input) {
  return input.omitted() ? InputShape() : InputShape(input.shape);
}

}  // namespace

Plan::Plan(const Model& model, const Tuner* tuner, Leeway leeway,
           std::optional<std::vector<InputShape>> given)
    : inputs(std::move(given)), schedule(model, inputs ? &*inputs : nullptr), isUniversal(!tuner) {
  if (tuner) {
    keepByteWeights(schedule);
    schedule.foldConstants(*tuner);
    const size_t tensorCount = schedule.tensors.size();
    computeInFloat32(schedule);
    requantizeBeforeJoining(schedule);
    moveChannelsLast(schedule);
    cancelTransposes(schedule);
    // Those passes also cast and transpose constants.
    if (schedule.tensors.size() > tensorCount) schedule.foldConstants(*tuner);
    fuseNeighbours(schedule);
    if (const auto bytes = tuner->preferredByteType()) preferByteType(schedule, *bytes);
    formChains(schedule);
    chooseKernels(schedule, *tuner, leeway, weights);
  }
  placement.emplace(schedule, tuner != nullptr);
}

bool Plan::suits(const Request& request) const {
  for (size_t position = 0; !isUniversal && position < request.inputs.size(); ++position) {
    const Argument& input = request.inputs[position];
    if (inputs ? (*inputs)[position] != shapeOf(input) : input.omitted()) return false;
  }
  return true;
}

CpuProgram::CpuProgram(std::shared_ptr<const Model> model, const Tuner* tuner,
                       const CompileOptions& options)
    : model_(std::move(model)),
      tuner_(tuner),
      leeway_{model_->draft().relaxed, options.allowsDynamicQuantization} {
  if (!tuner || !hasOpenInputs(*model_))
    usual_ = std::make_shared<Plan>(*model_, tuner, leeway_, std::nullopt);
}

std::shared_ptr<const Plan> CpuProgram::planFor(const Request& request) const {
  if (usual_ && usual_->suits(request)) return usual_;
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(recent_.begin(), recent_.end(),
                                  [&](const auto& plan) { return plan->suits(request); });
  if (found != recent_.end()) {
    std::rotate(recent_.begin(), found, found + 1);
    return recent_.front();
  }
  if (recent_.size() == kMaxRecentPlans) recent_.pop_back();
  std::vector<InputShape> inputs;
  for (const Argument& input : request.inputs) inputs.push_back(shapeOf(input));
  return *recent_.insert(recent_.begin(),
                         std::make_shared<Plan>(*model_, tuner_, leeway_, std::move(inputs)));
}

}  // namespace nnsl::cpu
