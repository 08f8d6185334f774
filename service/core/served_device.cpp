#include "service/core/served_device.h"

#include "consumer/device_info.h"
#include "model/serialize.h"
#include "model/wire.h"
#include "service/core/deadline.h"
#include "service/core/log.h"

namespace nnsl::service {
namespace {

// A callback for the table's forEach functions, whose context is the list to fill.
template <typename Item>
void appendTo(Item item, void* list) {
  static_cast<std::vector<Item>*>(list)->push_back(item);
}

}  // namespace

Result<std::shared_ptr<const ServedDevice>> ServedDevice::open(Instance instance,
                                                               std::optional<CacheGuard> guard) {
  std::shared_ptr<ServedDevice> served(new ServedDevice(std::move(instance), std::move(guard)));
  const auto& [library, device, name] = served->instance_;
  DeviceInfo& info = served->info_;
  NNSL_ASSIGN(info, consumer::readDeviceInfo(library, device));
  info.name = name;
  info.version = concat(device.name, " ", device.version);
  NNSL_TRY(served->readExtensions());
  return std::shared_ptr<const ServedDevice>(served);
}

Result<void> ServedDevice::readExtensions() {
  const abi::Device* device = instance_.device.handle;
  uint32_t count = 0;
  NNSL_TRY(NNSL_SL_CALL(library(), Device_getVendorExtensionCount, device, &count));
  for (uint32_t index = 0; index < count; ++index) {
    const char* name = "";
    NNSL_TRY(NNSL_SL_CALL(library(), Device_getVendorExtensionName, device, index, &name));
    VendorExtension& extension = extensions_.emplace_back(VendorExtension{name, {}});
    NNSL_TRY(NNSL_SL_CALL(library(), Device_forEachVendorExtensionOperandTypeInformation, device,
                          index, &extension.operandTypes, appendTo<abi::ExtensionOperandType>));
  }
  return {};
}

Result<std::vector<Support>> ServedDevice::supports(const consumer::BuiltModel& model) const {
  return model.support(instance_.device.handle);
}

Result<std::optional<GuardedCache>> ServedDevice::attachCache(abi::Compilation* compilation,
                                                              const ModelDraft& model,
                                                              const CacheFiles& cache) const {
  NNSL_CHECK(
      cache.model.size() == info_.modelCacheFiles && cache.data.size() == info_.dataCacheFiles,
      "the device needs ", info_.modelCacheFiles, " model and ", info_.dataCacheFiles,
      " data cache files, not ", cache.model.size(), " and ", cache.data.size());
  std::optional<GuardedCache> guarded;
  if (guard_ && !cache.model.empty()) {
    // The model is signed too. A library may trust the token to identify the model, and a client
    // could then make it run one model's code on buffers that were sized for another.
    wire::Writer subject;
    NNSL_ASSIGN(subject.bytes(), serialize(model));
    subject.putList(cache.token);
    subject.putList(info_.version);
    NNSL_ASSIGN(auto loaded, GuardedCache::load(*guard_, cache.model, subject.bytes()));
    guarded.emplace(std::move(loaded));
  }
  const auto modelFiles = consumer::descriptorsOf(guarded ? guarded->privateFiles() : cache.model);
  const auto dataFiles = consumer::descriptorsOf(cache.data);
  NNSL_TRY(NNSL_SL_CALL(library(), Compilation_setCachingFromFds, compilation, modelFiles.data(),
                        modelFiles.size(), dataFiles.data(), dataFiles.size(), cache.token.data()));
  return guarded;
}

Result<std::shared_ptr<const PreparedModel>> ServedDevice::prepare(
    consumer::BuiltModel model, const PrepareOptions& options) const {
  NNSL_ASSIGN(auto owned, model.createCompilation(instance_.device.handle));
  abi::Compilation* compilation = owned.get();
  NNSL_TRY(NNSL_SL_CALL(library(), Compilation_setPreference, compilation,
                        static_cast<int32_t>(options.preference)));
  NNSL_TRY(NNSL_SL_CALL(library(), Compilation_setPriority, compilation,
                        static_cast<int32_t>(options.priority)));
  const auto cache = options.cache ? attachCache(compilation, model.draft(), *options.cache)
                                   : std::optional<GuardedCache>();
  if (!cache.ok()) log("compiling without a cache: ", cache.error().message);
  if (const Nanos timeout = timeLeft(options.deadline))
    NNSL_TRY(NNSL_SL_CALL(library(), Compilation_setTimeout, compilation, timeout));
  NNSL_TRY(NNSL_SL_CALL(library(), Compilation_finish, compilation));
  if (cache.ok() && cache->has_value()) {
    if (const auto stored = (*cache)->store(); !stored.ok()) log(stored.error().message);
  }
  return std::make_shared<const PreparedModel>(
      PreparedModel{library(), std::move(model), std::move(owned)});
}

}  // namespace nnsl::service
