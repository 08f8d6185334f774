// What the interfaces of all inner loops (microkernels) share. Each loop takes one struct of
// arguments.
//
// The loops' files are compiled with other flags than the rest. So this header must have no inline
// functions: the linker could pick a copy with AVX-512 instructions for every caller.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnsl::cpu {

// The loops treat all 8-bit data as unsigned. A stored byte is XORed with `flip`, which is 0x80 for
// int8 and 0 for uint8, and `zeroPoint` is the zero point after that.
struct ByteCoding {
  uint8_t flip;
  uint8_t zeroPoint;
};

// The coding of an 8-bit output, and the range to which its activation clamps it.
struct ByteOutput {
  ByteCoding coding;
  uint8_t low, high;
};

constexpr size_t kMaxLanes = 16;

template <typename Arguments>
using Loop = void (*)(const Arguments&);

}  // namespace nnsl::cpu
