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
  using Ints = typename Isa::Ints;
  const CornerBlend blend = arguments;
  const float down = blend.down, up = 1 - down;
  const int32_t flip = blend.flip;
  for (size_t offset = 0; offset < blend.count; offset += kBatch<Isa>) {
    const auto at = [=](const uint8_t* row) NNSL_LAMBDA {
      return each([=](Ints x) { return __builtin_convertvector((x ^ flip) - flip, Floats); },
                  Isa::widen(row + offset));
    };
    Batch<Floats> weights;
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v) weights[v] =
        loadWhole<Floats>(blend.across + offset + v * Isa::kLanes);
    const auto left =
        each([=](Floats top, Floats bottom,
                 Floats across) { return top * up * (1 - across) + bottom * down * (1 - across); },
             at(blend.topLeft), at(blend.bottomLeft), weights);
    const auto rounded = each(
        [=](Floats sum, Floats top, Floats bottom, Floats across) {
          return roundAway(sum + top * up * across + bottom * down * across);
        },
        left, at(blend.topRight), at(blend.bottomRight), weights);
    storeWhole(blend.target + offset, Isa::narrow(rounded, flip) ^ blend.flip);
  }
}

}  // namespace
}  // namespace nnsl::cpu
