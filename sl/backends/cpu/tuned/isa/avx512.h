// The vector operations of AVX-512, with and without VNNI. loops/vectors.h describes the members of
// the struct.
#pragma once

#include "backends/cpu/tuned/isa/x86.h"

namespace nnsl::cpu {
namespace {

// These give the same results as the templates, for which GCC 12 often emits a comparison and a
// masked move. That is three times the latency.
NNSL_INLINE Vectors<16>::Floats lesser(Vectors<16>::Floats a, Vectors<16>::Floats b) {
  return _mm512_min_ps(a, b);
}
NNSL_INLINE Vectors<16>::Floats greater(Vectors<16>::Floats a, Vectors<16>::Floats b) {
  return _mm512_max_ps(a, b);
}

struct Avx512 : Vectors<16> {
  using Longs = int64_t __attribute__((vector_size(64)));
  using Rescaler = WideRescaler<Avx512>;

  NNSL_INLINE static Floats multiplyAdd(Floats sum, Floats a, Floats b) {
    return _mm512_fmadd_ps(a, b, sum);
  }

  // Returns a mask that selects the first `count` lanes. `count` is at least 1.
  NNSL_INLINE static uint64_t firstLanes(size_t count) { return ~uint64_t{0} >> (64 - count); }
  NNSL_INLINE static Floats loadFloats(const void* source, size_t count) {
    return _mm512_maskz_loadu_ps(firstLanes(count), source);
  }
  NNSL_INLINE static void storeFloats(float* target, Floats value, size_t count) {
    _mm512_mask_storeu_ps(target, firstLanes(count), value);
  }
  NNSL_INLINE static Ints loadBytes(const uint8_t* source, size_t count) {
    return Ints(_mm512_cvtepu8_epi32(count == kLanes
                                         ? loadWhole<__m128i>(source)
                                         : _mm_maskz_loadu_epi8(firstLanes(count), source)));
  }
  NNSL_INLINE static Floats loadHalves(const uint8_t* source) {
    return _mm512_cvtph_ps(loadWhole<__m256i>(source));
  }
  NNSL_INLINE static void storeHalves(uint8_t* target, Floats value) {
    storeWhole(target, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }

  // These four functions are what WideRescaler needs.
  NNSL_INLINE static Ints oddLanes(Ints value) {
    return Ints(_mm512_shuffle_epi32(__m512i(value), _MM_PERM_DDBB));
  }
  NNSL_INLINE static Longs multiplyEven(Ints a, Ints b) {
    return Longs(_mm512_mul_epi32(__m512i(a), __m512i(b)));
  }
  NNSL_INLINE static Longs bySign(Longs value, Longs negative, Longs otherwise) {
    // This truth table means: the first operand selects the second or else the third.
    constexpr int kChoose = 0xca;
    return Longs(_mm512_ternarylogic_epi64(__m512i(value >> 63), __m512i(negative),
                                           __m512i(otherwise), kChoose));
  }
  NNSL_INLINE static Ints highHalves(Longs even, Longs odd) {
    return Ints(_mm512_mask_shuffle_epi32(__m512i(odd), 0x5555, __m512i(even), _MM_PERM_DDBB));
  }

  class Narrowing {
   public:
    NNSL_INLINE explicit Narrowing(const ByteOutput& bytes)
        : zeroPoint_(_mm512_set1_epi16(bytes.coding.zeroPoint)),
          low_(_mm512_set1_epi8(bytes.low)),
          high_(_mm512_set1_epi8(bytes.high)),
          flip_(_mm512_set1_epi8(bytes.coding.flip)),
          onlySaturates_((bytes.coding.zeroPoint | bytes.low | bytes.coding.flip) == 0 &&
                         bytes.high == UINT8_MAX) {}

    template <size_t kVectors>
    NNSL_INLINE void store(const Ints (&steps)[kVectors], uint8_t* target, size_t count) const {
      const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
      const __m512i bytes = _mm512_permutexvar_epi32(__m512i(order), packed(steps));
      if constexpr (kVectors == 1) {
        _mm_mask_storeu_epi8(target, firstLanes(count), _mm512_castsi512_si128(bytes));
      } else if constexpr (kVectors == 2) {
        _mm256_mask_storeu_epi8(target, firstLanes(count), _mm512_castsi512_si256(bytes));
      } else {
        _mm512_mask_storeu_epi8(target, firstLanes(count), bytes);
      }
    }

   private:
    template <size_t kVectors>
    NNSL_INLINE __m512i packed(const Ints (&steps)[kVectors]) const {
      const __m512i front =
          _mm512_packs_epi32(__m512i(steps[0]), __m512i(steps[kVectors > 1 ? 1 : 0]));
      const __m512i back = kVectors > 2 ? _mm512_packs_epi32(__m512i(steps[2 % kVectors]),
                                                             __m512i(steps[kVectors - 1]))
                                        : front;
      if (onlySaturates_) return _mm512_packus_epi16(front, back);
      const __m512i bytes = _mm512_packus_epi16(_mm512_adds_epi16(front, zeroPoint_),
                                                _mm512_adds_epi16(back, zeroPoint_));
      return _mm512_min_epu8(_mm512_max_epu8(bytes, low_), high_) ^ flip_;
    }

    __m512i zeroPoint_, low_, high_, flip_;
    bool onlySaturates_;
  };
};

}  // namespace
}  // namespace nnsl::cpu
