#pragma once

#include <array>

#include "ops/operands.h"

namespace nnsl {

// SLICE or STRIDED_SLICE: on each axis, `sizes` elements from `starts` on, `steps` apart.
struct Slice {
  Shape starts;
  Shape sizes;
  std::array<int32_t, kMaxRank> steps;
  // Axes of size 1 that the output does not have.
  AxisSet dropped;
};

Result<Slice> decodeSlice(const Operands& op);

}  // namespace nnsl
