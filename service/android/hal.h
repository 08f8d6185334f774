#pragma once

#include <vector>

#include "service/instance.h"

namespace nnsl::service {

// Registers the instances, which share one library, through AOSP's shim. Returns only on failure.
Result<void> serveHal(const std::vector<Instance>& instances);

}  // namespace nnsl::service
