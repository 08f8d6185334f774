#include "backends/cpu/tuned/isa/neon.h"

namespace nnsl::cpu {

const Microkernels kNeon = microkernelsOf<Neon>("neon");

}  // namespace nnsl::cpu
