// The time of each node, from the profiler in VeriSilicon's driver. That profiler has no interface:
// environment variables turn it on, and it prints its findings to standard output.
#pragma once

#include <functional>

#include "backends/npu/graph.h"
#include "model/request.h"

namespace nnsl::timvx {

// Turns the profiler on. It must be called before the driver loads.
void enableProfiler();

// Calls `run`, which runs the graph, and returns the times that the driver printed meanwhile. There
// are none if it printed none, as on Android, where the driver ignores the variables.
Result<std::vector<StepTime>> profiled(const npu::LoweredGraph& graph,
                                       const std::function<Result<void>()>& run);

}  // namespace nnsl::timvx
