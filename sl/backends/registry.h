// The list of devices that a support library offers.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/device.h"

namespace nnsl {

// What a child process can do with a device that its parent had opened before the fork.
enum class AfterFork {
  // Nothing. A vendor's driver and libbinder keep threads and kernel state that a child lacks.
  Unusable,
  // Compile models anew. What the parent compiled shares a connection or memory with the parent.
  CompilesAnew,
  // Everything, since all of the device's state is in the process's private memory.
  Usable,
};

// A device that may or may not be present. If `open` fails, its message is reported as the reason
// why the device is absent.
struct DeviceCandidate {
  std::string name;
  std::function<Result<std::unique_ptr<Device>>()> open;
  AfterFork afterFork = AfterFork::Unusable;
  // Set this only for a device that is slow to open, and all but certain to. It is then listed with
  // these facts, which need no version, and is opened when it is first used.
  std::optional<DeviceInfo> knownInAdvance = std::nullopt;
};

// Returns the candidates, in the order in which they are published. Each library that is built on
// the runtime defines this function once: libnnsl.so does so in published.cpp.
std::vector<DeviceCandidate> deviceCandidates();

// Returns the candidates of nnsl's own back ends.
std::vector<DeviceCandidate> backEndCandidates();

}  // namespace nnsl
