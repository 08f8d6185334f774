// The interfaces of the CPU kernels. Every operation has a reference kernel, which is simple and
// slow. A tuner replaces it with a SIMD kernel where there is one.
#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/weight_store.h"
#include "base/aligned_buffer.h"
#include "base/result.h"
#include "ops/operands.h"

namespace nnsl::cpu {

// The state that a runner lends to each kernel in turn. The kernel sets the last two members
// through its KernelCall.
struct Workspace {
  AlignedBuffer scratch;
  uint32_t rows = 0;
  bool isLeftToReference = false;
};

// What a kernel receives: an operation's operands, with their data and final shapes. At least one
// output is not empty. A kernel must not touch a byte outside its tensors, which may be the
// caller's own buffers.
class KernelCall : public Operands {
 public:
  KernelCall(const Operands& operands, Workspace& workspace)
      : Operands(operands), workspace_(workspace) {}

  // Returns working memory, which is kept between runs so that repeated executions allocate
  // nothing. Each call returns the same area, and may discard its contents.
  template <typename T>
  T* scratch(size_t count) const {
    return reinterpret_cast<T*>(workspace_.scratch.reserve(count * sizeof(T)));
  }

  // If the size of the outputs depends on the data, the kernel reports their actual first dimension
  // with this.
  void keepRows(uint32_t rows) const { workspace_.rows = rows; }

  // A tuned kernel calls this if it meets invalid data. The reference kernel then runs, and reports
  // the error.
  void leaveToReference() const { workspace_.isLeftToReference = true; }

 private:
  Workspace& workspace_;
};

using ReferenceKernel = Result<void> (*)(const KernelCall&);

// Returns the reference kernel of any operation except IF and WHILE.
ReferenceKernel referenceKernel(OperationType type);

// Element-wise operations that follow a kernel, and that the kernel applies to each block of its
// output while that block is still in the cache.
class OutputChain {
 public:
  virtual ~OutputChain() = default;
  // Replaces the `count` elements at `data`, which are the output's elements from flat index
  // `first` on, by the chain's results, whose elements have the same size. The chain's other
  // operands are the last inputs of `call`. Several threads may call this at once.
  virtual void run(const KernelCall& call, void* data, size_t first, size_t count) const = 0;
};

// A kernel that is specialized for one operation of one model, with fixed shapes. Several
// executions may run it at once.
class TunedKernel {
 public:
  virtual ~TunedKernel() = default;
  virtual void run(const KernelCall& call) const = 0;
  // Takes the chain and returns true if the kernel can apply it to its output. From then on, the
  // calls have further inputs, and their output has the type of the chain's result.
  virtual bool append(std::unique_ptr<OutputChain>&) { return false; }
  // Takes the kernel that computes input 0 and returns true, if it is quicker to run the two in
  // turns on a few lines at a time. From then on, input 0 of the calls is that kernel's.
  virtual bool prepend(std::unique_ptr<TunedKernel>&) { return false; }
  // Whether the kernel's one output may have the same memory as an input with as many elements of
  // the same size.
  virtual bool worksInPlace() const { return false; }
  // Whether run() reads the data of an input. It does not if it has a packed copy of a constant.
  virtual bool readsInput(size_t /*position*/) const { return true; }
};

// Runs an operation on a tuned kernel, or on its reference kernel if that is null.
inline Result<void> runKernel(const TunedKernel* tuned, const Operands& op, Workspace& workspace) {
  const KernelCall call(op, workspace);
  workspace.isLeftToReference = !tuned;
  if (tuned) tuned->run(call);
  return workspace.isLeftToReference ? referenceKernel(op.type())(call) : Result<void>();
}

// Element-wise operations whose outputs all have the same number of elements, in execution order.
// A reshape may be among them. `whole` lists the inputs and outputs of the chain as one operation.
struct ChainGraph {
  Span<const Operands> members;
  const Operation& whole;
};

// The ways in which a float32 kernel may give up precision for speed.
struct Leeway {
  bool allowsFloat16 = false;
  // See CompileOptions.
  bool allowsDynamicQuantization = false;
};

// Chooses the tuned kernels for a model.
class Tuner {
 public:
  virtual ~Tuner() = default;
  // Names the instruction set that the kernels use, for the device's version.
  virtual std::string describe() const = 0;
  // Returns the 8-bit type that the dot-product instructions read without conversion, if there is
  // one.
  virtual std::optional<OperandType> preferredByteType() const = 0;
  // Returns null to leave the operation to its reference kernel. The operation's shapes are fixed,
  // none of its tensors is empty, and only constants have data.
  virtual std::unique_ptr<TunedKernel> tune(const Operands& op, WeightStore& weights,
                                            Leeway leeway) const = 0;
  // These two never return null. The second is for a chain with one output, which takes the place
  // of its input `link`. The calls then do not have that input.
  virtual std::unique_ptr<TunedKernel> tuneChain(const ChainGraph& graph) const = 0;
  virtual std::unique_ptr<OutputChain> tuneOutputChain(const ChainGraph& graph,
                                                       uint32_t link) const = 0;
};

// Fails if the `isa` or `threads` setting is invalid.
Result<std::unique_ptr<Tuner>> createTuner();

}  // namespace nnsl::cpu
