// Reading what QNN's profiler has found in the last execution. Calls must hold the session's mutex.
#pragma once

#include <vector>

#include "backends/qnn/session.h"
#include "base/clock.h"

namespace nnsl::qnn {

// Creates a profile, with an event for each node if the `profile` setting is on.
Result<Handle> createProfile(const Session& session);

// Returns the time that the accelerator took, or kUnknownDuration.
Nanos acceleratorTime(const Session& session, Handle profile);

// Returns the cost of each of the graph's nodes: cycles on the HTP, and otherwise microseconds. The
// HTP works on several nodes at once, so its cycles are shares of a run, and not times.
std::vector<uint64_t> nodeCosts(const Session& session, Handle profile, size_t nodeCount);

}  // namespace nnsl::qnn
