// Operations that reorder or repeat a tensor's elements.
#pragma once

#include "ops/operands.h"

namespace nnsl {

// For each axis of the output, the axis of the input that it comes from.
Result<Shape> decodeTranspose(const Operands& op);

// Reads the axis as [groups, rest], and transposes that.
struct ChannelShuffle {
  uint32_t groups;
  uint32_t axis;
};

Result<ChannelShuffle> decodeChannelShuffle(const Operands& op);

// The axis to reverse.
Result<uint32_t> decodeReverse(const Operands& op);

// How often each axis is repeated.
Result<Shape> decodeTile(const Operands& op);

}  // namespace nnsl
