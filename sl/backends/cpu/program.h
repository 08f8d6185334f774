// A model that is compiled for the CPU.
#pragma once

#include <mutex>

#include "backends/cpu/placement.h"
#include "backends/device.h"

namespace nnsl::cpu {

// What all executions with the same input shapes share: the schedule with its kernels, the packed
// weights, and the memory plan.
struct Plan {
  // Without a tuner, every operation runs unchanged on its reference kernel. With `inputs`, the
  // plan is only for executions that have those.
  Plan(const Model& model, const Tuner* tuner, Leeway leeway,
       std::optional<std::vector<InputShape>> inputs);

  bool suits(const Request& request) const;

  std::optional<std::vector<InputShape>> inputs;
  WeightStore weights;
  Schedule schedule;
  std::optional<Placement> placement;
  // Whether one plan serves every execution, whichever inputs it omits.
  bool isUniversal;
};

// If a model leaves its inputs' shapes open, or lets executions omit them, the tuned device makes a
// plan for each set of inputs when it first meets it.
class CpuProgram : public Program {
 public:
  CpuProgram(std::shared_ptr<const Model> model, const Tuner* tuner, const CompileOptions& options);
  Result<std::unique_ptr<Runner>> createRunner() const override;

  const Model& model() const { return *model_; }
  const Tuner* tuner() const { return tuner_; }
  // The plan that was made at compilation. It is null if the model's inputs are open.
  const std::shared_ptr<const Plan>& usualPlan() const { return usual_; }
  // Several threads may call this at once.
  std::shared_ptr<const Plan> planFor(const Request& request) const;

 private:
  std::shared_ptr<const Model> model_;
  const Tuner* tuner_;
  Leeway leeway_;
  std::shared_ptr<const Plan> usual_;
  mutable std::mutex mutex_;
  // The plans for the latest other inputs, with the most recently used first.
  mutable std::vector<std::shared_ptr<const Plan>> recent_;
};

}  // namespace nnsl::cpu
