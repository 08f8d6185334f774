// The element-wise and line loops for x86-64 with AVX-512.
#include "backends/cpu/tuned/isa/avx512.h"

#include "backends/cpu/tuned/elements/isa/x86.h"
#include "backends/cpu/tuned/elements/loops/table.h"

namespace nnsl::cpu {
namespace {

struct Avx512Instructions : Avx512 {
  using Bytes = BytesOf<Avx512>;

  NNSL_INLINE static Batch<Ints> spread(Bytes bytes) {
    const __m512i zero{}, low = _mm512_unpacklo_epi8(__m512i(bytes), zero),
                          high = _mm512_unpackhi_epi8(__m512i(bytes), zero);
    return {{Ints(_mm512_unpacklo_epi16(low, zero)), Ints(_mm512_unpackhi_epi16(low, zero)),
             Ints(_mm512_unpacklo_epi16(high, zero)), Ints(_mm512_unpackhi_epi16(high, zero))}};
  }
  NNSL_INLINE static Bytes collect(const Batch<Ints>& steps, int16_t zeroPoint) {
    const auto pack = [&](size_t first) NNSL_LAMBDA {
      return _mm512_adds_epi16(_mm512_packs_epi32(__m512i(steps[first]), __m512i(steps[first + 1])),
                               _mm512_set1_epi16(zeroPoint));
    };
    return Bytes(_mm512_packus_epi16(pack(0), pack(2)));
  }
  NNSL_INLINE static Bytes pick(__m128i entries, Bytes indexes) {
    return Bytes(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), __m512i(indexes)));
  }

  NNSL_INLINE static VectorOf<double, kLanes / 2> loadDoubles(const float* source) {
    return _mm512_cvtps_pd(loadWhole<__m256>(source));
  }
  NNSL_INLINE static Floats clamp(Floats x, Floats low, Floats high) {
    return _mm512_min_ps(high, _mm512_max_ps(low, x));
  }
  NNSL_INLINE static Floats squareRoot(Floats x) { return _mm512_sqrt_ps(x); }
  NNSL_INLINE static Floats estimateInverseRoot(Floats x) { return _mm512_rsqrt14_ps(x); }
  NNSL_INLINE static Floats floor(Floats x) { return _mm512_floor_ps(x); }
  NNSL_INLINE static Ints nearest(Floats x) { return Ints(_mm512_cvtps_epi32(x)); }
  NNSL_INLINE static bool isAnySet(Ints mask) { return _mm512_movepi32_mask(__m512i(mask)) != 0; }
};

}  // namespace

const ElementLoops kAvx512Elements = elementLoopsOf<X86Elements<Avx512Instructions>>(kAvx2Copies);

}  // namespace nnsl::cpu
