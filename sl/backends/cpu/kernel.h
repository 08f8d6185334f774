// What the CPU program runs: a plain kernel for every operation, and tuned ones where they apply.
#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/weight_store.h"
#include "base/aligned_buffer.h"
#include "base/result.h"
#include "ops/operands.h"

namespace nnsl::cpu {

// What a runner lends to one kernel after another.
struct Workspace {
  AlignedBuffer scratch;
  uint32_t rows = 0;
};

// An operation's operands, with data and final shapes. At least one output is not empty. A kernel
// must not touch a byte outside its tensors: they may be the caller's own buffers.
class Call : public Operands {
 public:
  Call(const Operands& operands, Workspace& workspace)
      : Operands(operands), workspace_(workspace) {}

  // Working memory, which is kept between runs so that a steady state allocates nothing. Each call
  // returns the same area and may discard its contents.
  template <typename T>
  T* scratch(size_t count) const {
    return reinterpret_cast<T*>(workspace_.scratch.reserve(count * sizeof(T)));
  }

  // For an operation whose outputs depend on its data: their real first dimension.
  void keepRows(uint32_t rows) const { workspace_.rows = rows; }

 private:
  Workspace& workspace_;
};

using ReferenceKernel = Result<void> (*)(const Call&);

// `type` is any operation but IF and WHILE.
ReferenceKernel referenceKernel(OperationType type);

// Made for one static operation of one model. Several executions may run it at once.
class TunedKernel {
 public:
  virtual ~TunedKernel() = default;
  virtual void run(const Call& call) const = 0;
};

// Chooses tuned kernels; `nnsl-ref` has none.
class Tuner {
 public:
  virtual ~Tuner() = default;
  // For the device's version: what the kernels were chosen for.
  virtual std::string describe() const = 0;
  // The 8-bit type that products read as it is stored, if there is one.
  virtual std::optional<OperandType> preferredBytes() const = 0;
  // Null leaves the operation to its reference kernel. The operation is static, none of its tensors
  // is empty, and only constants have data.
  virtual std::unique_ptr<TunedKernel> tune(const Operands& op, WeightStore& weights) const = 0;
};

// Fails on a bad setting.
Result<std::unique_ptr<Tuner>> createTuner();

}  // namespace nnsl::cpu
