// The matrix engine's loops for 64-bit Arm without extensions, such as the Cortex-A53.
#include "backends/cpu/tuned/matrix/isa/neon.h"

namespace nnsl::cpu {
namespace {

constexpr LayerLoops kBytes = layerLoopsOf<NeonMatrix, uint8_t>();

}  // namespace

const LayerLoops kNeonFloatLoops = layerLoopsOf<NeonMatrix, float>();
const MatrixLoops kNeonMatrix = matrixLoopsOf<NeonMatrix>(&kNeonFloatLoops, &kBytes);

}  // namespace nnsl::cpu
