// Instantiates the loops that compute, for one instruction set.
#pragma once

#include "backends/cpu/tuned/elements/loops/blends.h"
#include "backends/cpu/tuned/elements/loops/byte_maps.h"
#include "backends/cpu/tuned/elements/loops/lines.h"
#include "backends/cpu/tuned/elements/loops/word_maps.h"

namespace nnsl::cpu {
namespace {

// The maps are listed by family. Each family's `default` case is its last map.
template <typename Isa>
void applyMap(const MapCall& call) {
  if (call.map < Map::AddInts) return mapFloats<Isa>(call);
  if (call.map < Map::CompareFloats) return mapInts<Isa>(call);
  if (call.map < Map::AddBytes) return mapBooleans<Isa>(call);
  if (call.map < Map::Dequantize) return mapBytes<Isa>(call);
  mapConversions<Isa>(call);
}

template <typename Isa>
constexpr ElementLoops elementLoopsOf(const CopyLoops& copies, Loop<MapCall> map = applyMap<Isa>) {
  return {Isa::kLanes, map, applyToLines<Isa>, blendPixels<Isa>, blendAllCorners<Isa>, copies};
}

}  // namespace
}  // namespace nnsl::cpu
