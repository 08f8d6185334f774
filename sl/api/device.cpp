// The functions of the table that list the devices and describe each one.
#include "api/boundary.h"
#include "api/handles.h"
#include "nnsl/extras.h"
#include "runtime/devices.h"

namespace nnsl::api {
namespace {

using runtime::DeviceList;

constexpr int32_t kPerformanceKinds = 4;

Result<const DeviceInfo*> infoOf(const abi::Device* device) {
  NNSL_ASSIGN(const Device* found, findDevice(device));
  return &found->info();
}

Result<void> getDeviceCount(uint32_t* count) {
  NNSL_NOT_NULL(count);
  *count = DeviceList::get().present.size();
  return {};
}

Result<void> getDevice(uint32_t index, abi::Device** device) {
  NNSL_NOT_NULL(device);
  const auto& present = DeviceList::get().present;
  NNSL_CHECK(index < present.size(), "there is no device ", index, " among ", present.size());
  *device = reinterpret_cast<abi::Device*>(present[index].get());
  return {};
}

template <typename Value, auto kField>
Result<void> getField(const abi::Device* device, Value* value) {
  NNSL_NOT_NULL(device, value);
  NNSL_ASSIGN(const DeviceInfo* info, infoOf(device));
  if constexpr (std::is_pointer_v<Value>) {
    *value = (info->*kField).c_str();
  } else {
    *value = static_cast<Value>(info->*kField);
  }
  return {};
}

// A version names the vendor's release and the chip, which only an open device knows.
Result<void> getVersion(const abi::Device* device, const char** version) {
  NNSL_NOT_NULL(device, version);
  NNSL_ASSIGN(const Device* found, findDevice(device));
  NNSL_TRY(runtime::ensureOpen(*found));
  *version = found->info().version.c_str();
  return {};
}

Result<void> wait(const abi::Device* device) {
  NNSL_ASSIGN(const Device* found, findDevice(device));
  NNSL_TRY(runtime::checkUsableHere(*found));
  return found->wait();
}

Result<void> isSimulated(const void* device, int* simulated) {
  NNSL_NOT_NULL(simulated);
  NNSL_ASSIGN(const DeviceInfo* info, infoOf(static_cast<const abi::Device*>(device)));
  *simulated = info->isSimulated ? static_cast<int>(*info->isSimulated) : -1;
  return {};
}

// AOSP's shim ignores the result of this function and of the next three, so they write their
// outputs even when they fail.
Result<void> getCacheFileCounts(const abi::Device* device, uint32_t* model, uint32_t* data) {
  if (model) *model = 0;
  if (data) *data = 0;
  NNSL_NOT_NULL(device, model, data);
  NNSL_ASSIGN(const DeviceInfo* info, infoOf(device));
  *model = info->modelCacheFiles;
  *data = info->dataCacheFiles;
  return {};
}

Result<void> getPerformance(const abi::Device* device, int32_t kind,
                            abi::Performance* performance) {
  if (performance) *performance = {};
  NNSL_NOT_NULL(device, performance);
  NNSL_CHECK(kind >= 0 && kind < kPerformanceKinds, "there is no kind of performance ", kind);
  NNSL_ASSIGN(const DeviceInfo* info, infoOf(device));
  *performance = info->performance;
  if (const auto& detail = info->capabilities) {
    const abi::Performance byKind[kPerformanceKinds]{detail->relaxedScalar, detail->relaxedTensor,
                                                     detail->ifOperation, detail->whileOperation};
    *performance = byKind[kind];
  }
  return {};
}

Result<void> forEachOperandPerformance(const abi::Device* device, void* context,
                                       abi::OperandPerformanceCallback callback) {
  NNSL_NOT_NULL(device, callback);
  NNSL_ASSIGN(const DeviceInfo* info, infoOf(device));
  if (info->capabilities) {
    for (const auto& figure : info->capabilities->byOperandType) callback(figure, context);
    return {};
  }
  for (int32_t type = 0; type < static_cast<int32_t>(OperandType::MODEL); ++type) {
    callback({type, info->performance}, context);
  }
  return {};
}

// No device has a vendor extension.
Result<void> getExtensionCount(const abi::Device* device, uint32_t* count) {
  if (count) *count = 0;
  NNSL_NOT_NULL(device, count);
  return {};
}

Result<void> getExtensionSupport(const abi::Device* device, const char* name, bool* isSupported) {
  NNSL_NOT_NULL(device, name, isSupported);
  *isSupported = false;
  return {};
}

Result<void> getExtensionName(const abi::Device* device, uint32_t index, const char** name) {
  if (name) *name = nullptr;
  NNSL_NOT_NULL(device, name);
  return badData("the device has no extension ", index);
}

Result<void> forEachExtensionType(const abi::Device* device, uint32_t index, void*,
                                  abi::ExtensionOperandTypeCallback callback) {
  NNSL_NOT_NULL(device, callback);
  return badData("the device has no extension ", index);
}

}  // namespace

Result<const Device*> findDevice(const abi::Device* device) {
  NNSL_NOT_NULL(device);
  for (const auto& present : DeviceList::get().present) {
    if (static_cast<const void*>(present.get()) == device) return present.get();
  }
  return badData("the device is not one of this library's");
}

Result<runtime::Devices> findDevices(const abi::Device* const* handles, uint32_t count) {
  NNSL_CHECK(count > 0, "the list of devices is empty");
  runtime::Devices devices;
  for (const abi::Device* handle : Span(handles, count)) {
    NNSL_ASSIGN(const Device* device, findDevice(handle));
    NNSL_CHECK(!std::count(devices.begin(), devices.end(), device), device->info().name,
               " is listed twice");
    devices.push_back(device);
  }
  // The list is put into the library's own order, so that nothing depends on the caller's.
  runtime::Devices ordered;
  for (const auto& present : DeviceList::get().present) {
    if (std::count(devices.begin(), devices.end(), present.get())) ordered.push_back(present.get());
  }
  return ordered;
}

void fillDeviceSlots(abi::Table& table) {
  table.getDeviceCount = slot<getDeviceCount>;
  table.getDevice = slot<getDevice>;
  table.Device_getName = slot<getField<const char*, &DeviceInfo::name>>;
  table.Device_getVersion = slot<getVersion>;
  table.Device_getType = slot<getField<int32_t, &DeviceInfo::type>>;
  table.Device_getFeatureLevel = slot<getField<int64_t, &DeviceInfo::featureLevel>>;
  table.Device_wait = slot<wait>;
  table.Device_getNumberOfCacheFilesNeeded = slot<getCacheFileCounts>;
  table.Device_getPerformanceInfo = slot<getPerformance>;
  table.Device_forEachOperandPerformanceInfo = slot<forEachOperandPerformance>;
  table.Device_getVendorExtensionCount = slot<getExtensionCount>;
  table.Device_getExtensionSupport = slot<getExtensionSupport>;
  table.Device_getVendorExtensionName = slot<getExtensionName>;
  table.Device_forEachVendorExtensionOperandTypeInformation = slot<forEachExtensionType>;
}

}  // namespace nnsl::api

NNSL_EXPORT int nnsl_isSimulated(const void* device, int* simulated) {
  return nnsl::api::slot<nnsl::api::isSimulated>(device, simulated);
}

// Callers find the end of the list by this function's failure, so that failure is not logged.
NNSL_EXPORT int nnsl_getAbsentDevice(uint32_t index, const char** name, const char** reason) {
  using namespace nnsl;
  return static_cast<int>(guarded([&]() -> Result<void> {
                            NNSL_NOT_NULL(name, reason);
                            const auto& absent = runtime::absentDevices();
                            NNSL_CHECK(index < absent.size(), "no more");
                            *name = absent[index].name.c_str();
                            *reason = absent[index].reason.c_str();
                            return {};
                          }).code());
}
