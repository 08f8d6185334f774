// The matrix engine's 8-bit loops for 64-bit Arm with the dot-product extension.
#include "backends/cpu/tuned/matrix/isa/neon_dot.h"

namespace nnsl::cpu {
namespace {

constexpr LayerLoops kBytes = layerLoopsOf<NeonDot, uint8_t>();

}  // namespace

const MatrixLoops kNeonDotMatrix = matrixLoopsOf<NeonDot>(&kNeonFloatLoops, &kBytes);

}  // namespace nnsl::cpu
