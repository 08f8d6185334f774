#pragma once

#include "ops/window.h"

namespace nnsl {

struct Resize {
  Image input;
  Image output;
  bool alignCorners;
  bool halfPixelCenters;
};

Result<Resize> decodeResize(const Operands& op);

}  // namespace nnsl
