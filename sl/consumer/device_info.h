// Reads from any support library what a runtime must know about a device.
#pragma once

#include "backends/device.h"
#include "consumer/support_library.h"

namespace nnsl::consumer {

// Returns the entry's facts, with the device's performance figures and its numbers of cache files.
Result<DeviceInfo> readDeviceInfo(const SupportLibrary& library, const DeviceEntry& device);

// Returns cache files as Compilation_setCachingFromFds takes them.
std::vector<int> descriptorsOf(const std::vector<UniqueFd>& files);

}  // namespace nnsl::consumer
