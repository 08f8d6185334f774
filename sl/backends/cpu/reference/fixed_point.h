// 16-bit fixed-point functions for the quantized LSTMs. Their specified results include the
// rounding errors of gemmlowp's method, which reach several steps, so these functions follow that
// method.
#pragma once

#include "backends/cpu/requantize.h"

namespace nnsl::cpu {

inline int32_t saturateToInt16(int64_t value) {
  return std::clamp<int64_t>(value, INT16_MIN, INT16_MAX);
}

// Multiplies two 16-bit numbers, one of which has 15 fraction bits. The result has the format of
// the other.
inline int32_t timesFraction(int32_t a, int32_t b) {
  return saturateToInt16((a * b + (1 << 14)) >> 15);
}

// Returns value * 2^bits. A right shift rounds, and a left shift saturates to 16 bits.
inline int32_t shiftBy(int32_t value, int bits) {
  return bits < 0 ? roundingShiftRight(value, -bits)
                  : saturateToInt16(value * (int64_t{1} << bits));
}

constexpr int kMostIntegerBits = 6;

// These take a 16-bit number with up to kMostIntegerBits, and return one with 15 fraction bits.
int32_t fixedLogistic(int32_t x, int integerBits);
int32_t fixedTanh(int32_t x, int integerBits);

}  // namespace nnsl::cpu
