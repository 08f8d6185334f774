// The functions of the NDK's API that a support library does not have.
#include "ndk/passed_execution.h"
#include "ndk/table.h"
#include "runtime/devices.h"

namespace nnsl::ndk {
namespace {

Result<void> createCompilation(abi::Model* model, abi::Compilation** compilation) {
  if (compilation) *compilation = nullptr;
  NNSL_NOT_NULL(model, compilation);
  runtime::CompileRequest request;
  NNSL_ASSIGN(request.model, api::finished(*model));
  const auto& devices = runtime::DeviceList::get();
  if (devices.present.empty())
    return fail(ResultCode::UNAVAILABLE_DEVICE, "there is no device: ", devices.absent[0].reason);
  for (const auto& device : devices.present) {
    if (runtime::isReference(*device)) request.fallback = device.get();
    // A forked child goes without the devices that only its parent can use.
    if (runtime::checkUsableHere(*device).ok()) request.devices.push_back(device.get());
  }
  *compilation = new abi::Compilation{std::move(request), nullptr};
  return {};
}

Result<void> startCompute(abi::Execution* execution, abi::Event** event) {
  if (event) *event = nullptr;
  NNSL_NOT_NULL(execution, event);
  // The handle is allocated first, so that running out of memory cannot orphan a running execution.
  auto handle = std::make_unique<abi::Event>();
  NNSL_ASSIGN(handle->event, execution->execution->startCompute());
  *event = handle.release();
  return {};
}

// NNAPI lets a driver ignore an attribute that it does not know, so each is accepted and dropped.
Result<void> addAttribute(abi::Attributes& attributes, const char* extension, uint16_t code) {
  const abi::Attributes::value_type attribute{extension, code};
  NNSL_CHECK(!std::count(attributes.begin(), attributes.end(), attribute), "attribute ", code,
             " of ", extension, " has been added already");
  attributes.push_back(attribute);
  return {};
}

Result<void> addCompilationAttribute(abi::Compilation* compilation, const char* extension,
                                     uint16_t code, const void* data, size_t length) {
  NNSL_NOT_NULL(compilation, extension);
  if (length > 0) NNSL_NOT_NULL(data);
  if (!compilation->request) return badState("the compilation has been finished");
  NNSL_CHECK(compilation->request->namesOneDevice(),
             "an attribute needs a compilation for exactly one device");
  return addAttribute(compilation->attributes, extension, code);
}

Result<void> addExecutionAttribute(abi::Execution* execution, const char* extension, uint16_t code,
                                   const void* data, size_t length) {
  NNSL_NOT_NULL(execution, extension);
  if (length > 0) NNSL_NOT_NULL(data);
  NNSL_TRY(execution->execution->arguments());
  NNSL_TRY(execution->execution->checkOneDevice("an attribute"));
  return addAttribute(execution->attributes, extension, code);
}

}  // namespace

NNSL_EXPORT int64_t ANeuralNetworks_getRuntimeFeatureLevel() { return kRuntimeFeatureLevel; }

NNSL_EXPORT int ANeuralNetworksCompilation_create(abi::Model* model,
                                                  abi::Compilation** compilation) {
  return api::slot<createCompilation>(model, compilation);
}

NNSL_EXPORT int ANeuralNetworksExecution_startCompute(abi::Execution* execution,
                                                      abi::Event** event) {
  return callInRuntime(api::slot<startCompute>, execution, event);
}

NNSL_EXPORT int ANeuralNetworksCompilation_addExtensionAttribute(abi::Compilation* compilation,
                                                                 const char* extension,
                                                                 uint16_t code, const void* data,
                                                                 size_t length) {
  return api::slot<addCompilationAttribute>(compilation, extension, code, data, length);
}

NNSL_EXPORT int ANeuralNetworksExecution_addExtensionAttribute(abi::Execution* execution,
                                                               const char* extension, uint16_t code,
                                                               const void* data, size_t length) {
  return callInRuntime(api::slot<addExecutionAttribute>, execution, extension, code, data, length);
}

}  // namespace nnsl::ndk
