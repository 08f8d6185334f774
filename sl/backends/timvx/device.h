#pragma once

#include "backends/npu/faults.h"
#include "backends/registry.h"

namespace nnsl::timvx {

// One for each device that TIM-VX lists, and at least one, to say why there is none.
std::vector<DeviceCandidate> candidates();

Span<const npu::Fault> knownFaults();

}  // namespace nnsl::timvx
