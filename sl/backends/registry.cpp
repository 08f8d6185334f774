#include "backends/registry.h"

#include "backends/cpu/devices.h"
#include "backends/timvx/device.h"

namespace nnsl {

std::vector<DeviceCandidate> deviceCandidates() {
  return {
      {"nnsl-cpu", cpu::openTunedDevice},
      {"nnsl-ref", cpu::openReferenceDevice},
      {"vsi-device-0", timvx::openDevice},
  };
}

}  // namespace nnsl
