// Android's hardware buffers, reached through libnativewindow at run time. Where that library is
// missing, as on Linux, these functions fail with UNMAPPABLE.
#pragma once

#include <vector>

#include "model/memory.h"
#include "nnsl/abi.h"

namespace nnsl {

// The layout of the NDK's AHardwareBuffer_Desc.
struct HardwareBufferDescription {
  static constexpr uint32_t kBlobFormat = 0x21;

  uint32_t width, height, layers, format;
  uint64_t usage;
  uint32_t stride, reserved0 = 0;
  uint64_t reserved1 = 0;
};

Result<HardwareBufferDescription> describeHardwareBuffer(const AHardwareBuffer* buffer);

// Locks a BLOB buffer for the CPU, and holds it for as long as the memory lives.
Result<std::shared_ptr<Memory>> mapHardwareBuffer(const AHardwareBuffer* buffer);

// Rebuilds a buffer that another process has sent as the descriptors and integers of its native
// handle. The buffer gets its own copies of the descriptors.
Result<std::shared_ptr<AHardwareBuffer>> importHardwareBuffer(
    const HardwareBufferDescription& description, const std::vector<UniqueFd>& fds,
    const std::vector<int32_t>& ints);

}  // namespace nnsl
