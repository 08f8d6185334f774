// nnapi-reference, the CPU device that Android's runtime always has. Here it runs the kernels of
// nnsl-ref. Programs know it by its name: CTS takes its results for the truth, and TFLite leaves it
// out.
#pragma once

#include "backends/device.h"

namespace nnsl::ndk {

Result<std::unique_ptr<Device>> openReferenceDevice();

}  // namespace nnsl::ndk
