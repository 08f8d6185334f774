#pragma once

#include "ops/operands.h"

namespace nnsl {

// MEAN and the REDUCE operations.
struct Reduction {
  AxisSet axes;
  bool keepDimensions;
};

Result<Reduction> decodeReduction(const Operands& op);

// The axis that ARGMAX or ARGMIN searches.
Result<uint32_t> decodeArgExtreme(const Operands& op);

// How many values TOPK_V2 keeps from the last axis.
Result<uint32_t> decodeTopK(const Operands& op);

}  // namespace nnsl
