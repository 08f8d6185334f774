// Calls the table's functions that describe a device.
#include "consumer/device_info.h"

namespace nnsl::consumer {

Result<DeviceInfo> readDeviceInfo(const SupportLibrary& library, const DeviceEntry& device) {
  DeviceInfo info{device.name, device.version, device.type, device.featureLevel};
  NNSL_TRY(NNSL_SL_CALL(library, Device_getNumberOfCacheFilesNeeded, device.handle,
                        &info.modelCacheFiles, &info.dataCacheFiles));
  Capabilities& figures = info.capabilities.emplace();
  // The table numbers the kinds of figure in this order.
  int32_t kind = 0;
  for (abi::Performance* figure : {&figures.relaxedScalar, &figures.relaxedTensor,
                                   &figures.ifOperation, &figures.whileOperation}) {
    NNSL_TRY(NNSL_SL_CALL(library, Device_getPerformanceInfo, device.handle, kind++, figure));
  }
  info.performance = figures.relaxedTensor;
  const abi::OperandPerformanceCallback append = [](abi::OperandPerformance figure, void* all) {
    static_cast<Capabilities*>(all)->byOperandType.push_back(figure);
  };
  NNSL_TRY(
      NNSL_SL_CALL(library, Device_forEachOperandPerformanceInfo, device.handle, &figures, append));
  return info;
}

std::vector<int> descriptorsOf(const std::vector<UniqueFd>& files) {
  std::vector<int> descriptors;
  for (const UniqueFd& file : files) descriptors.push_back(file.get());
  return descriptors;
}

}  // namespace nnsl::consumer
