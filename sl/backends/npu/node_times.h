// Turning what a vendor's profiler says about a graph's nodes into times of the model's operations.
#pragma once

#include "backends/npu/graph.h"
#include "model/request.h"

namespace nnsl::npu {

// Whether the `profile` setting asks for the time of each operation. The vendors' profilers slow
// every run, and VeriSilicon's must be on before its driver loads, so a timed execution alone does
// not turn them on.
bool isProfiling();

// Divides the time of a run among the model's operations. `costs` has an entry for each of the
// graph's nodes, in any unit, and an operation's share is that of the nodes that were made for it.
// Operations that cost nothing are left out.
std::vector<StepTime> stepsFromCosts(const LoweredGraph& graph, const std::vector<uint64_t>& costs,
                                     Nanos runTime);

}  // namespace nnsl::npu
