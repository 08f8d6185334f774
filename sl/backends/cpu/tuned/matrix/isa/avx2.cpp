// The matrix engine's loops for x86-64 with AVX2 and FMA. ../loops/steps.h describes the members of
// the struct.
#include "backends/cpu/tuned/isa/avx2.h"

#include "backends/cpu/tuned/matrix/isa/x86.h"

namespace nnsl::cpu {
namespace {

struct Avx2Factors : Avx2 {
  using Shorts = int16_t __attribute__((vector_size(32)));
  static constexpr size_t kSumRegisters = 12;

  // This is assembly because, with intrinsics, GCC 12 keeps a second copy of each sum for the casts
  // between vector types, and then runs out of registers. That halves the speed.
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    Ints products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum), "=x"(products)
        : "x"(inputs), "x"(weights));
    return sum;
  }
  NNSL_INLINE static Ints loadSignedBytes(const uint8_t* source) {
    return Ints(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source))));
  }
  NNSL_INLINE static Shorts loadShorts(const uint8_t* source) {
    return Shorts(_mm256_cvtepu8_epi16(loadWhole<__m128i>(source)));
  }
  NNSL_INLINE static void interleave(const uint8_t* const (&lines)[2], uint8_t flip,
                                     uint8_t* target) {
    const __m128i top = loadWhole<__m128i>(lines[0]) ^ _mm_set1_epi8(flip),
                  bottom = loadWhole<__m128i>(lines[1]) ^ _mm_set1_epi8(flip);
    storeWhole(target, _mm256_cvtepu8_epi16(_mm_unpacklo_epi8(top, bottom)));
    storeWhole(target + sizeof(Ints), _mm256_cvtepu8_epi16(_mm_unpackhi_epi8(top, bottom)));
  }

  class RowNarrowing {
   public:
    NNSL_INLINE explicit RowNarrowing(const ByteOutput& bytes)
        : zeroPoint_(_mm256_set1_epi16(bytes.coding.zeroPoint)),
          low_(_mm256_set1_epi8(bytes.low)),
          high_(_mm256_set1_epi8(bytes.high)),
          flip_(_mm256_set1_epi8(bytes.coding.flip)) {}

    template <size_t kVectors>
    NNSL_INLINE void store(const Ints (&steps)[kVectors], uint8_t* target, size_t) const {
      const __m256i bytes = narrow({steps[0], steps[kVectors - 1], steps[0], steps[kVectors - 1]});
      std::memcpy(target, &bytes, kVectors * kLanes);
    }

    template <size_t kRows>
    NNSL_INLINE void storeRows(const Ints (&steps)[4], uint8_t* target, size_t rowStep) const {
      const __m256i bytes = narrow(steps);
      const __m128i halves[]{_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)};
      NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
        if constexpr (kRows == 2) {
          storeWhole(target + row * rowStep, halves[row]);
        } else {
          storeWhole(target + row * rowStep, halves[row / 2][row % 2]);
        }
      }
    }

   private:
    NNSL_INLINE __m256i narrow(const Ints (&steps)[4]) const {
      const auto shorts = [&](Ints a, Ints b) NNSL_LAMBDA {
        return _mm256_adds_epi16(_mm256_packs_epi32(__m256i(a), __m256i(b)), zeroPoint_);
      };
      const __m256i bytes =
          _mm256_packus_epi16(shorts(steps[0], steps[1]), shorts(steps[2], steps[3]));
      return _mm256_permutevar8x32_epi32(
          _mm256_min_epu8(_mm256_max_epu8(bytes, low_), high_) ^ flip_,
          __m256i(Ints{0, 4, 1, 5, 2, 6, 3, 7}));
    }

    __m256i zeroPoint_, low_, high_, flip_;
  };
};

using Avx2Matrix = X86Matrix<Avx2Factors>;

constexpr LayerLoops kFloats = layerLoopsOf<Avx2Matrix, float>(),
                     kBytes = layerLoopsOf<Avx2Matrix, uint8_t>();

}  // namespace

const MatrixLoops kAvx2Matrix = matrixLoopsOf<Avx2Matrix>(&kFloats, &kBytes);

}  // namespace nnsl::cpu
