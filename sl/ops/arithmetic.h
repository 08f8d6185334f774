#pragma once

#include "ops/activation.h"

namespace nnsl {

// The inputs 0 and 1 are broadcast against each other.
struct Arithmetic {
  Activation activation;
};

Result<Arithmetic> decodeArithmetic(const Operands& op);

}  // namespace nnsl
