// Which operations are element-wise, and so can be joined into chains.
#pragma once

#include <optional>

#include "ops/operands.h"

namespace nnsl::cpu {

// The most operations in one chain.
constexpr size_t kMaxChainLength = 24;

// Whether each element of the output depends on only one element of each input.
bool isElementwise(const Operands& op);

// Whether an operation changes only the shape of its input.
bool isReshape(OperationType type);

// Returns how many inputs of an element-wise operation, or of a reshape, hold data. The others,
// which follow them, are parameters.
size_t dataInputCount(const Operands& op);

// Returns the fused activation that does the same as an operation, if there is one.
std::optional<Activation> activationOf(OperationType type);

}  // namespace nnsl::cpu
