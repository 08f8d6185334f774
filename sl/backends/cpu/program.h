#pragma once

#include "backends/cpu/placement.h"
#include "backends/device.h"

namespace nnsl::cpu {

// Which kernel runs each operation, and where each tensor lies.
class CpuProgram : public Program {
 public:
  // Without a tuner, every operation runs as the model has it, on its reference kernel.
  CpuProgram(std::shared_ptr<const Model> model, const Tuner* tuner, Span<const uint8_t> saved);
  Result<std::unique_ptr<Runner>> createRunner() const override;
  std::vector<uint8_t> save() const override { return weights_.save(); }
  const WeightStore& weights() const { return weights_; }

  const Model& model() const { return *model_; }
  const Schedule& schedule() const { return schedule_; }
  const Placement& placement() const { return *placement_; }

 private:
  std::shared_ptr<const Model> model_;
  WeightStore weights_;
  Schedule schedule_;
  std::optional<Placement> placement_;
};

}  // namespace nnsl::cpu
