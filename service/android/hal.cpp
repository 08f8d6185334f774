#include "service/android/hal.h"

#include <NeuralNetworksShim.h>

namespace nnsl::service {
namespace {

constexpr int kNotRegistered = 2;

Result<void> check(int code, const char* step) {
  if (code == 0) return {};
  return opFailed("the shim cannot ", step, " (code ", code, ")",
                  code == kNotRegistered
                      ? "; is each instance declared in the VINTF manifest, as of the last boot?"
                      : "");
}

}  // namespace

Result<void> serveHal(const std::vector<Instance>& instances) {
  auto* table =
      reinterpret_cast<NnApiSLDriverImpl*>(const_cast<abi::Table*>(&instances[0].library.table()));
  ANeuralNetworksShimRegistrationParams* created = nullptr;
  NNSL_TRY(
      check(ANeuralNetworksShimRegistrationParams_create(table, &created), "take the library"));
  const consumer::Handle<ANeuralNetworksShimRegistrationParams> params(
      created, ANeuralNetworksShimRegistrationParams_free);
  // The fallback would register a device that supports nothing, and every test would be skipped.
  NNSL_TRY(
      check(ANeuralNetworksShimRegistrationParams_fallbackToMinimumSupportDevice(created, false),
            "drop its fallback"));
  NNSL_TRY(check(ANeuralNetworksShimRegistrationParams_registerAsLazyService(created, false),
                 "stay running"));
  for (const Instance& instance : instances) {
    ANeuralNetworksShimDeviceInfo* device = nullptr;
    NNSL_TRY(check(ANeuralNetworksShimDeviceInfo_create(&device, instance.device.name.c_str(),
                                                        instance.name.c_str()),
                   "describe a device"));
    const consumer::Handle<ANeuralNetworksShimDeviceInfo> owned(device,
                                                                ANeuralNetworksShimDeviceInfo_free);
    NNSL_TRY(check(ANeuralNetworksShimRegistrationParams_addDeviceInfo(created, device),
                   "add a device"));
  }
  NNSL_TRY(
      check(ANeuralNetworksShim_registerSupportLibraryService(created), "register the service"));
  return opFailed("the shim has stopped serving");
}

}  // namespace nnsl::service
