#pragma once

#include "backends/cpu/tuned/loops/depthwise.h"
#include "backends/cpu/tuned/loops/elementwise.h"
#include "backends/cpu/tuned/loops/pixels.h"
#include "backends/cpu/tuned/loops/product.h"

namespace nnsl::cpu {
namespace {

template <typename S>
constexpr size_t kTileVectors = S::kRegisters >= 32 ? 4 : 2;

template <typename S, typename T>
constexpr NumberLoops loopsOf() {
  NumberLoops loops{{multiplyTile<S, T, 1>, multiplyTile<S, T, 2>},
                    spreadRow<S, T>,
                    depthwiseRow<S, T>,
                    poolWindow<S, T>,
                    blendRow<S, T>};
  if constexpr (kTileVectors<S> > 2) {
    loops.multiply[2] = multiplyTile<S, T, 3>;
    loops.multiply[3] = multiplyTile<S, T, 4>;
  }
  return loops;
}

template <typename S>
constexpr Microkernels microkernelsOf(const char* name) {
  return {name,
          S::kLanes,
          kTileVectors<S>,
          S::kDotForm,
          loopsOf<S, float>(),
          loopsOf<S, uint8_t>(),
          packInputs<S>,
          sumRows<S>,
          addBytes<S>,
          combineFloats<S>};
}

}  // namespace
}  // namespace nnsl::cpu
