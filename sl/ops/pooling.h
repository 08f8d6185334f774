#pragma once

#include "ops/activation.h"
#include "ops/window.h"

namespace nnsl {

// Padding takes no part in a pool: an average is over the cells inside the image.
struct Pool {
  Image input;
  Image output;
  Window window;
  Activation activation;
};

Result<Pool> decodePool(const Operands& op);

// The cells of the input, from `low` up to `high`, under the window of an output position.
inline Range<int64_t> coveredCells(const WindowAxis& axis, uint32_t output, uint32_t extent) {
  const int64_t first = axis.source(output, 0);
  return {std::max<int64_t>(first, 0), std::min<int64_t>(first + axis.size, extent)};
}

}  // namespace nnsl
