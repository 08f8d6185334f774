// Instantiates all loops for one instruction set, and collects them in a Microkernels table.
#pragma once

#include "backends/cpu/tuned/loops/elementwise.h"
#include "backends/cpu/tuned/loops/pixels.h"

namespace nnsl::cpu {
namespace {

template <typename Isa>
constexpr Microkernels microkernelsOf() {
  Microkernels kernels{};
  kernels.lanes = Isa::kLanes;
  kernels.floats = {blendRow<Isa, float>};
  kernels.bytes = {blendRow<Isa, uint8_t>};
  kernels.convert = convert<Isa>;
  kernels.addBytes = addBytes<Isa>;
  kernels.combineFloats = combineFloats<Isa>;
  return kernels;
}

}  // namespace
}  // namespace nnsl::cpu
