#pragma once

// GCC 12 warns of the undefined values in its own AVX-512 intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {
namespace {

// A Multiplier's two roundings as one sum in 64 bits, of which the high half is kept. With a shift
// s of 1 or more, they come to (x * mantissa + 2^30 + 2^(30 + s)) >> (31 + s), less 2^31 in the sum
// if it is negative. Otherwise x is raised first, by one bit more than the exponent asks.
template <typename S>
class WideRescaler {
  using Ints = typename S::Ints;
  using Longs = typename S::Longs;

 public:
  WideRescaler() = default;
  NNSL_INLINE WideRescaler(Ints mantissas, Ints exponents, bool roundsOnce)
      : mantissas_{mantissas, S::oddLanes(mantissas)},
        right_(greater(~exponents, Ints{})),
        left_(clamped(exponents + 1, Ints{}, splat<Ints>(31))) {
    const Ints shifts = greater(-exponents, Ints{}), pairs[2]{shifts, S::oddLanes(shifts)};
    NNSL_UNROLL for (size_t half = 0; half < 2; ++half) {
      const Longs power = splat<Longs>(int64_t{1} << 30) << (Longs(pairs[half]) & 63);
      rounding_[half] = power + (int64_t{!roundsOnce} << 30);
      negativeRounding_[half] =
          rounding_[half] - (power > (int64_t{1} << 30) ? splat<Longs>(int64_t{1} << 31) : Longs{});
    }
  }

  NNSL_INLINE Ints raise(Ints sums) const {
    const Ints highest = splat<Ints>(INT32_MAX) >> left_;
    return Ints(typename S::Words(clamped(sums, ~highest, highest)) << typename S::Words(left_));
  }

  template <bool kKeepsNegatives>
  NNSL_INLINE Ints apply(Ints sums) const {
    Longs products[2]{S::multiplyEven(sums, mantissas_[0]),
                      S::multiplyEven(S::oddLanes(sums), mantissas_[1])};
    NNSL_UNROLL for (size_t half = 0; half < 2; ++half) {
      products[half] += kKeepsNegatives
                            ? S::bySign(products[half], negativeRounding_[half], rounding_[half])
                            : rounding_[half];
    }
    return S::highHalves(products[0], products[1]) >> right_;
  }

 private:
  Ints mantissas_[2], right_, left_;
  Longs rounding_[2], negativeRounding_[2];
};

}  // namespace
}  // namespace nnsl::cpu
