// The logistic function and tanh in 16-bit fixed point, built from an exponential and a reciprocal.
#include "backends/cpu/reference/fixed_point.h"

namespace nnsl::cpu {
namespace {

constexpr int32_t kAlmostOne = INT16_MAX;

int32_t fixed(double value, int fractionBits = 15) {
  return std::lround(std::ldexp(value, fractionBits));
}

// Returns e^x for x from -1/4 to 0, from four terms of the Taylor series around -1/8.
int32_t expNearZero(int32_t x) {
  const int32_t d = x + fixed(0.125), d2 = timesFraction(d, d), d3 = timesFraction(d2, d);
  const int32_t higher =
      shiftBy(timesFraction(shiftBy(timesFraction(d2, d2), -2) + d3, fixed(1.0 / 3)) + d2, -1);
  const int32_t atCenter = fixed(std::exp(-0.125));
  return saturateToInt16(atCenter + timesFraction(atCenter, d + higher));
}

// Returns e^-magnitude. The series covers the part below a quarter, and each higher bit of the
// magnitude contributes a constant factor.
int32_t expOfNegative(int32_t magnitude, int integerBits) {
  const int fractionBits = 15 - integerBits;
  if (magnitude == 0) return kAlmostOne;
  if (magnitude > (32 << fractionBits)) return 0;
  const int32_t quarter = 1 << (fractionBits - 2);
  const int32_t quarters = (magnitude - 1) / quarter;
  int32_t result = expNearZero(shiftBy(quarters * quarter - magnitude, integerBits));
  for (int bit = 0; quarters >> bit; ++bit) {
    if (quarters >> bit & 1)
      result = timesFraction(result, fixed(std::exp(-std::ldexp(1, bit - 2))));
  }
  return result;
}

// Returns 2 / (1 + x) with 13 fraction bits, for x from 0 to 1, by three Newton-Raphson iterations.
int32_t twoOverOnePlus(int32_t x) {
  const int32_t half = (x + kAlmostOne + 1) / 2;
  int32_t estimate = fixed(48.0 / 17, 13) + timesFraction(half, fixed(-32.0 / 17, 13));
  for (int step = 0; step < 3; ++step) {
    estimate += shiftBy(timesFraction(estimate, fixed(1, 13) - timesFraction(half, estimate)), 2);
  }
  return estimate;
}

}  // namespace

int32_t fixedLogistic(int32_t x, int integerBits) {
  if (x == 0) return fixed(0.5);
  const int32_t above = shiftBy(twoOverOnePlus(expOfNegative(std::abs(x), integerBits)), 1);
  return x > 0 ? above : kAlmostOne - above;
}

int32_t fixedTanh(int32_t x, int integerBits) {
  if (x == 0) return 0;
  const int32_t power = expOfNegative(std::abs(x), integerBits + 1);
  const int32_t above = shiftBy(twoOverOnePlus(power) - fixed(1, 13), 2);
  return x > 0 ? above : -above;
}

}  // namespace nnsl::cpu
