#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/device.h"

namespace nnsl {

// A device that may be there. Opening it fails with the reason why it is absent.
struct DeviceCandidate {
  std::string name;
  std::function<Result<std::unique_ptr<Device>>()> open;
};

// Each library that is built on the runtime defines this once.
std::vector<DeviceCandidate> deviceCandidates();

}  // namespace nnsl
