#pragma once

#include "backends/cpu/kernel.h"
#include "backends/device.h"

namespace nnsl::cpu {

// Which kernel runs each operation, and where each tensor lies.
class CpuProgram : public Program {
 public:
  struct Step {
    uint32_t operation;
    // Its outputs' shapes are found as it runs.
    bool isDynamic;
    ReferenceKernel reference;
    std::unique_ptr<TunedKernel> tuned;
  };

  // Where the data of an operand without a value lies, unless in the caller's buffer.
  struct Place {
    enum Kind : uint8_t { Fixed, Arena, Buffer } kind = Fixed;
    // It is an input that shapes depend on, which a caller must not change under us.
    bool isParameter = false;
    // Into the arena, or which of the runner's growing buffers.
    size_t offset = 0;
  };

  // Without a tuner, every kernel is the reference.
  CpuProgram(std::shared_ptr<const Model> model, const Tuner* tuner, Span<const uint8_t> saved);
  Result<std::unique_ptr<Runner>> createRunner() const override;
  std::vector<uint8_t> save() const override { return weights_.save(); }
  const WeightStore& weights() const { return weights_; }

  const Model& model() const { return *model_; }
  // The model's tensors, of which more may have data.
  const std::vector<Tensor>& tensors() const { return tensors_; }
  const std::vector<Step>& steps() const { return steps_; }
  const Place& place(size_t operand) const { return places_[operand]; }
  size_t arenaSize() const { return arenaSize_; }
  size_t bufferCount() const { return bufferCount_; }

 private:
  bool fold(const Step& step);
  void placeTensors();

  std::shared_ptr<const Model> model_;
  std::vector<Tensor> tensors_;
  std::vector<AlignedBuffer> folded_;
  WeightStore weights_;
  std::vector<Step> steps_;
  std::vector<Place> places_;
  size_t arenaSize_ = 0;
  size_t bufferCount_ = 0;
};

}  // namespace nnsl::cpu
