#pragma once

#include "backends/device.h"

namespace nnsl::timvx {

// vsi-device-0: a VeriSilicon NPU, or its simulator.
Result<std::unique_ptr<Device>> openDevice();

}  // namespace nnsl::timvx
