#pragma once

#include <bitset>

#include "ops/operands.h"

namespace nnsl {

struct Reduction {
  std::bitset<kMaxRank> axes;
  bool keepDimensions;
};

Result<Reduction> decodeReduction(const Operands& op);

}  // namespace nnsl
