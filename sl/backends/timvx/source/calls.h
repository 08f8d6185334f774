// The calls to TIM-VX that build a graph, as data, from which `nnsl compare` writes a reproducer.
#pragma once

#include "backends/device.h"
#include "backends/timvx/plugin/abi.h"

namespace nnsl::timvx {

// Returns graph.json, and a file tN.raw for each constant tensor N that a node reads.
Files describeCalls(const GraphView& view);

}  // namespace nnsl::timvx
