// The copying loops for x86-64 with AVX-512. Only long runs gain by its wider vectors, so all else
// is left to the loops for AVX2.
#include <immintrin.h>

#include "backends/cpu/tuned/elements/loops/copies.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kVectorBytes = 64;

void copyAnyPlane(const PlaneCopy& plane) {
  if (plane.cellBytes >= 2 * kVectorBytes) return copyCells<kVectorBytes>(plane);
  const bool repeatsFloats = plane.cellBytes == sizeof(float) && plane.sourceColumnStep == 0 &&
                             plane.targetColumnStep == sizeof(float);
  if (repeatsFloats && plane.columns * sizeof(float) >= kVectorBytes)
    return repeatElements<kVectorBytes, uint32_t>(plane);
  kAvx2Copies.plane(plane);
}

bool gatherAnyCells(const CellGather& cells) {
  return cells.cellBytes >= 2 * kVectorBytes ? gatherCells<kVectorBytes>(cells)
                                             : kAvx2Copies.gather(cells);
}

}  // namespace

const CopyLoops kAvx512Copies{copyAnyPlane, gatherAnyCells};

}  // namespace nnsl::cpu
