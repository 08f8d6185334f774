// The element-wise and line loops for x86-64 with AVX2, FMA and F16C.
#include "backends/cpu/tuned/isa/avx2.h"

#include "backends/cpu/tuned/elements/isa/x86.h"
#include "backends/cpu/tuned/elements/loops/table.h"

namespace nnsl::cpu {
namespace {

struct Avx2Instructions : Avx2 {
  using Bytes = BytesOf<Avx2>;

  NNSL_INLINE static Batch<Ints> spread(Bytes bytes) {
    const __m256i zero{}, low = _mm256_unpacklo_epi8(__m256i(bytes), zero),
                          high = _mm256_unpackhi_epi8(__m256i(bytes), zero);
    return {{Ints(_mm256_unpacklo_epi16(low, zero)), Ints(_mm256_unpackhi_epi16(low, zero)),
             Ints(_mm256_unpacklo_epi16(high, zero)), Ints(_mm256_unpackhi_epi16(high, zero))}};
  }
  NNSL_INLINE static Bytes collect(const Batch<Ints>& steps, int16_t zeroPoint) {
    const auto pack = [&](size_t first) NNSL_LAMBDA {
      return _mm256_adds_epi16(_mm256_packs_epi32(__m256i(steps[first]), __m256i(steps[first + 1])),
                               _mm256_set1_epi16(zeroPoint));
    };
    return Bytes(_mm256_packus_epi16(pack(0), pack(2)));
  }
  NNSL_INLINE static Bytes pick(__m128i entries, Bytes indexes) {
    return Bytes(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(indexes)));
  }

  NNSL_INLINE static VectorOf<double, kLanes / 2> loadDoubles(const float* source) {
    return _mm256_cvtps_pd(loadWhole<__m128>(source));
  }
  NNSL_INLINE static Floats clamp(Floats x, Floats low, Floats high) {
    return _mm256_min_ps(high, _mm256_max_ps(low, x));
  }
  NNSL_INLINE static Floats squareRoot(Floats x) { return _mm256_sqrt_ps(x); }
  NNSL_INLINE static Floats estimateInverseRoot(Floats x) { return _mm256_rsqrt_ps(x); }
  NNSL_INLINE static Floats floor(Floats x) { return _mm256_floor_ps(x); }
  NNSL_INLINE static Ints nearest(Floats x) { return Ints(_mm256_cvtps_epi32(x)); }
  NNSL_INLINE static bool isAnySet(Ints mask) { return _mm256_movemask_ps(__m256(mask)) != 0; }
};

}  // namespace

const ElementLoops kAvx2Elements = elementLoopsOf<X86Elements<Avx2Instructions>>(kAvx2Copies);

}  // namespace nnsl::cpu
