// The ANeuralNetworksCompilation functions.
#include "api/boundary.h"
#include "api/handles.h"
#include "base/aligned_buffer.h"
#include "nnsl/extras.h"
#include "runtime/log.h"

namespace nnsl::api {
namespace {

using runtime::CompileRequest;
using runtime::Side;

Result<CompileRequest*> requestOf(abi::Compilation* compilation) {
  NNSL_NOT_NULL(compilation);
  if (!compilation->request) return badState("the compilation has been finished");
  return &*compilation->request;
}

Result<void> create(abi::Model* model, const abi::Device* const* devices, uint32_t count,
                    abi::Compilation** compilation) {
  if (compilation) *compilation = nullptr;
  NNSL_NOT_NULL(model, devices, compilation);
  CompileRequest request;
  NNSL_ASSIGN(request.devices, findDevices(devices, count));
  NNSL_ASSIGN(request.model, finished(*model));
  *compilation = new abi::Compilation{std::move(request), nullptr};
  return {};
}

Result<void> setPreference(abi::Compilation* compilation, int32_t code) {
  NNSL_ASSIGN(CompileRequest * request, requestOf(compilation));
  const auto preference = static_cast<Preference>(code);
  NNSL_CHECK(preference >= Preference::LowPower && preference <= Preference::SustainedSpeed,
             "there is no preference ", code);
  request->preference = preference;
  return {};
}

Result<void> setPriority(abi::Compilation* compilation, int code) {
  NNSL_ASSIGN(CompileRequest * request, requestOf(compilation));
  const auto priority = static_cast<Priority>(code);
  NNSL_CHECK(
      priority == Priority::Low || priority == Priority::Medium || priority == Priority::High,
      "there is no priority ", code);
  request->priority = priority;
  return {};
}

Result<void> setTimeout(abi::Compilation* compilation, uint64_t timeout) {
  NNSL_ASSIGN(CompileRequest * request, requestOf(compilation));
  NNSL_CHECK(request->namesOneDevice(), "a timeout needs a compilation for exactly one device");
  request->timeout = timeout ? timeout : kNever;
  return {};
}

Result<void> allowDynamicQuantization(void* compilation) {
  NNSL_ASSIGN(CompileRequest * request, requestOf(static_cast<abi::Compilation*>(compilation)));
  request->allowsDynamicQuantization = true;
  return {};
}

std::array<uint8_t, kCacheTokenSize> readToken(const uint8_t* bytes) {
  std::array<uint8_t, kCacheTokenSize> token;
  std::copy_n(bytes, token.size(), token.begin());
  return token;
}

Result<void> setCacheFolder(abi::Compilation* compilation, const char* folder,
                            const uint8_t* token) {
  NNSL_NOT_NULL(compilation, folder, token);
  NNSL_ASSIGN(CompileRequest * request, requestOf(compilation));
  request->cache.reset();
  request->cacheFolder.reset();
  if (*folder) request->cacheFolder = {folder, readToken(token)};
  return {};
}

Result<std::vector<UniqueFd>> copyCacheFiles(const int* fds, uint32_t count) {
  if (count > 0) NNSL_NOT_NULL(fds);
  std::vector<UniqueFd> files;
  for (const int fd : Span(fds, count)) {
    files.push_back(UniqueFd::copyOf(fd));
    NNSL_CHECK(files.back().valid(), "descriptor ", fd, " is not open");
  }
  return files;
}

// With the wrong number of files the model is compiled without a cache, as the NN HAL demands.
Result<void> setCacheFiles(abi::Compilation* compilation, const int* modelFds, uint32_t modelCount,
                           const int* dataFds, uint32_t dataCount, const uint8_t* token) {
  NNSL_NOT_NULL(compilation, token);
  NNSL_ASSIGN(CompileRequest * request, requestOf(compilation));
  const DeviceInfo& device = request->devices[0]->info();
  CacheFiles files{readToken(token), {}, {}};
  NNSL_ASSIGN(files.model, copyCacheFiles(modelFds, modelCount));
  NNSL_ASSIGN(files.data, copyCacheFiles(dataFds, dataCount));
  request->cacheFolder.reset();
  if (modelCount == device.modelCacheFiles && dataCount == device.dataCacheFiles) {
    request->cache = std::move(files);
    return {};
  }
  request->cache.reset();
  runtime::log(concat("compiling without a cache: ", device.name, " needs ", device.modelCacheFiles,
                      " model and ", device.dataCacheFiles, " data cache files, not ", modelCount,
                      " and ", dataCount));
  return {};
}

Result<void> finish(abi::Compilation* compilation) {
  NNSL_TRY(requestOf(compilation));
  const auto request = std::exchange(compilation->request, std::nullopt);
  NNSL_ASSIGN(compilation->compilation, runtime::Compilation::create(*request));
  return {};
}

// One cache line is the preferred alignment, and the preferred padding, on every device.
template <Side kSide>
Result<void> getPreferredMultiple(const abi::Compilation* compilation, uint32_t position,
                                  uint32_t* bytes) {
  NNSL_NOT_NULL(compilation, bytes);
  NNSL_ASSIGN(const auto compiled, finished(*compilation));
  NNSL_TRY(findArgumentOperand(compiled->model(), kSide, position));
  *bytes = kCacheLine;
  return {};
}

}  // namespace

void fillCompilationSlots(abi::Table& table) {
  table.Compilation_createForDevices = slot<create>;
  table.Compilation_free = freeHandle;
  table.Compilation_setPreference = slot<setPreference>;
  table.Compilation_setPriority = slot<setPriority>;
  table.Compilation_setTimeout = slot<setTimeout>;
  table.Compilation_setCaching = slot<setCacheFolder>;
  table.Compilation_setCachingFromFds = slot<setCacheFiles>;
  table.Compilation_finish = slot<finish>;
  table.Compilation_getPreferredMemoryAlignmentForInput = slot<getPreferredMultiple<Side::Input>>;
  table.Compilation_getPreferredMemoryPaddingForInput = slot<getPreferredMultiple<Side::Input>>;
  table.Compilation_getPreferredMemoryAlignmentForOutput = slot<getPreferredMultiple<Side::Output>>;
  table.Compilation_getPreferredMemoryPaddingForOutput = slot<getPreferredMultiple<Side::Output>>;
}

}  // namespace nnsl::api

NNSL_EXPORT int nnsl_allowDynamicQuantization(void* compilation) {
  return nnsl::api::slot<nnsl::api::allowDynamicQuantization>(compilation);
}
