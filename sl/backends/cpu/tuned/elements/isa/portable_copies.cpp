// The copying loops for any processor. On Arm, the compiler's generic vectors are NEON's.
#include "backends/cpu/tuned/elements/loops/copies.h"

namespace nnsl::cpu {

const CopyLoops kPortableCopies{copyPlane<16>, gatherCells<16>};

}  // namespace nnsl::cpu
