#pragma once

#include "backends/device.h"
#include "backends/npu/faults.h"
#include "backends/qnn/library.h"

namespace nnsl::qnn {

Result<std::unique_ptr<Device>> openDevice(const char* name, Backend backend);

Span<const npu::Fault> knownFaults();

}  // namespace nnsl::qnn
