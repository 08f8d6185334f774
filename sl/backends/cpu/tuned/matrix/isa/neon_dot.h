// What the matrix engine needs of Arm's dot-product extension, whose SDOT multiplies four int8
// inputs by four int8 weights in each lane.
#pragma once

#include "backends/cpu/tuned/matrix/isa/neon.h"

namespace nnsl::cpu {
namespace {

struct NeonDot : NeonMatrix {
  static constexpr DotForm kDotForm = DotForm::SignedQuads;

  NNSL_INLINE static Ints loadFactors(const uint8_t* source) { return loadWhole<Ints>(source); }
  NNSL_INLINE static Ints splatFactors(const uint8_t* source) {
    return splat<Ints>(loadWhole<int32_t>(source));
  }
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    asm volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(inputs));
    return sum;
  }
  template <size_t kLane>
  NNSL_INLINE static Ints dotLane(Ints sum, Ints inputs, Ints weights) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(sum)
                 : "w"(weights), "w"(inputs), "i"(kLane));
    return sum;
  }
  NNSL_INLINE static void interleave(const uint8_t* const (&lines)[4], uint8_t flip,
                                     uint8_t* target) {
    const auto pairs = [&](size_t line) NNSL_LAMBDA {
      const auto load = [&](size_t i)
                            NNSL_LAMBDA { return vcombine_u8(vld1_u8(lines[i]), uint8x8_t{}); };
      return uint16x8_t(vzip1q_u8(load(line), load(line + 1)) ^ vdupq_n_u8(flip));
    };
    const uint16x8_t top = pairs(0), bottom = pairs(2);
    storeWhole(target, vzip1q_u16(top, bottom));
    storeWhole(target + sizeof(Ints), vzip2q_u16(top, bottom));
  }
};

}  // namespace
}  // namespace nnsl::cpu
