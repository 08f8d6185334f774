// The devices of any vendor's support library, as devices of our runtime. The runtime then stands
// to them as Android's does to a driver: it validates, partitions, falls back and writes the trace.
#pragma once

#include "backends/registry.h"

namespace nnsl::ndk {

// Loads a support library and lists its devices. Fails if it does not load, or has no device.
Result<std::vector<DeviceCandidate>> libraryCandidates(const std::string& path);

}  // namespace nnsl::ndk
