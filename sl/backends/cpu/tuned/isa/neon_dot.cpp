// The inner loops for 64-bit Arm with the dot-product extension, whose SDOT multiplies four int8
// inputs by four int8 weights in each lane.
#include "backends/cpu/tuned/isa/neon.h"
#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {
namespace {

struct NeonDot : Neon {
  static constexpr DotForm kDotForm = DotForm::SignedQuads;

  NNSL_INLINE static Ints loadWeights(const uint8_t* source) { return loadWhole<Ints>(source); }
  NNSL_INLINE static int8x8_t splatInputs(const uint8_t* source) {
    return vcreate_s8(loadWhole<uint32_t>(source));
  }
  NNSL_INLINE static Ints dot(Ints sum, int8x8_t inputs, Ints weights) {
    return vdotq_lane_s32(sum, int8x16_t(weights), inputs, 0);
  }
  NNSL_INLINE static Ints dot(Ints sum, Ints inputs, Ints weights) {
    return vdotq_s32(sum, int8x16_t(inputs), int8x16_t(weights));
  }
  NNSL_INLINE static void zipBytes(Ints a, Ints b, Ints (&halves)[2]) {
    halves[0] = Ints(vzip1q_s8(int8x16_t(a), int8x16_t(b)));
    halves[1] = Ints(vzip2q_s8(int8x16_t(a), int8x16_t(b)));
  }
  NNSL_INLINE static void zipShorts(Ints a, Ints b, Ints (&halves)[2]) {
    halves[0] = Ints(vzip1q_s16(int16x8_t(a), int16x8_t(b)));
    halves[1] = Ints(vzip2q_s16(int16x8_t(a), int16x8_t(b)));
  }
};

}  // namespace

const Microkernels kNeonDot = microkernelsOf<NeonDot>("neon-dot");

}  // namespace nnsl::cpu
