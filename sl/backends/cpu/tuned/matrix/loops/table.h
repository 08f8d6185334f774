// Instantiates the matrix engine's loops for one instruction set, and collects them in a table.
#pragma once

#include "backends/cpu/tuned/matrix/loops/depthwise.h"
#include "backends/cpu/tuned/matrix/loops/pool.h"
#include "backends/cpu/tuned/matrix/loops/product.h"
#include "backends/cpu/tuned/matrix/loops/rounding.h"
#include "backends/cpu/tuned/matrix/loops/winograd.h"

namespace nnsl::cpu {
namespace {

template <typename Isa, typename T, size_t kVectors = kWidestOddTile<Isa, T>>
constexpr void addTileLoops(ProductLoops& loops) {
  loops.multiply[kVectors - 1] = multiplyTile<Isa, T, kVectors>;
  loops.rowsAtOnce[kVectors - 1] = kTileRows<Isa, kVectors>;
  if constexpr (sizeof(T) > 1 || !kHasQuads<Isa>)
    loops.multiplyNarrow[kVectors - 1] = multiplyNarrowTile<Isa, T, kVectors>;
  if constexpr (kVectors > 1) addTileLoops<Isa, T, kVectors - 1>(loops);
}

// Every instruction set that multiplies bytes as they are needs all of these.
template <typename Isa>
constexpr void addByteProductLoops(ProductLoops& loops) {
  loops.sumRows = sumRows<Isa>;
  loops.findRange = findRange<Isa>;
  loops.roundToBytes = roundToBytes<Isa>;
  loops.scaleSums = scaleSums<Isa>;
}

template <typename Isa, typename T>
constexpr LayerLoops layerLoopsOf() {
  using Step = DotStep<Isa, T>;
  ProductLoops product{};
  product.lanes = Isa::kLanes;
  product.tileVectors = kWidestTile<Isa>;
  product.factors = Step::kFactors;
  product.factorBytes = Step::kBytes / Step::kFactors;
  addTileLoops<Isa, T>(product);
  if constexpr (sizeof(T) == 1) product.packInputs = packInputs<Isa>;
  if constexpr (sizeof(T) == 1 && kHasQuads<Isa>) {
    addByteProductLoops<Isa>(product);
  } else {
    product.multiplyUnpacked = multiplyUnpacked<Isa, T>;
    product.widen = widenTile<Isa, T>;
    product.transformPatch = transformPatch<Isa, T>;
    product.transformFilter = transformFilter<Isa, T>;
    product.transformSquares = transformSquares<Isa, T>;
  }
  return {product, depthwisePixels<Isa, T>, poolPixels<Isa, T>};
}

// An extension that only adds a dot product passes the float loops of the instruction set that it
// extends, so that they are compiled once.
template <typename Isa>
constexpr MatrixLoops matrixLoopsOf(const LayerLoops* floats, const LayerLoops* bytes) {
  using Step = DotStep<Isa, uint8_t>;
  return {Isa::kDotForm, Step::kFactors, Step::kBytes / Step::kFactors,
          floats,        bytes,          interleaveLines<Isa>};
}

}  // namespace
}  // namespace nnsl::cpu
