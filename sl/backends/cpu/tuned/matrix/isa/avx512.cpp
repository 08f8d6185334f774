// The matrix engine's loops for x86-64 with AVX-512, but without VNNI.
#include "backends/cpu/tuned/matrix/isa/avx512.h"

namespace nnsl::cpu {
namespace {

constexpr LayerLoops kBytes = layerLoopsOf<Avx512Matrix, uint8_t>();

}  // namespace

const LayerLoops kAvx512FloatLoops = layerLoopsOf<Avx512Matrix, float>();
const MatrixLoops kAvx512Matrix = matrixLoopsOf<Avx512Matrix>(&kAvx512FloatLoops, &kBytes);

}  // namespace nnsl::cpu
