// The constants with which the maps add, multiply and look up 8-bit values.
#pragma once

#include "backends/cpu/tuned/elements/element_loops.h"
#include "ops/operands.h"

namespace nnsl::cpu {

struct ByteMap {
  Map map;
  MapConstants constants;
  // Whether the map takes the operation's two inputs in reverse order.
  bool swapsInputs = false;
};

// For a quantized ADD, SUB or MUL.
ByteMap byteArithmetic(const Operands& op);

// Returns the quickest map that gives `table[stored]` for each stored value of a type. The table
// must outlive the result.
ByteMap byteFunction(const uint8_t* table, const Tensor& input, const Tensor& output);

}  // namespace nnsl::cpu
