#include "backends/registry.h"

#include "backends/cpu/devices.h"
#include "backends/qnn/device.h"
#include "backends/timvx/device.h"

namespace nnsl {

std::vector<DeviceCandidate> deviceCandidates() {
  std::vector<DeviceCandidate> all{
      {"nnsl-cpu", cpu::openTunedDevice},
      {"nnsl-ref", cpu::openReferenceDevice},
      {"qnn-htp", [] { return qnn::openDevice("qnn-htp", qnn::Backend::Htp); }},
      {"qnn-gpu", [] { return qnn::openDevice("qnn-gpu", qnn::Backend::Gpu); }},
      {"qnn-dsp", [] { return qnn::openDevice("qnn-dsp", qnn::Backend::Dsp); }},
      {"qnn-cpu", [] { return qnn::openDevice("qnn-cpu", qnn::Backend::Cpu); }},
  };
  const auto vsi = timvx::candidates();
  all.insert(all.begin() + 2, vsi.begin(), vsi.end());
  return all;
}

}  // namespace nnsl
