// The inner loops for x86-64 with AVX-512 VNNI, whose dot product multiplies four uint8 inputs by
// four int8 weights in each lane.
#include "backends/cpu/tuned/isa/avx512.h"
#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {
namespace {

struct Avx512Vnni : Avx512 {
  static constexpr DotForm kDotForm = DotForm::UnsignedQuads;

  // This is assembly because, with the intrinsic, GCC 12 copies each sum between registers in every
  // step.
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "vm"(weights));
    return sum;
  }
  NNSL_INLINE static void zipBytes(Ints a, Ints b, Ints (&halves)[2]) {
    halves[0] = Ints(_mm512_unpacklo_epi8(__m512i(a), __m512i(b)));
    halves[1] = Ints(_mm512_unpackhi_epi8(__m512i(a), __m512i(b)));
  }
  NNSL_INLINE static void zipShorts(Ints a, Ints b, Ints (&halves)[2]) {
    halves[0] = Ints(_mm512_unpacklo_epi16(__m512i(a), __m512i(b)));
    halves[1] = Ints(_mm512_unpackhi_epi16(__m512i(a), __m512i(b)));
  }
};

}  // namespace

const Microkernels kAvx512Vnni = microkernelsOf<Avx512Vnni>("avx512-vnni");

}  // namespace nnsl::cpu
