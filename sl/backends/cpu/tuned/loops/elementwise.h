#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

// As QuantizedSum does it. The left multiplier is exactly a half, and the right no more.
template <typename S>
void addBytes(const ByteSum& given) {
  using Ints = typename S::Ints;
  const ByteSum sum = given;
  typename S::Rescaler rescalers[2];
  for (size_t i = 0; i < 2; ++i) {
    rescalers[i] =
        typename S::Rescaler(splat<Ints>(sum.mantissas[i]), splat<Ints>(sum.exponents[i]), false);
  }
  const auto rescale = [&](size_t i, Ints value) NNSL_LAMBDA {
    return rescalers[i].template apply<true>(sum.exponents[i] >= 0 ? rescalers[i].raise(value)
                                                                   : value);
  };
  narrowEach<S>(
      typename S::Narrowing(sum.bytes), sum.output, sum.count,
      [&](size_t offset, size_t count) NNSL_LAMBDA {
        const Ints left = loadSteps<S>(sum.left + offset, count, sum.leftCoding) * (1 << 19);
        const Ints right = loadSteps<S>(sum.right + offset, count, sum.rightCoding) * (1 << 20);
        return rescale(1, left + rescale(0, right));
      });
}

template <typename S>
void convert(const Conversion& given) {
  using Floats = typename S::Floats;
  const Conversion op = given;
  const auto real = [&](size_t offset, size_t count) NNSL_LAMBDA {
    if (op.sourceScale == 0)
      return S::loadFloats(static_cast<const float*>(op.source) + offset, count);
    return loadNumbers<S>(static_cast<const uint8_t*>(op.source) + offset, count, op.sourceCoding) *
           op.sourceScale;
  };
  if (op.targetScale == 0) {
    return forEachVector<S>(op.count, [&](size_t offset, size_t count) NNSL_LAMBDA {
      S::storeFloats(static_cast<float*>(op.target) + offset, real(offset, count), count);
    });
  }
  // NaN is stored as 0.
  const Floats forNan = splat<Floats>(float(op.targetCoding.flip - op.targetCoding.zeroPoint)),
               most = splat<Floats>(256.0f);
  narrowEach<S>(typename S::Narrowing({op.targetCoding, 0, UINT8_MAX}),
                static_cast<uint8_t*>(op.target), op.count,
                [&](size_t offset, size_t count) NNSL_LAMBDA {
                  const Floats steps = real(offset, count) / op.targetScale;
                  return roundToInts<S>(steps == steps ? clamped(steps, -most, most) : forNan);
                });
}

// e^x, or with `kLessOne` e^x - 1, to about an ulp. x is n ln 2 + r, and e^r - 1 is its series.
template <typename S, bool kLessOne>
NNSL_INLINE typename S::Floats exponential(typename S::Floats x) {
  using Floats = typename S::Floats;
  constexpr float kLog2E = 1.44269504f, kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;
  // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  x = clamped(x, splat<Floats>(-87.0f), splat<Floats>(88.0f));
  const Floats shifted = S::multiplyAdd(splat<Floats>(kRounder), x, splat<Floats>(kLog2E));
  const Floats n = shifted - kRounder, power = Floats(typename S::Words(shifted) << 23);
  const Floats r =
      S::multiplyAdd(S::multiplyAdd(x, n, splat<Floats>(-kLn2High)), n, splat<Floats>(-kLn2Low));
  Floats series = splat<Floats>(1.0f / 5040);
  constexpr float kTerms[]{1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f};
  NNSL_UNROLL for (const float term : kTerms) series =
      S::multiplyAdd(splat<Floats>(term), series, r);
  return S::multiplyAdd(kLessOne ? power - 1 : power, power, series * r);
}

template <typename S>
void combineFloats(const FloatCombination& given) {
  using Floats = typename S::Floats;
  const FloatCombination op = given;
  const auto each = [&](auto map) NNSL_LAMBDA {
    forEachVector<S>(op.count, [&](size_t offset, size_t count) NNSL_LAMBDA {
      const Floats value =
          map(S::loadFloats(op.left + offset, count), S::loadFloats(op.right + offset, count));
      S::storeFloats(op.output + offset,
                     clamped(value, splat<Floats>(op.low), splat<Floats>(op.high)), count);
    });
  };
  switch (op.map) {
    case FloatMap::Clamp:
      return each([](Floats x, Floats) { return x; });
    case FloatMap::Add:
      return each([](Floats a, Floats b) { return a + b; });
    case FloatMap::Multiply:
      return each([](Floats a, Floats b) { return a * b; });
    case FloatMap::Exp:
      return each([](Floats x, Floats) { return x < -87 ? Floats{} : exponential<S, false>(x); });
    case FloatMap::Sigmoid:
      return each([](Floats x, Floats) {
        return x < -87 ? Floats{} : 1 / (1 + exponential<S, false>(-x));
      });
    case FloatMap::Tanh:
      return each([](Floats x, Floats) {
        const Floats grown = exponential<S, true>(x + x);
        return grown / (grown + 2);
      });
    case FloatMap::HardSwish:
      return each(
          [](Floats x, Floats) { return x * clamped(x + 3, Floats{}, splat<Floats>(6.0f)) / 6; });
  }
}

}  // namespace
}  // namespace nnsl::cpu
