// The copying loops for x86-64 with AVX2.
#include <immintrin.h>

#include "backends/cpu/tuned/elements/loops/copies.h"

namespace nnsl::cpu {

const CopyLoops kAvx2Copies{copyPlane<32>, gatherCells<32>};

}  // namespace nnsl::cpu
