#pragma once

#include "ops/operands.h"

namespace nnsl {

// CONCATENATION or PACK: joins `count` inputs, from `first` on, along an axis of the output. In
// CONCATENATION their quantization may differ from the output's.
struct Concatenation {
  size_t first;
  size_t count;
  uint32_t axis;
};

Result<Concatenation> decodeConcatenation(const Operands& op);

// The axis along which the input is cut into equal outputs.
Result<uint32_t> decodeSplit(const Operands& op);

}  // namespace nnsl
