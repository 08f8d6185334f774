#pragma once

#include "ops/activation.h"

namespace nnsl {

// The inputs 0 to 2 are the data, read as [batches, depth], the weights [units, depth] and the
// bias.
struct FullyConnected {
  uint32_t batches, depth, units;
  Activation activation;
};

Result<FullyConnected> decodeFullyConnected(const Operands& op);

}  // namespace nnsl
