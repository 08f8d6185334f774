// The vector operations of AVX2 and FMA. loops/vectors.h describes the members of the struct.
#pragma once

#include "backends/cpu/tuned/isa/x86.h"

namespace nnsl::cpu {
namespace {

struct Avx2 : Vectors<8> {
  using Longs = int64_t __attribute__((vector_size(32)));
  using Rescaler = WideRescaler<Avx2>;

  NNSL_INLINE static Floats multiplyAdd(Floats sum, Floats a, Floats b) {
    return _mm256_fmadd_ps(a, b, sum);
  }

  // Returns a mask that selects the first `count` lanes.
  NNSL_INLINE static __m256i firstLanes(size_t count) {
    return __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count));
  }
  NNSL_INLINE static Floats loadFloats(const void* source, size_t count) {
    if (count == kLanes) return loadWhole<Floats>(source);
    return _mm256_maskload_ps(static_cast<const float*>(source), firstLanes(count));
  }
  NNSL_INLINE static void storeFloats(float* target, Floats value, size_t count) {
    if (count == kLanes) {
      _mm256_storeu_ps(target, value);
    } else {
      _mm256_maskstore_ps(target, firstLanes(count), value);
    }
  }
  NNSL_INLINE static Ints loadBytes(const uint8_t* source, size_t count) {
    return Ints(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(loadPart<int64_t>(source, count))));
  }
  NNSL_INLINE static Floats loadHalves(const uint8_t* source) {
    return _mm256_cvtph_ps(loadWhole<__m128i>(source));
  }
  NNSL_INLINE static void storeHalves(uint8_t* target, Floats value) {
    storeWhole(target, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }

  // These four functions are what WideRescaler needs.
  NNSL_INLINE static Ints oddLanes(Ints value) {
    return Ints(_mm256_shuffle_epi32(__m256i(value), 0xf5));
  }
  NNSL_INLINE static Longs multiplyEven(Ints a, Ints b) {
    return Longs(_mm256_mul_epi32(__m256i(a), __m256i(b)));
  }
  NNSL_INLINE static Longs bySign(Longs value, Longs negative, Longs otherwise) {
    return Longs(_mm256_blendv_pd(__m256d(otherwise), __m256d(negative), __m256d(value)));
  }
  NNSL_INLINE static Ints highHalves(Longs even, Longs odd) {
    return Ints(_mm256_blend_epi32(__m256i(oddLanes(Ints(even))), __m256i(odd), 0xaa));
  }

  class Narrowing {
   public:
    NNSL_INLINE explicit Narrowing(const ByteOutput& bytes)
        : zeroPoint_(_mm256_set1_epi16(bytes.coding.zeroPoint)),
          low_(_mm_set1_epi8(bytes.low)),
          high_(_mm_set1_epi8(bytes.high)),
          flip_(_mm_set1_epi8(bytes.coding.flip)) {}

    template <size_t kVectors>
    NNSL_INLINE void store(const Ints (&steps)[kVectors], uint8_t* target, size_t count) const {
      const __m256i shorts = _mm256_adds_epi16(
          _mm256_packs_epi32(__m256i(steps[0]), __m256i(steps[kVectors - 1])), zeroPoint_);
      const __m128i bytes = _mm_shuffle_epi32(
          _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)),
          0xd8);
      storePart<kVectors * kLanes>(target, _mm_min_epu8(_mm_max_epu8(bytes, low_), high_) ^ flip_,
                                   count);
    }

   private:
    __m256i zeroPoint_;
    __m128i low_, high_, flip_;
  };
};

}  // namespace
}  // namespace nnsl::cpu
