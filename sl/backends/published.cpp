// The devices of libnnsl.so, which are those of the back ends and no others.
#include "backends/registry.h"

std::vector<nnsl::DeviceCandidate> nnsl::deviceCandidates() { return backEndCandidates(); }
