// The part of AOSP's shim that the service calls, for builds without an AOSP tree.
#pragma once

struct NnApiSLDriverImpl;
struct ANeuralNetworksShimDeviceInfo;
struct ANeuralNetworksShimRegistrationParams;

extern "C" {

int ANeuralNetworksShimDeviceInfo_create(ANeuralNetworksShimDeviceInfo** info, const char* device,
                                         const char* instance);
void ANeuralNetworksShimDeviceInfo_free(ANeuralNetworksShimDeviceInfo* info);

int ANeuralNetworksShimRegistrationParams_create(NnApiSLDriverImpl* table,
                                                 ANeuralNetworksShimRegistrationParams** params);
void ANeuralNetworksShimRegistrationParams_free(ANeuralNetworksShimRegistrationParams* params);
int ANeuralNetworksShimRegistrationParams_addDeviceInfo(
    ANeuralNetworksShimRegistrationParams* params, ANeuralNetworksShimDeviceInfo* info);
int ANeuralNetworksShimRegistrationParams_registerAsLazyService(
    ANeuralNetworksShimRegistrationParams* params, bool lazy);
int ANeuralNetworksShimRegistrationParams_fallbackToMinimumSupportDevice(
    ANeuralNetworksShimRegistrationParams* params, bool fallsBack);

int ANeuralNetworksShim_registerSupportLibraryService(
    ANeuralNetworksShimRegistrationParams* params);
}
