#include "backends/cpu/tuned/isa/neon.h"

namespace nnsl::cpu {
namespace {

struct NeonDot : Neon {
  static constexpr DotForm kDotForm = DotForm::SignedQuads;

  NNSL_INLINE static Ints loadWeights(const uint8_t* source) { return loadWhole<Ints>(source); }
  NNSL_INLINE static Ints splatInputs(const uint8_t* source) {
    return splat<Ints>(loadWhole<int32_t>(source));
  }
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    return vdotq_s32(sum, int8x16_t(inputs), int8x16_t(weights));
  }
  NNSL_INLINE static int32_t addLanes(Ints sums) { return vaddvq_s32(sums); }
};

}  // namespace

const Microkernels kNeonDot = microkernelsOf<NeonDot>("neon-dot");

}  // namespace nnsl::cpu
