// What the matrix engine's kernels share, and the function that creates each of them.
#pragma once

#include "backends/cpu/tuned/tuning.h"
#include "ops/convolution.h"

namespace nnsl::cpu {

// A kernel that can apply a chain of element-wise operations to its output.
class ChainedKernel : public TunedKernel {
 public:
  bool append(std::unique_ptr<OutputChain>& chain) override {
    chain_ = std::move(chain);
    return true;
  }

 protected:
  // `isConstant` says that inputs 1 and 2, the weights and the bias, are packed.
  ChainedKernel(const Operands& op, const Machine& machine, bool isConstant)
      : machine_(machine), elementBytes_(elementSize(op.out().type)), isConstant_(isConstant) {}

  bool readsInput(size_t position) const override {
    return !isConstant_ || (position != 1 && position != 2);
  }

  // Returns the address of an element of the output.
  uint8_t* outputAt(const KernelCall& call, size_t index) const {
    return call.out().write<uint8_t>() + index * elementBytes_;
  }

  // Must be called once for each range of the output's elements, when they are all written.
  void finish(const KernelCall& call, size_t first, size_t count) const {
    if (chain_) chain_->run(call, outputAt(call, first), first, count);
  }

  // Does that for the whole output, in parallel.
  void finishAll(const KernelCall& call) const {
    // This is about what a chain costs for one element, as Machine::tasksFor() counts it.
    constexpr size_t kWorkOfElement = 16;
    if (!chain_) return;
    machine_.forRanges(call.out().count(), kWorkOfElement,
                       [&](size_t first, size_t end, size_t) { finish(call, first, end - first); });
  }

  // Calls `work(task, scratch)` for each task, in parallel. `scratchBytes` must be a multiple of a
  // cache line.
  template <typename Work>
  void runTasks(const KernelCall& call, size_t tasks, size_t scratchBytes, const Work& work) const {
    uint8_t* const scratch =
        call.scratch<uint8_t>(scratchBytes * (tasks > 1 ? machine_.threads.size() : 1));
    machine_.threads.run(
        tasks, [&](size_t task, size_t thread) { work(task, scratch + thread * scratchBytes); });
  }

  const Machine machine_;
  const size_t elementBytes_;
  std::unique_ptr<OutputChain> chain_;

 private:
  bool isConstant_;
};

// A kernel that can also compute a few lines of its output at a time, into other memory.
class LineProducer {
 public:
  virtual const Image& outputImage() const = 0;
  virtual size_t scratchBytes() const = 0;
  // The cost of the whole output, as Machine::tasksFor() counts it.
  virtual size_t work() const = 0;
  // Writes the lines from `first` up to `end`, which count through all batches, to `target`. Of the
  // call's inputs it reads only the first.
  virtual void computeLines(const KernelCall& call, size_t first, size_t end, uint8_t* target,
                            uint8_t* scratch) const = 0;

 protected:
  ~LineProducer() = default;
};

inline bool hasConstantWeights(const Operands& op) { return op.in(1).data && op.in(2).data; }

// Each of these returns null for a case that its kernel does not cover.
TunedKernelPtr tuneConvolution(const Operands& op, const Convolution& conv, const Machine& machine,
                               WeightStore& store);
TunedKernelPtr tuneWinograd(const Operands& op, const Convolution& conv, const Machine& machine,
                            WeightStore& store);
TunedKernelPtr tuneDynamicQuantization(const Operands& op, const Convolution& conv,
                                       const Machine& machine, WeightStore& store);
TunedKernelPtr tuneTransposed(const Operands& op, const Convolution& conv, const Machine& machine,
                              WeightStore& store);
TunedKernelPtr tuneDepthwise(const Operands& op, const Convolution& conv, const Machine& machine,
                             WeightStore& store);
TunedKernelPtr tuneMatmul(const Operands& op, const Machine& machine, WeightStore& store);
TunedKernelPtr tuneSmallMatmul(const Operands& op, const Machine& machine);
TunedKernelPtr tunePool(const Operands& op, const Machine& machine);
TunedKernelPtr tuneLstm(const Operands& op, const Machine& machine, WeightStore& store);
TunedKernelPtr tuneQuantizedLstm(const Operands& op, const Machine& machine, WeightStore& store);
TunedKernelPtr tuneRnn(const Operands& op, const Machine& machine, WeightStore& store);
TunedKernelPtr tuneSvdf(const Operands& op, const Machine& machine, WeightStore& store);

}  // namespace nnsl::cpu
