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

}  // namespace nnsl
