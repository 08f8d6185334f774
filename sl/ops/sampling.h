// Operations that hash or draw at random.
#pragma once

#include "ops/operands.h"

namespace nnsl {

// The deprecated sparse kind does not move each hash's buckets past those of the hashes before it.
enum class ProjectionKind { SparseDeprecated = 1, Dense = 2, Sparse = 3 };

// The inputs 0 to 2 are the seeds [hashes, bits], the items, and perhaps a weight for each item.
struct LshProjection {
  ProjectionKind kind;
  uint32_t hashes, bits;
};

Result<LshProjection> decodeLshProjection(const Operands& op);

}  // namespace nnsl
