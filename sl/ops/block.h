// Operations that trade blocks of pixels for channels or batches.
#pragma once

#include "ops/window.h"

namespace nnsl {

struct Blocks {
  Image input;
  Image output;
  uint32_t height, width;
  // Only SPACE_TO_BATCH_ND pads, with real zeros.
  uint32_t padTop, padBottom, padLeft, padRight;
};

Result<Blocks> decodeBlocks(const Operands& op);

}  // namespace nnsl
