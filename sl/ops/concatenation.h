#pragma once

#include "ops/operands.h"

namespace nnsl {

// Joins the first `count` inputs. Their quantization may differ from the output's.
struct Concatenation {
  size_t count;
  uint32_t axis;
};

Result<Concatenation> decodeConcatenation(const Operands& op);

}  // namespace nnsl
