#pragma once

#include "backends/cpu/tuned/loops/depthwise.h"
#include "backends/cpu/tuned/loops/depthwise_quads.h"
#include "backends/cpu/tuned/loops/elementwise.h"
#include "backends/cpu/tuned/loops/pixels.h"
#include "backends/cpu/tuned/loops/product.h"

namespace nnsl::cpu {
namespace {

template <typename S, typename T>
constexpr NumberLoops loopsOf() {
  NumberLoops loops{{multiplyTile<S, T, 1>, multiplyTile<S, T, 2>},
                    {kTileRows<S, 1>, kTileRows<S, 2>, kTileRows<S, 3>, kTileRows<S, 4>},
                    spreadRow<S, T>,
                    depthwiseLines<S, T>,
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
  Microkernels kernels{name,
                       S::kLanes,
                       kTileVectors<S>,
                       S::kDotForm,
                       loopsOf<S, float>(),
                       loopsOf<S, uint8_t>(),
                       {},
                       packInputs<S>,
                       nullptr,
                       nullptr,
                       nullptr,
                       convert<S>,
                       addBytes<S>,
                       combineFloats<S>};
  if constexpr (kHasQuads<S>) {
    kernels.sumRows = sumRows<S>;
    kernels.spreadQuads = spreadQuads<S>;
    kernels.depthwiseQuads = depthwiseQuads<S>;
  } else {
    kernels.multiplyWidening[0] = multiplyTile<S, uint8_t, 1, true>;
    kernels.multiplyWidening[1] = multiplyTile<S, uint8_t, 2, true>;
    if constexpr (kTileVectors<S> > 2) {
      kernels.multiplyWidening[2] = multiplyTile<S, uint8_t, 3, true>;
      kernels.multiplyWidening[3] = multiplyTile<S, uint8_t, 4, true>;
    }
  }
  return kernels;
}

}  // namespace
}  // namespace nnsl::cpu
