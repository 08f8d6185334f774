// The function that creates each kernel of this folder. Each returns null for a case that its
// kernel does not cover.
#pragma once

#include "backends/cpu/tuned/tuning.h"

namespace nnsl::cpu {

// The cost of copying a byte, and of one simple step on an element, in the units of
// Machine::tasksFor().
constexpr size_t kByteWork = 2, kElementWork = 8;

TunedKernelPtr tuneChain(const ChainGraph& graph, const Machine& machine);
std::unique_ptr<OutputChain> tuneOutputChain(const ChainGraph& graph, uint32_t link,
                                             const Machine& machine);

TunedKernelPtr tuneMovement(const Operands& op, const Machine& machine);
TunedKernelPtr tuneGather(const Operands& op, const Machine& machine);
TunedKernelPtr tuneNearestResize(const Operands& op, const Machine& machine);
TunedKernelPtr tuneBilinearResize(const Operands& op, const Machine& machine);
TunedKernelPtr tuneReduction(const Operands& op, const Machine& machine);
TunedKernelPtr tuneArgExtreme(const Operands& op, const Machine& machine);
TunedKernelPtr tuneTopK(const Operands& op, const Machine& machine);
TunedKernelPtr tuneNormalization(const Operands& op, const Machine& machine);
TunedKernelPtr tuneLocalResponse(const Operands& op, const Machine& machine);

}  // namespace nnsl::cpu
