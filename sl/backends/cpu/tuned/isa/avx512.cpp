// The inner loops for x86-64 with AVX-512.
#include "backends/cpu/tuned/isa/avx512.h"

#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {

const Microkernels kAvx512 = microkernelsOf<Avx512>();

}  // namespace nnsl::cpu
