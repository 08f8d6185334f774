// The inner loops for x86-64 with AVX2 and FMA.
#include "backends/cpu/tuned/isa/avx2.h"

#include "backends/cpu/tuned/loops/table.h"

namespace nnsl::cpu {

const Microkernels kAvx2 = microkernelsOf<Avx2>();

}  // namespace nnsl::cpu
