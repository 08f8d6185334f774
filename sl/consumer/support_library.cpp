#include "consumer/support_library.h"

#include "nnsl/extras.h"

namespace nnsl::consumer {
namespace {

// Describes every device, or only the one that is `wanted`. nnsl's own library opens a simulator
// when its version is asked for, which takes time, and may show that it is absent after all.
Result<std::vector<DeviceEntry>> listDevices(const SupportLibrary& library,
                                             const std::optional<std::string>& wanted) {
  uint32_t count = 0;
  NNSL_TRY(NNSL_SL_CALL(library, getDeviceCount, &count));
  std::vector<DeviceEntry> entries;
  for (uint32_t index = 0; index < count; ++index) {
    abi::Device* device = nullptr;
    const char* name = nullptr;
    const char* version = nullptr;
    int32_t type = 0;
    int64_t level = 0;
    NNSL_TRY(NNSL_SL_CALL(library, getDevice, index, &device));
    NNSL_TRY(NNSL_SL_CALL(library, Device_getName, device, &name));
    if (wanted && *wanted != (name ? name : "")) continue;
    const auto hasVersion = NNSL_SL_CALL(library, Device_getVersion, device, &version);
    if (hasVersion.code() == ResultCode::UNAVAILABLE_DEVICE) continue;
    NNSL_TRY(hasVersion);
    NNSL_TRY(NNSL_SL_CALL(library, Device_getType, device, &type));
    NNSL_TRY(NNSL_SL_CALL(library, Device_getFeatureLevel, device, &level));
    entries.push_back({device, name ? name : "", version ? version : "",
                       static_cast<DeviceType>(type), level, std::nullopt});
  }
  return entries;
}

}  // namespace

Result<SupportLibrary> SupportLibrary::open(const std::string& path) {
  NNSL_ASSIGN(const auto library, SharedLibrary::open(path));
  auto* entryPoint = library.find<abi::EntryPoint>(abi::kEntryPointName);
  NNSL_CHECK(entryPoint, path, " is not a support library: it has no ", abi::kEntryPointName);
  const abi::Table* table = entryPoint();
  NNSL_CHECK(table, path, ": ", abi::kEntryPointName, " returned null");
  NNSL_CHECK(table->featureLevel >= kFeatureLevel5, path, " has feature level ",
             table->featureLevel, ", below the ", kFeatureLevel5, " of a support library");
  return SupportLibrary(library, table);
}

SupportLibrary SupportLibrary::of(const abi::Table& table) {
  return SupportLibrary(SharedLibrary::holding(reinterpret_cast<const void*>(table.getDeviceCount)),
                        &table);
}

Result<std::vector<DeviceEntry>> SupportLibrary::devices() const {
  NNSL_ASSIGN(auto entries, listDevices(*this, std::nullopt));
  for (DeviceEntry& entry : entries) entry.isSimulated = isSimulated(entry.handle);
  return entries;
}

std::optional<bool> SupportLibrary::isSimulated(const abi::Device* device) const {
  auto* ask = library_.find<decltype(nnsl_isSimulated)>("nnsl_isSimulated");
  int answer = -1;
  if (!ask || ask(device, &answer) != 0 || answer < 0) return std::nullopt;
  return answer != 0;
}

std::vector<AbsentDevice> SupportLibrary::absentDevices() const {
  std::vector<AbsentDevice> absent;
  auto* get = library_.find<decltype(nnsl_getAbsentDevice)>("nnsl_getAbsentDevice");
  const char* name = nullptr;
  const char* reason = nullptr;
  for (uint32_t index = 0; get && get(index, &name, &reason) == 0; ++index)
    absent.push_back({name, reason});
  return absent;
}

Result<DeviceEntry> SupportLibrary::device(const std::string& name) const {
  NNSL_ASSIGN(auto named, listDevices(*this, name));
  if (!named.empty()) {
    named[0].isSimulated = isSimulated(named[0].handle);
    return named[0];
  }
  NNSL_ASSIGN(const auto entries, devices());
  std::string names;
  for (const DeviceEntry& entry : entries) names += concat(names.empty() ? "" : ", ", entry.name);
  for (const AbsentDevice& absent : absentDevices()) {
    if (absent.name == name)
      return fail(ResultCode::UNAVAILABLE_DEVICE, "device '", name, "' is absent: ", absent.reason);
  }
  return badData("there is no device '", name, "'; the library has ",
                 names.empty() ? "none" : names);
}

std::string SupportLibrary::refusal(const abi::Model* model, const abi::Device* device,
                                    uint32_t operation) const {
  auto* get = library_.find<decltype(nnsl_getRefusal)>("nnsl_getRefusal");
  const char* reason = nullptr;
  return get && get(model, device, operation, &reason) == 0 && reason
             ? reason
             : "the library gives no reason";
}

Result<std::map<std::string, std::string>> SupportLibrary::exportModel(
    const abi::Model* model, const abi::Device* device, const std::string& format) const {
  std::map<std::string, std::string> parts;
  const nnsl_PartCallback take = [](void* context, const char* name, const void* data,
                                    size_t size) {
    (*static_cast<decltype(parts)*>(context))[name].assign(static_cast<const char*>(data), size);
  };
  NNSL_TRY(call("nnsl_exportModel", library_.find<decltype(nnsl_exportModel)>("nnsl_exportModel"),
                model, device, format.c_str(), take, &parts));
  return parts;
}

Result<void> SupportLibrary::allowDynamicQuantization(abi::Compilation* compilation) const {
  constexpr const char* kName = "nnsl_allowDynamicQuantization";
  auto* allow = library_.find<decltype(nnsl_allowDynamicQuantization)>(kName);
  return allow ? call(kName, allow, compilation) : Result<void>();
}

void SupportLibrary::stopLogging() const {
  if (auto* set = library_.find<decltype(nnsl_setLogging)>("nnsl_setLogging")) set(0);
}

bool SupportLibrary::isNnsl() const { return library_.find<void>("nnsl_lastError") != nullptr; }

Error SupportLibrary::failure(const char* name, int code) const {
  const auto result = static_cast<ResultCode>(code);
  auto* lastError = library_.find<decltype(nnsl_lastError)>("nnsl_lastError");
  return lastError ? fail(result, lastError()) : fail(result, name, " returned ", result);
}

}  // namespace nnsl::consumer
