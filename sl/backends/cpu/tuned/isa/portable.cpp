// The inner loops for any processor. 32-bit Arm uses these.
#include "backends/cpu/tuned/isa/portable.h"

#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {

const Microkernels kPortable = microkernelsOf<Portable>();

}  // namespace nnsl::cpu
