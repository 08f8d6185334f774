// The inner loops for 64-bit Arm without the dot-product extension.
#include "backends/cpu/tuned/isa/neon.h"

#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {

const Microkernels kNeon = microkernelsOf<Neon>("neon");

}  // namespace nnsl::cpu
