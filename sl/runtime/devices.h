#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/device.h"

namespace nnsl::runtime {

// The devices that this process publishes. They are opened at first use, and never closed.
struct DeviceList {
  struct Absent {
    std::string name, reason;
  };

  static const DeviceList& get();

  std::vector<std::unique_ptr<Device>> present;
  std::vector<Absent> absent;
};

}  // namespace nnsl::runtime
