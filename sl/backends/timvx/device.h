#pragma once

#include "backends/device.h"
#include "backends/npu/faults.h"

namespace nnsl::timvx {

Result<std::unique_ptr<Device>> openDevice();

Span<const npu::Fault> knownFaults();

}  // namespace nnsl::timvx
