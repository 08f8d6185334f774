#include "backends/registry.h"

#include "backends/cpu/devices.h"
#include "backends/qnn/device.h"
#include "backends/timvx/device.h"

namespace nnsl {

std::vector<DeviceCandidate> deviceCandidates() {
  return {
      {"nnsl-cpu", cpu::openTunedDevice},
      {"nnsl-ref", cpu::openReferenceDevice},
      {"vsi-device-0", timvx::openDevice},
      {"qnn-htp", [] { return qnn::openDevice("qnn-htp", qnn::Backend::Htp); }},
      {"qnn-gpu", [] { return qnn::openDevice("qnn-gpu", qnn::Backend::Gpu); }},
      {"qnn-dsp", [] { return qnn::openDevice("qnn-dsp", qnn::Backend::Dsp); }},
      {"qnn-cpu", [] { return qnn::openDevice("qnn-cpu", qnn::Backend::Cpu); }},
  };
}

}  // namespace nnsl
