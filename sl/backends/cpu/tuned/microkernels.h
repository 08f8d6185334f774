// The interface between the tuned kernels and the inner loops (microkernels) that each instruction
// set supplies. Each loop takes one struct of arguments.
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

// The two input columns between which an output column lies, and the weight of `high`.
struct ColumnBlend {
  uint32_t low, high;
  float weight;
};

// One output row of a bilinear resize. `down` is the weight of the bottom input row.
struct BlendRow {
  const void *top, *bottom;
  float down;
  const ColumnBlend* columns;
  size_t width, channels;
  ByteCoding coding;
  void* output;
};

// An 8-bit ADD. The left input must be the one with the larger scale.
struct ByteSum {
  const uint8_t *left, *right;
  size_t count;
  ByteCoding leftCoding, rightCoding;
  // The multipliers of the right input and of the result.
  int32_t mantissas[2], exponents[2];
  ByteOutput bytes;
  uint8_t* output;
};

// Converts real values to another type, rounding as the reference kernels do. A scale of 0 means
// float32.
struct Conversion {
  const void* source;
  void* target;
  size_t count;
  float sourceScale, targetScale;
  ByteCoding sourceCoding, targetCoding;
};

enum class FloatMap : uint8_t { Clamp, Add, Multiply, Exp, Sigmoid, Tanh, HardSwish };

// Applies a function to floats, and clamps the results. Only Add and Multiply use `right`, but it
// must always be readable.
struct FloatCombination {
  FloatMap map;
  const float *left, *right;
  size_t count;
  float low, high;
  float* output;
};

constexpr size_t kMaxLanes = 16;

template <typename Arguments>
using Loop = void (*)(const Arguments&);

// The loops that exist both for floats and for 8-bit data.
struct NumberLoops {
  Loop<BlendRow> blend;
};

// All the loops of one instruction set.
struct Microkernels {
  size_t lanes;
  NumberLoops floats, bytes;
  Loop<Conversion> convert;
  Loop<ByteSum> addBytes;
  Loop<FloatCombination> combineFloats;
};

extern const Microkernels kPortable, kAvx2, kAvx512, kNeon;

}  // namespace nnsl::cpu
