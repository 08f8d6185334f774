// What the x86 instruction sets share: exact fixed-point rescaling, for which they have no
// instruction.
#pragma once

// GCC 12 warns about the deliberately undefined values in its own AVX-512 intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

// Applies a Multiplier in each lane, with both of its roundings folded into one 64-bit addition.
//
// For a right shift s of 1 or more, the result is (x * mantissa + 2^30 + 2^(30 + s)) >> (31 + s),
// with 2^31 less in the sum if the product is negative. Taking the high half of the sum does 32
// bits of that shift. For an exponent of 0 or more, x is first shifted left, by one bit more than
// the exponent.
template <typename Isa>
class WideRescaler {
  using Ints = typename Isa::Ints;
  using Longs = typename Isa::Longs;

 public:
  WideRescaler() = default;
  NNSL_INLINE WideRescaler(Ints mantissas, Ints exponents, bool roundsOnce)
      : mantissas_{mantissas, Isa::oddLanes(mantissas)},
        right_(greater(~exponents, Ints{})),
        left_(clamped(exponents + 1, Ints{}, splat<Ints>(31))) {
    const Ints shifts = greater(-exponents, Ints{}), pairs[2]{shifts, Isa::oddLanes(shifts)};
    NNSL_UNROLL for (size_t half = 0; half < 2; ++half) {
      const Longs power = splat<Longs>(int64_t{1} << 30) << (Longs(pairs[half]) & 63);
      rounding_[half] = power + (int64_t{!roundsOnce} << 30);
      negativeRounding_[half] =
          rounding_[half] - (power > (int64_t{1} << 30) ? splat<Longs>(int64_t{1} << 31) : Longs{});
    }
  }

  NNSL_INLINE Ints shiftLeft(Ints sums) const {
    const Ints highest = splat<Ints>(INT32_MAX) >> left_;
    return Ints(typename Isa::Words(clamped(sums, ~highest, highest))
                << typename Isa::Words(left_));
  }

  template <bool kKeepsNegatives>
  NNSL_INLINE Ints apply(Ints sums) const {
    Longs products[2]{Isa::multiplyEven(sums, mantissas_[0]),
                      Isa::multiplyEven(Isa::oddLanes(sums), mantissas_[1])};
    NNSL_UNROLL for (size_t half = 0; half < 2; ++half) {
      products[half] += kKeepsNegatives
                            ? Isa::bySign(products[half], negativeRounding_[half], rounding_[half])
                            : rounding_[half];
    }
    return Isa::highHalves(products[0], products[1]) >> right_;
  }

 private:
  Ints mantissas_[2], right_, left_;
  Longs rounding_[2], negativeRounding_[2];
};

}  // namespace
}  // namespace nnsl::cpu
