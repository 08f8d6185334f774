#pragma once

#include "ops/operands.h"

namespace nnsl {

// Reflect mirrors about the outermost element; Symmetric repeats it.
enum class PadMode { Reflect, Symmetric, Constant };

// How many elements are added on each axis. PAD fills them with a real zero, and PAD_V2 with its
// input 2, which for quantized data is a stored value.
struct Pad {
  Shape before;
  Shape after;
  PadMode mode;
};

Result<Pad> decodePad(const Operands& op);

}  // namespace nnsl
