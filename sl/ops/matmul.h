#pragma once

#include "ops/operands.h"

namespace nnsl {

// [..., rows, depth] times [..., depth, columns], after either is transposed if its flag says so.
struct Matmul {
  Shape leftBatches, rightBatches, batches;
  uint32_t rows, depth, columns;
  bool transposeLeft, transposeRight;
};

Result<Matmul> decodeMatmul(const Operands& op);

}  // namespace nnsl
