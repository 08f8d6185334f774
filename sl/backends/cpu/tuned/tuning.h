// What the tuned kernels share. Each `tune` function returns null for what it does not cover.
#pragma once

#include <functional>

#include "backends/cpu/kernel.h"
#include "backends/cpu/tuned/microkernels.h"
#include "backends/cpu/tuned/thread_pool.h"
#include "ops/activation.h"

namespace nnsl::cpu {

struct Machine {
  const Microkernels& kernels;
  ThreadPool& threads;

  const NumberLoops& loopsFor(const Tensor& tensor) const {
    return isQuant8(tensor.type) ? kernels.bytes : kernels.floats;
  }

  // How many tasks `work` is worth, counted in the multiplications of a matrix product.
  size_t tasksFor(size_t work) const {
    // In instructions: about what it costs to hand a task to another core.
    constexpr size_t kSmallestTask = 1500;
    const size_t group = kernels.sumRows ? 4 : kernels.dotForm == DotForm::Pairs ? 2 : 1;
    if (threads.size() == 1 || work < 2 * kSmallestTask * kernels.lanes * group) return 1;
    const size_t worth = work / (kSmallestTask * kernels.lanes * group);
    // A second task for each lets a quick core take from a slow one.
    return worth >= 32 * threads.size() ? 2 * threads.size() : std::min(worth, threads.size());
  }

  // Calls `visit(first, end, thread)` on ranges that cover `count` items, each worth `work`.
  template <typename Visit>
  void forRanges(size_t count, size_t work, const Visit& visit) const {
    const size_t tasks = std::min(count, tasksFor(count * work));
    threads.run(tasks, [&](size_t task, size_t thread) {
      visit(count * task / tasks, count * (task + 1) / tasks, thread);
    });
  }
};

using Tuned = std::unique_ptr<TunedKernel>;

Tuned tuneProduct(const Operands& op, const Machine& machine, WeightStore& weights);
Tuned tuneDepthwise(const Operands& op, const Machine& machine, WeightStore& weights);
Tuned tuneArithmetic(const Operands& op, const Machine& machine);
Tuned tuneUnary(const Operands& op, const Machine& machine);
Tuned tuneConversion(const Operands& op, const Machine& machine);
Tuned tuneConcatenation(const Operands& op, const Machine& machine);
Tuned tuneSoftmax(const Operands& op, const Machine& machine);
Tuned tuneLstm(const Operands& op, const Machine& machine, WeightStore& weights);
Tuned tunePool(const Operands& op, const Machine& machine);
Tuned tuneResize(const Operands& op, const Machine& machine);
Tuned tunePad(const Operands& op);
Tuned tuneMean(const Operands& op);

// A kernel from a function of the call.
template <typename Function>
Tuned kernelOf(Function function) {
  struct Kernel : TunedKernel {
    explicit Kernel(Function given) : function(std::move(given)) {}
    void run(const Call& call) const override { function(call); }
    Function function;
  };
  return std::make_unique<Kernel>(std::move(function));
}

inline ByteCoding codingOf(const Tensor& tensor) {
  const uint8_t flip = types::kUint8.contains(tensor.type) ? 0 : 0x80;
  return {flip, static_cast<uint8_t>(tensor.zeroPoint + flip)};
}

// The top bit that is flipped in what a dot product of quads reads, against an unsigned byte.
inline uint8_t quadFlip(const Microkernels& kernels) {
  return kernels.dotForm == DotForm::SignedQuads ? 0x80 : 0;
}

// With no bias or rescaling.
Epilogue clampingEpilogue(const Tensor& output, Activation activation);

// The bias and multipliers of a layer's channels, repeated or padded to `lanes` values.
class ChannelEpilogue {
 public:
  ChannelEpilogue(const Operands& op, Activation activation, size_t lanes);

  // From a lane on.
  Epilogue from(size_t lane) const;
  // Floats are held as their bits.
  std::vector<uint32_t>& bias() { return bias_; }
  // Gives each lane what `source(lane)` had.
  void reorder(const std::function<size_t(size_t)>& source);

 private:
  Epilogue epilogue_;
  std::vector<uint32_t> bias_;
  std::vector<int32_t> mantissas_, exponents_;
};

}  // namespace nnsl::cpu
