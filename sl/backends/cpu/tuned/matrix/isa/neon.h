// What the matrix engine needs of 64-bit Arm's NEON. ../loops/steps.h describes the members of the
// struct.
#pragma once

#include "backends/cpu/tuned/isa/neon.h"
#include "backends/cpu/tuned/matrix/loops/table.h"

namespace nnsl::cpu {
namespace {

struct NeonMatrix : Neon {
  using Shorts = int16x8_t;
  // This leaves 12 of the 32 registers, so that an in-order core can load inputs and weights well
  // before it multiplies them.
  static constexpr size_t kSumRegisters = 20;
  static constexpr DotForm kDotForm = DotForm::Singles;
  static constexpr bool kSchedulesInOrder = true;

  NNSL_INLINE static int16x4_t loadFactors(const uint8_t* source) {
    return loadWhole<int16x4_t>(source);
  }
  NNSL_INLINE static int16x4_t splatFactors(const uint8_t* source) {
    return vdup_n_s16(loadWhole<int16_t>(source));
  }
  NNSL_INLINE static int16x4_t widenFactors(const uint8_t* source, uint8_t zeroPoint) {
    const uint8x8_t bytes = vcreate_u8(loadWhole<uint32_t>(source));
    return vreinterpret_s16_u16(vget_low_u16(vsubl_u8(bytes, vdup_n_u8(zeroPoint))));
  }
  NNSL_INLINE static void storeFactors(uint8_t* target, int16x4_t factors) {
    storeWhole(target, factors);
  }
  // The multiplications are volatile assembly, which the compiler cannot reorder. With intrinsics,
  // GCC 12 puts those that add to the same sum next to each other, and spills sums to the stack.
  NNSL_INLINE static Ints dot(Ints sum, int16x4_t inputs, int16x4_t weights) {
    asm volatile("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(weights), "w"(inputs));
    return sum;
  }
  // A 16-bit lane can come only from the first 16 registers.
  template <size_t kLane>
  NNSL_INLINE static Ints dotLane(Ints sum, Ints inputs, int16x4_t weights) {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                 : "+w"(sum)
                 : "w"(weights), "x"(inputs), "i"(kLane));
    return sum;
  }
  NNSL_INLINE static Floats multiplyAddInOrder(Floats sum, Floats inputs, Floats weights) {
    asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(weights), "w"(inputs));
    return sum;
  }
  template <size_t kLane>
  NNSL_INLINE static Floats multiplyAddLane(Floats sum, Floats inputs, Floats weights) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(inputs), "i"(kLane));
    return sum;
  }
  NNSL_INLINE static Ints loadSignedBytes(const uint8_t* source) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(loadWhole<uint32_t>(source)))));
  }
  NNSL_INLINE static Shorts loadShorts(const uint8_t* source) {
    return Shorts(vmovl_u8(vld1_u8(source)));
  }
  NNSL_INLINE static void interleave(const uint8_t* const (&lines)[1], uint8_t flip,
                                     uint8_t* target) {
    storeWhole(target, vmovl_u8(vld1_u8(lines[0]) ^ vdup_n_u8(flip)));
  }

  using RowNarrowing = NarrowingByRows<Neon>;
};

}  // namespace
}  // namespace nnsl::cpu
