// The loops of a bilinear resize.
#pragma once

#include "backends/cpu/tuned/elements/loops/batches.h"

namespace nnsl::cpu {
namespace {

// What is written beyond a pixel is overwritten by the pixels after it.
template <typename Isa>
void blendPixels(const RowBlend& arguments) {
  using Floats = typename Isa::Floats;
  const RowBlend row = arguments;
  float* target = row.target;
  for (size_t x = 0; x < row.width; ++x, target += row.channels) {
    const PixelBlend pixel = row.pixels[x];
    const float *left = row.source + pixel.left, *right = row.source + pixel.right;
    size_t offset = 0;
    do {
      storeWhole(target + offset, loadWhole<Floats>(left + offset) * pixel.leftWeight +
                                      loadWhole<Floats>(right + offset) * pixel.rightWeight);
    } while ((offset += Isa::kLanes) < row.channels);
  }
}

// The operations are in the same order as in blendCorners(), so that the result rounds like the
// reference's.
template <typename Isa>
void blendAllCorners(const CornerBlend& arguments) {
  using Floats = typename Isa::Floats;
  const CornerBlend blend = arguments;
  const float down = blend.down, up = 1 - down;
  _Pragma("GCC unroll 2") for (size_t offset = 0; offset < blend.count; offset += Isa::kLanes) {
    const auto at = [=](const float* row) { return loadWhole<Floats>(row + offset); };
    const Floats across = at(blend.across), back = 1 - across;
    storeWhole(blend.target + offset,
               at(blend.topLeft) * up * back + at(blend.bottomLeft) * down * back +
                   at(blend.topRight) * up * across + at(blend.bottomRight) * down * across);
  }
}

}  // namespace
}  // namespace nnsl::cpu
