#include "backends/cpu/tuned/isa/avx512.h"

namespace nnsl::cpu {

const Microkernels kAvx512 = microkernelsOf<Avx512>("avx512");

}  // namespace nnsl::cpu
