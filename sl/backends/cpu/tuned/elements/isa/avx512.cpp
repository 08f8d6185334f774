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

struct Avx512Elements : X86Elements<Avx512Instructions> {
  // Plain AVX-512 can pick from 64 words at once, but not from bytes. So the table is read as 128
  // pairs of entries. An index's upper seven bits choose the pair, and its lowest bit the entry.
  class Table {
   public:
    NNSL_INLINE explicit Table(const uint8_t* entries) {
      for (size_t part = 0; part < 4; ++part)
        parts_[part] = _mm512_loadu_si512(entries + 64 * part);
    }
    NNSL_INLINE Bytes operator()(Bytes indexes) const {
      const auto words = __m512i(indexes);
      const auto haveBit = [&](int bit) NNSL_LAMBDA {
        return _mm512_test_epi16_mask(words, _mm512_set1_epi16(int16_t(1 << bit)));
      };
      const __m512i even = pairs(_mm512_srli_epi16(words, 1), haveBit(7)),
                    odd = pairs(_mm512_srli_epi16(words, 9), haveBit(15));
      constexpr __mmask64 kOddBytes = 0xaaaa'aaaa'aaaa'aaaa;
      return Bytes(_mm512_mask_blend_epi8(kOddBytes,
                                          _mm512_mask_srli_epi16(even, haveBit(0), even, 8),
                                          _mm512_mask_slli_epi16(odd, ~haveBit(8), odd, 8)));
    }

   private:
    NNSL_INLINE __m512i pairs(__m512i positions, __mmask32 areInUpperHalf) const {
      return _mm512_mask_blend_epi16(areInUpperHalf,
                                     _mm512_permutex2var_epi16(parts_[0], positions, parts_[1]),
                                     _mm512_permutex2var_epi16(parts_[2], positions, parts_[3]));
    }

    __m512i parts_[4];
  };
};

// With the extension VBMI, one instruction picks from 128 bytes. It is assembly so that the rest of
// this file can be compiled without that extension.
class VbmiTable {
 public:
  using Bytes = Avx512Elements::Bytes;

  NNSL_INLINE explicit VbmiTable(const uint8_t* entries) {
    for (size_t part = 0; part < 4; ++part) parts_[part] = _mm512_loadu_si512(entries + 64 * part);
  }
  NNSL_INLINE Bytes operator()(Bytes indexes) const {
    const auto pick = [&](size_t first) NNSL_LAMBDA {
      auto picked = __m512i(indexes);
      asm("vpermi2b %2, %1, %0" : "+v"(picked) : "v"(parts_[first]), "v"(parts_[first + 1]));
      return picked;
    };
    return Bytes(_mm512_mask_blend_epi8(_mm512_movepi8_mask(__m512i(indexes)), pick(0), pick(2)));
  }

 private:
  __m512i parts_[4];
};

void applyMapWithVbmi(const MapCall& call) {
  using Isa = Avx512Elements;
  if (call.map != Map::LookUp) return applyMap<Isa>(call);
  forEachBatch<Isa, AsBytes<Isa>, AsBytes<Isa>>(call, VbmiTable(call.constants.table));
}

}  // namespace

const ElementLoops kAvx512Elements = elementLoopsOf<Avx512Elements>(kAvx512Copies);
const ElementLoops kAvx512VbmiElements =
    elementLoopsOf<Avx512Elements>(kAvx512Copies, applyMapWithVbmi);

}  // namespace nnsl::cpu
