#pragma once

#include "backends/device.h"

namespace nnsl::cpu {

// nnsl-cpu and nnsl-ref. Both run every operation.
Result<std::unique_ptr<Device>> openTunedDevice();
Result<std::unique_ptr<Device>> openReferenceDevice();

}  // namespace nnsl::cpu
