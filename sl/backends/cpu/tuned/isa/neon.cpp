// The inner loops for 64-bit Arm.
#include "backends/cpu/tuned/isa/neon.h"

#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {

const Microkernels kNeon = microkernelsOf<Neon>();

}  // namespace nnsl::cpu
