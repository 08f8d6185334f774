// Tunes a kernel during an execution, for a step whose shapes, parameters or weights are not known
// before.
#pragma once

#include "backends/cpu/kernel.h"
#include "ops/definition.h"

namespace nnsl::cpu {

// Whether an input holds weights or a bias, which a tuned kernel wants to pack.
bool holdsWeights(OperationType type, size_t position);

// Belongs to one step of one runner. It keeps its kernel for as long as what that was tuned for
// stays the same, so that repeated executions allocate nothing.
class LateKernel {
 public:
  // Returns the kernel for an operation as an execution has it, or null for the reference kernel.
  // `planned` is the same operation before any execution, when only its constants have data.
  // `form` is null if the operation's parameters are all constants.
  const TunedKernel* find(const Tuner& tuner, const Operands& op, const Operands& planned,
                          const Form* form);

 private:
  bool suits(const Operands& op) const;
  void keepValue(const Operands& op, size_t position);

  // The operands that the kernel was tuned for: the inputs, followed by the outputs.
  std::vector<Tensor> tensors_;
  // The inputs that the kernel takes for constants although they are none, each with a copy.
  std::vector<std::pair<size_t, AlignedBuffer>> values_;
  std::optional<WeightStore> weights_;
  std::unique_ptr<TunedKernel> kernel_;
};

}  // namespace nnsl::cpu
