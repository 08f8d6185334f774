// The node that stands for one partition in TFLite's graph.
#pragma once

#include <list>

#include "plan.h"
#include "program.h"

namespace nnsl::delegate {

class Kernel {
 public:
  Kernel(std::shared_ptr<Plan> plan, PartitionTensors partition)
      : plan_(std::move(plan)), partition_(std::move(partition)) {}

  // Compiles the partition for the shapes that its inputs have now, and resizes its outputs. TFLite
  // calls this before the first run, and again after any resize.
  Result<void> prepare(tfl::Context* context);
  Result<void> invoke(tfl::Context* context);

 private:
  // The partition for one set of input shapes.
  struct Variant {
    std::vector<int64_t> key;
    std::shared_ptr<const tflite::Part> part;
    std::optional<Program> program;
    // The values of the part's `constants`.
    std::vector<Bytes> constants;
    // The arguments of a run. Most are TFLite's own tensors.
    std::vector<Buffer> inputs, outputs;
    // The buffers of the others: int64 tensors as int32, and the next values of states.
    std::vector<std::vector<uint8_t>> stagedInputs, stagedOutputs;
  };

  std::vector<int64_t> key() const;
  Result<Variant> compile() const;
  Result<void> setArguments(Variant& variant, tfl::Tensor* tensors);
  Buffer stateOf(const tflite::State& state, tfl::Tensor* tensors, size_t size);

  std::shared_ptr<Plan> plan_;
  PartitionTensors partition_;
  // The most recently used comes first.
  std::list<Variant> variants_;
  // The generation of the plan's mapping that the first variant fits, or 0 if none does.
  uint64_t generation_ = 0;
};

}  // namespace nnsl::delegate
