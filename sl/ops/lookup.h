#pragma once

#include "ops/operands.h"

namespace nnsl {

// GATHER or EMBEDDING_LOOKUP: which inputs hold the values and the indexes, and the indexed axis.
struct Gather {
  size_t values;
  size_t indexes;
  uint32_t axis;
};

Result<Gather> decodeGather(const Operands& op);

}  // namespace nnsl
