/* Stands in for the NDK's header of this name, with the declarations that the tests' program uses.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

struct ANeuralNetworksCompilation;
struct ANeuralNetworksDevice;
struct ANeuralNetworksEvent;
struct ANeuralNetworksExecution;
struct ANeuralNetworksModel;

struct ANeuralNetworksOperandType {
  int32_t type;
  uint32_t dimensionCount;
  const uint32_t* dimensions;
  float scale;
  int32_t zeroPoint;
};

enum { ANEURALNETWORKS_NO_ERROR = 0, ANEURALNETWORKS_UNEXPECTED_NULL = 3 };
enum { ANEURALNETWORKS_TENSOR_FLOAT32 = 3 };
enum { ANEURALNETWORKS_LOGISTIC = 14, ANEURALNETWORKS_RELU = 19 };

int ANeuralNetworks_getDeviceCount(uint32_t*);
int ANeuralNetworks_getDevice(uint32_t, ANeuralNetworksDevice**);
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice*, const char**);
int ANeuralNetworksModel_create(ANeuralNetworksModel**);
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel*, const ANeuralNetworksOperandType*);
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel*, int32_t, uint32_t, const uint32_t*,
                                      uint32_t, const uint32_t*);
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel*, uint32_t, const uint32_t*,
                                                  uint32_t, const uint32_t*);
int ANeuralNetworksModel_finish(ANeuralNetworksModel*);
int ANeuralNetworksModel_getSupportedOperationsForDevices(const ANeuralNetworksModel*,
                                                          const ANeuralNetworksDevice* const*,
                                                          uint32_t, bool*);
void ANeuralNetworksModel_free(ANeuralNetworksModel*);
int ANeuralNetworksCompilation_create(ANeuralNetworksModel*, ANeuralNetworksCompilation**);
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel*,
                                                const ANeuralNetworksDevice* const*, uint32_t,
                                                ANeuralNetworksCompilation**);
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation*);
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation*);
int ANeuralNetworksExecution_create(ANeuralNetworksCompilation*, ANeuralNetworksExecution**);
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution*, int32_t,
                                      const ANeuralNetworksOperandType*, const void*, size_t);
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution*, int32_t,
                                       const ANeuralNetworksOperandType*, void*, size_t);
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution*, ANeuralNetworksEvent**);
void ANeuralNetworksExecution_free(ANeuralNetworksExecution*);
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent*);
void ANeuralNetworksEvent_free(ANeuralNetworksEvent*);
}
