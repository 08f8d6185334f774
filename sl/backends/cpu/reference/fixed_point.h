// 16-bit fixed-point functions. The quantized LSTMs' specified results hold the rounding errors of
// gemmlowp's method, which reach several steps, so these follow that method.
#pragma once

#include <cstdint>

namespace nnsl::cpu {

int32_t saturateToInt16(int64_t value);

// The product of two numbers, one of which has 15 fraction bits.
int32_t timesFraction(int32_t a, int32_t b);

// value * 2^bits, rounded or saturated.
int32_t shiftBy(int32_t value, int bits);

// These take a number with `integerBits` of 0 to 6, and give one with 15 fraction bits.
int32_t fixedLogistic(int32_t x, int integerBits);
int32_t fixedTanh(int32_t x, int integerBits);

}  // namespace nnsl::cpu
