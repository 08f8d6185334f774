#pragma once

#include "ops/operands.h"

namespace nnsl {

// How many elements are added on each axis. PAD fills them with a real zero.
struct Pad {
  Shape before;
  Shape after;
};

Result<Pad> decodePad(const Operands& op);

}  // namespace nnsl
