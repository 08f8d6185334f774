// What the matrix engine needs of AVX-512. ../loops/steps.h describes the members of the struct.
#pragma once

#include "backends/cpu/tuned/isa/avx512.h"
#include "backends/cpu/tuned/matrix/isa/x86.h"

namespace nnsl::cpu {
namespace {

struct Avx512Factors : Avx512 {
  using Shorts = int16_t __attribute__((vector_size(64)));
  using RowNarrowing = NarrowingByRows<Avx512>;
  static constexpr size_t kSumRegisters = 24;

  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    return Ints(Words(sum) + Words(_mm512_madd_epi16(__m512i(inputs), __m512i(weights))));
  }
  NNSL_INLINE static Ints loadSignedBytes(const uint8_t* source) {
    return Ints(_mm512_cvtepi8_epi32(loadWhole<__m128i>(source)));
  }
  NNSL_INLINE static Shorts loadShorts(const uint8_t* source) {
    return Shorts(_mm512_cvtepu8_epi16(loadWhole<__m256i>(source)));
  }
  NNSL_INLINE static void interleave(const uint8_t* const (&lines)[2], uint8_t flip,
                                     uint8_t* target) {
    NNSL_UNROLL for (size_t v = 0; v < 2; ++v) {
      const Ints pairs =
          loadBytes(lines[0] + v * kLanes, kLanes) | loadBytes(lines[1] + v * kLanes, kLanes) << 16;
      storeWhole(target + v * sizeof(Ints), pairs ^ flip * 0x10001);
    }
  }
};

using Avx512Matrix = X86Matrix<Avx512Factors>;

}  // namespace
}  // namespace nnsl::cpu
