#include "backends/registry.h"

#include "backends/cpu/devices.h"

namespace nnsl {

std::vector<DeviceCandidate> deviceCandidates() {
  return {
      {"nnsl-cpu", cpu::openTunedDevice},
      {"nnsl-ref", cpu::openReferenceDevice},
  };
}

}  // namespace nnsl
