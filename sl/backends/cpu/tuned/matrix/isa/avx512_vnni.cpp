// The matrix engine's 8-bit loops for x86-64 with AVX-512 VNNI, whose dot product multiplies four
// uint8 inputs by four int8 weights in each lane.
#include "backends/cpu/tuned/matrix/isa/avx512.h"

namespace nnsl::cpu {
namespace {

struct Avx512Vnni : Avx512Matrix {
  static constexpr DotForm kDotForm = DotForm::UnsignedQuads;

  // This is assembly because, with the intrinsic, GCC 12 copies each sum between registers in every
  // step.
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "vm"(weights));
    return sum;
  }

  // Each line starts in a quarter of the vector. Transposing the lanes as a 4 by 4 matrix, and then
  // the bytes within each quarter, brings each channel's four bytes together.
  NNSL_INLINE static void interleave(const uint8_t* const (&lines)[4], uint8_t flip,
                                     uint8_t* target) {
    const Ints laneOrder{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    const __m512i byteOrder = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    NNSL_UNROLL for (size_t v = 0; v < 2; ++v) {
      const auto quarter = [&](size_t line)
                               NNSL_LAMBDA { return loadWhole<__m128i>(lines[line] + v * kLanes); };
      __m512i bytes = _mm512_inserti32x4(_mm512_broadcast_i32x4(quarter(0)), quarter(1), 1);
      bytes = _mm512_inserti32x4(_mm512_inserti32x4(bytes, quarter(2), 2), quarter(3), 3);
      bytes = _mm512_shuffle_epi8(_mm512_permutexvar_epi32(__m512i(laneOrder), bytes), byteOrder);
      storeWhole(target + v * sizeof(Ints), bytes ^ _mm512_set1_epi8(flip));
    }
  }
};

constexpr LayerLoops kBytes = layerLoopsOf<Avx512Vnni, uint8_t>();

}  // namespace

const MatrixLoops kAvx512VnniMatrix = matrixLoopsOf<Avx512Vnni>(&kAvx512FloatLoops, &kBytes);

}  // namespace nnsl::cpu
