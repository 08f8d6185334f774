// Transcendental functions of a vector of floats. Each is good to about three units in the last
// place. The polynomials are minimax fits of the relative error.
#pragma once

#include "backends/cpu/tuned/elements/loops/batches.h"

namespace nnsl::cpu {
namespace {

template <typename Isa>
struct Functions {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;

  // The natural logarithm of 2, in two parts. The first has so few bits that its product with an
  // exponent is exact.
  static constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;
  // Adding this rounds a float to an integer, which is then in the low bits of the sum.
  static constexpr float kRounder = 0x1.8p23f;
  static constexpr float kInfinity = __builtin_inff();

  NNSL_INLINE static Floats all(float value) { return splat<Floats>(value); }
  NNSL_INLINE static Floats plusProduct(Floats sum, Floats a, float b) {
    return Isa::multiplyAdd(sum, a, all(b));
  }

  // The coefficients start with that of the highest power.
  template <typename... Coefficients>
  NNSL_INLINE static Floats polynomial(Floats x, float first, Coefficients... rest) {
    Floats sum = all(first);
    ((sum = Isa::multiplyAdd(all(rest), sum, x)), ...);
    return sum;
  }

  // e^x is 2^n * (1 + r * slope). The low bits of `exponent` hold n + 127.
  struct Exponential {
    Words exponent;
    Floats r, slope;

    NNSL_INLINE explicit Exponential(Floats x) {
      const Floats shifted = plusProduct(all(kRounder + 127), x, 1.44269504f);
      const Floats n = shifted - (kRounder + 127);
      exponent = Words(shifted);
      r = plusProduct(plusProduct(x, n, -kLn2High), n, -kLn2Low);
      slope = polynomial(r, 0x1.10628ap-7f, 0x1.572a58p-5f, 0x1.5557bp-3f, 0x1.fffdfcp-2f, 1.0f);
    }
    NNSL_INLINE Floats power() const { return Floats(exponent << 23); }
    NNSL_INLINE Floats mantissa() const { return Isa::multiplyAdd(all(1), slope, r); }
  };

  // 2^n may be too large or too small for a normal float, so it is applied in two halves.
  NNSL_INLINE static Floats exp(Floats x) {
    const Exponential parts(Isa::clamp(x, all(-104), all(89)));
    const Words twice = parts.exponent + (127 - Words(all(kRounder))), half = twice >> 1;
    return parts.mantissa() * Floats(half << 23) * Floats((twice - half) << 23);
  }

  // This is quicker, for x up to 0. It gives 0 in place of a subnormal result.
  NNSL_INLINE static Floats expOfNegative(Floats x) {
    const Exponential parts(x);
    return x < -87 ? Floats{} : parts.mantissa() * parts.power();
  }

  // Returns e^x - 1, for x from -87 to 88.
  NNSL_INLINE static Floats expLessOne(Floats x) {
    const Exponential parts(x);
    return Isa::multiplyAdd(parts.power() - 1, parts.power(), parts.slope * parts.r);
  }

  // Returns 1 + e^-x, the reciprocal of the sigmoid. At the upper limit the power is infinite.
  NNSL_INLINE static Floats inverseSigmoid(Floats x) {
    const Exponential parts(Isa::clamp(-x, all(-80), all(89)));
    return Isa::multiplyAdd(all(1), parts.mantissa(), parts.power());
  }

  // The rational function reaches 1 before x reaches the limit, and is cut off there.
  NNSL_INLINE static Floats tanh(Floats x) {
    x = Isa::clamp(x, all(-10), all(10));
    const Floats square = x * x;
    const Floats above =
        polynomial(square, 0x1.cbdfb8p-27f, 0x1.5a3592p-16f, 0x1.ca6aecp-9f, 0x1.1213cap-3f, 1.0f);
    const Floats below =
        polynomial(square, 0x1.a23b42p-21f, 0x1.58d316p-12f, 0x1.a816bep-6f, 0x1.de5f32p-2f, 1.0f);
    return Isa::clamp(x * above / below, all(-1), all(1));
  }

  // x must be positive and normal. It is split into 2^n * m, with m within a factor of sqrt(2) of
  // 1, and the logarithm of m is the series of 2 * artanh((m - 1) / (m + 1)).
  NNSL_INLINE static Floats logOfNormal(Floats x, Ints extraExponent = Ints{}) {
    const Ints exponent = Ints(Words(x) - Words(all(0.70710678f))) >> 23;
    const Floats m = Floats(Words(x) - (Words(exponent) << 23));
    const Floats n = __builtin_convertvector(exponent + extraExponent, Floats);
    const Floats s = (m - 1) / (m + 1);
    const Floats series = polynomial(s * s, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2.0f);
    return plusProduct(Isa::multiplyAdd(n * kLn2Low, series, s), n, kLn2High);
  }

  // The sum moves the bits of the positive normal floats to the lowest int32s.
  NNSL_INLINE static Ints isPositiveNormal(Floats x) {
    return Ints(Words(x) + 0x7f800000) < -0x1000000;
  }

  NNSL_OUTLINE static Floats log(Floats x) {
    const Ints isTiny = x < 0x1p-126f;
    const Floats usual = logOfNormal(isTiny ? x * 0x1p24f : x, isTiny & -24);
    const Floats unusual = x < 0 ? all(__builtin_nanf("")) : x == 0 ? all(-kInfinity) : x;
    return (x > 0) & (x < kInfinity) ? usual : unusual;
  }

  // Up to this magnitude, a multiple of each of the first two parts of pi below is exact.
  static constexpr float kLargestSmallAngle = 8192;

  NNSL_INLINE static Floats sinOfSmallAngle(Floats x) {
    const Floats shifted = plusProduct(all(kRounder), x, 0.318309886f), n = shifted - kRounder;
    const Floats rest = plusProduct(plusProduct(plusProduct(x, n, -3.140625f), n, -0x1.fb6p-11f), n,
                                    0x1.777a5cp-24f);
    // An odd multiple of pi changes the sign.
    const Floats r = Floats(Words(rest) ^ (Words(shifted) << 31)), square = r * r;
    return Isa::multiplyAdd(
        r, r * square,
        polynomial(square, 0x1.5daf4ap-19f, -0x1.9f6f04p-13f, 0x1.110ecep-7f, -0x1.55554cp-3f));
  }

  NNSL_OUTLINE static Floats sin(Floats x) {
    for (size_t lane = 0; lane < Isa::kLanes; ++lane) x[lane] = __builtin_sinf(x[lane]);
    return x;
  }

  NNSL_OUTLINE static Floats power(Floats x, Floats y) {
    for (size_t lane = 0; lane < Isa::kLanes; ++lane) x[lane] = __builtin_powf(x[lane], y[lane]);
    return x;
  }
};

}  // namespace
}  // namespace nnsl::cpu
