// The vector operations of 64-bit Arm's NEON. loops/vectors.h describes the members of the struct.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

struct Neon : Vectors<4> {
  static constexpr bool kHasApplyOnce = true;

  NNSL_INLINE static Floats multiplyAdd(Floats sum, Floats a, Floats b) {
    return vfmaq_f32(sum, a, b);
  }

  NNSL_INLINE static Floats loadFloats(const void* source, size_t count) {
    return loadPart<Floats>(source, 4 * count);
  }
  NNSL_INLINE static void storeFloats(float* target, Floats value, size_t count) {
    storePart<16>(target, value, 4 * count);
  }
  NNSL_INLINE static Ints loadBytes(const uint8_t* source, size_t count) {
    return Ints(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(loadPart<uint32_t>(source, count))))));
  }
  NNSL_INLINE static Floats loadHalves(const uint8_t* source) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(source)));
  }
  NNSL_INLINE static void storeHalves(uint8_t* target, Floats value) {
    vst1_u8(target, vreinterpret_u8_f16(vcvt_f16_f32(value)));
  }

  class Narrowing {
   public:
    NNSL_INLINE explicit Narrowing(const ByteOutput& bytes)
        : zeroPoint_(vdupq_n_s16(bytes.coding.zeroPoint)),
          low_(vdupq_n_u8(bytes.low)),
          high_(vdupq_n_u8(bytes.high)),
          flip_(vdupq_n_u8(bytes.coding.flip)) {}

    template <size_t kVectors>
    NNSL_INLINE void store(const Ints (&steps)[kVectors], uint8_t* target, size_t count) const {
      const uint8x8_t front = narrow(steps[0], steps[kVectors > 1 ? 1 : 0]);
      const uint8x8_t back =
          kVectors > 2 ? narrow(steps[2 % kVectors], steps[kVectors - 1]) : front;
      storePart<kVectors * kLanes>(
          target, veorq_u8(vminq_u8(vmaxq_u8(vcombine_u8(front, back), low_), high_), flip_),
          count);
    }

   private:
    NNSL_INLINE uint8x8_t narrow(Ints a, Ints b) const {
      return vqmovun_s16(vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), zeroPoint_));
    }

    int16x8_t zeroPoint_;
    uint8x16_t low_, high_, flip_;
  };

  class Rescaler {
   public:
    Rescaler() = default;
    NNSL_INLINE Rescaler(Ints mantissas, Ints exponents, bool)
        : mantissas_(mantissas),
          left_(greater(exponents, Ints{})),
          right_(lesser(exponents, Ints{})) {}

    NNSL_INLINE Ints shiftLeft(Ints sums) const { return vqshlq_s32(sums, left_); }

    // NEON's rounding shift rounds ties upwards, and the reference rounds them away from zero. So 1
    // is subtracted from a negative value before the shift.
    template <bool kKeepsNegatives>
    NNSL_INLINE Ints apply(Ints sums) const {
      Ints high = vqrdmulhq_s32(sums, mantissas_);
      if (kKeepsNegatives) high = vsraq_n_s32(high, high & right_, 31);
      return vrshlq_s32(high, right_);
    }

    NNSL_INLINE Ints applyOnce(Ints sums) const {
      return vrshlq_s32(vqdmulhq_s32(sums, mantissas_), right_);
    }

   private:
    Ints mantissas_, left_, right_;
  };
};

}  // namespace
}  // namespace nnsl::cpu
