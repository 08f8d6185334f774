// The one judge of whether a tensor's values are wrong. The conformance suite and the library's
// own verification call it directly, and Python's `nnsl compare` calls it through the native
// module, so they always agree.
#pragma once

#include "base/span.h"
#include "nnsl/codes.h"

namespace nnsl {

// An element may differ from its expected value e by up to
//   absolute + relative * |e| + ofLargest * (the largest finite |e| in the tensor).
// Quantized values are compared as they are stored, so their tolerance is in quantization steps.
struct Tolerance {
  double absolute = 0, relative = 0, ofLargest = 0;
};

// Returns the tolerance of AOSP's tests for one operation. `halfPrecision` says that the model
// computes in float16 or is relaxed. `steps` applies to 8-bit types.
Tolerance aospTolerance(OperandType type, bool halfPrecision, unsigned steps);

// Returns the tolerance for a layer of a real model. Its sums are far longer than those of AOSP's
// tests, so floats also get a share of the tensor's largest value. Integers with no scale, such as
// indexes, must be exact.
Tolerance layerTolerance(OperandType type, float scale, bool relaxed, unsigned steps);

struct Judgement {
  size_t wrongCount = 0;
  // The index of the first wrong element, if there is one.
  size_t firstWrong = 0;
  double largestDifference = 0;
  // The largest difference as a multiple of what is allowed. An element is wrong above 1.
  double largestRatio = 0;
};

// Compares `actual`, which must be as long as `expected`, element by element. No tolerance applies
// to NaN and the infinities: each matches only itself, and is infinitely far from anything else.
Judgement judge(OperandType type, const uint8_t* actual, Span<const uint8_t> expected,
                const Tolerance& tolerance);

// Returns the stored value of one element. The data may have any alignment.
double elementAt(OperandType type, const uint8_t* data, size_t index);

}  // namespace nnsl
