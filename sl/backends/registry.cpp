// The devices of nnsl's own back ends. This is the only file that names the back ends, so a new one
// is added here.
#include "backends/registry.h"

#include "backends/cpu/devices.h"
#include "backends/npu/verification.h"
#include "backends/qnn/device.h"
#include "backends/timvx/device.h"

namespace nnsl {

std::vector<DeviceCandidate> backEndCandidates() {
  std::vector<DeviceCandidate> all{
      {"nnsl-cpu", cpu::openTunedDevice, AfterFork::Usable},
      {"nnsl-ref", cpu::openReferenceDevice, AfterFork::Usable},
  };
  for (const auto family : {timvx::candidates, qnn::candidates}) {
    for (DeviceCandidate& candidate : family()) all.push_back(std::move(candidate));
  }
  return all;
}

Result<std::unique_ptr<Device>> npu::openReference() { return cpu::openReferenceDevice(); }

}  // namespace nnsl
