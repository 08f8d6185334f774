#include "backends/cpu/tuned/isa/avx512.h"

namespace nnsl::cpu {
namespace {

struct Avx512Vnni : Avx512 {
  static constexpr DotForm kDotForm = DotForm::UnsignedQuads;

  // With the intrinsic, GCC 12 copies each sum between registers at every step.
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
    return sum;
  }
  NNSL_INLINE static int32_t addLanes(Ints sums) { return _mm512_reduce_add_epi32(__m512i(sums)); }
};

}  // namespace

const Microkernels kAvx512Vnni = microkernelsOf<Avx512Vnni>("avx512-vnni");

}  // namespace nnsl::cpu
