// The functions of the NDK's API that are the support library's own under another name. Most
// compile to one jump through the table.
#include <tuple>

#include "ndk/passed_execution.h"
#include "ndk/table.h"

namespace nnsl::ndk {

const abi::Table kTable = api::makeTable();

namespace {

template <typename Slot>
struct Signature;

template <typename Value, typename... Types>
struct Signature<Value (*)(Types...)> {
  using Result = Value;
  using Parameters = std::tuple<Types...>;
};

template <typename Slot, size_t kIndex>
using Parameter = std::tuple_element_t<kIndex, typename Signature<Slot>::Parameters>;

}  // namespace

// The types come from the table's slot, so only the number of parameters is given here. A wrong
// number does not compile.
#define NNSL_FORWARD(symbol, slot, count)                       \
  NNSL_EXPORT Signature<decltype(kTable.slot)>::Result symbol(  \
      NNSL_LIST_##count(NNSL_PARAMETER, slot)) {                \
    return kTable.slot(NNSL_LIST_##count(NNSL_ARGUMENT, slot)); \
  }
// The same for a function of an execution, which must first be handed over to the runtime.
#define NNSL_HAND_OVER(symbol, slot, count)                                    \
  NNSL_EXPORT int symbol(NNSL_LIST_##count(NNSL_PARAMETER, slot)) {            \
    return callInRuntime(kTable.slot, NNSL_LIST_##count(NNSL_ARGUMENT, slot)); \
  }
#define NNSL_PARAMETER(slot, index) Parameter<decltype(kTable.slot), index> argument##index
#define NNSL_ARGUMENT(slot, index) argument##index
#define NNSL_LIST_0(X, slot)
#define NNSL_LIST_1(X, slot) X(slot, 0)
#define NNSL_LIST_2(X, slot) NNSL_LIST_1(X, slot), X(slot, 1)
#define NNSL_LIST_3(X, slot) NNSL_LIST_2(X, slot), X(slot, 2)
#define NNSL_LIST_4(X, slot) NNSL_LIST_3(X, slot), X(slot, 3)
#define NNSL_LIST_5(X, slot) NNSL_LIST_4(X, slot), X(slot, 4)
#define NNSL_LIST_6(X, slot) NNSL_LIST_5(X, slot), X(slot, 5)

// clang-format off
NNSL_FORWARD(ANeuralNetworksCompilation_createForDevices, Compilation_createForDevices, 4)
NNSL_FORWARD(ANeuralNetworksCompilation_finish, Compilation_finish, 1)
NNSL_FORWARD(ANeuralNetworksCompilation_free, Compilation_free, 1)
NNSL_FORWARD(ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput, Compilation_getPreferredMemoryAlignmentForInput, 3)
NNSL_FORWARD(ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput, Compilation_getPreferredMemoryAlignmentForOutput, 3)
NNSL_FORWARD(ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput, Compilation_getPreferredMemoryPaddingForInput, 3)
NNSL_FORWARD(ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput, Compilation_getPreferredMemoryPaddingForOutput, 3)
NNSL_FORWARD(ANeuralNetworksCompilation_setCaching, Compilation_setCaching, 3)
NNSL_FORWARD(ANeuralNetworksCompilation_setPreference, Compilation_setPreference, 2)
NNSL_FORWARD(ANeuralNetworksCompilation_setPriority, Compilation_setPriority, 2)
NNSL_FORWARD(ANeuralNetworksCompilation_setTimeout, Compilation_setTimeout, 2)

NNSL_FORWARD(ANeuralNetworksDevice_getExtensionSupport, Device_getExtensionSupport, 3)
NNSL_FORWARD(ANeuralNetworksDevice_getFeatureLevel, Device_getFeatureLevel, 2)
NNSL_FORWARD(ANeuralNetworksDevice_getName, Device_getName, 2)
NNSL_FORWARD(ANeuralNetworksDevice_getType, Device_getType, 2)
NNSL_FORWARD(ANeuralNetworksDevice_getVersion, Device_getVersion, 2)
NNSL_FORWARD(ANeuralNetworksDevice_wait, Device_wait, 1)

NNSL_FORWARD(ANeuralNetworksEvent_createFromSyncFenceFd, Event_createFromSyncFenceFd, 2)
NNSL_FORWARD(ANeuralNetworksEvent_free, Event_free, 1)
NNSL_FORWARD(ANeuralNetworksEvent_getSyncFenceFd, Event_getSyncFenceFd, 2)
NNSL_FORWARD(ANeuralNetworksEvent_wait, Event_wait, 1)

NNSL_HAND_OVER(ANeuralNetworksExecution_getDuration, Execution_getDuration, 3)
NNSL_HAND_OVER(ANeuralNetworksExecution_setLoopTimeout, Execution_setLoopTimeout, 2)
NNSL_HAND_OVER(ANeuralNetworksExecution_setMeasureTiming, Execution_setMeasureTiming, 2)
NNSL_HAND_OVER(ANeuralNetworksExecution_setTimeout, Execution_setTimeout, 2)
NNSL_HAND_OVER(ANeuralNetworksExecution_startComputeWithDependencies, Execution_startComputeWithDependencies, 5)

NNSL_FORWARD(ANeuralNetworksMemoryDesc_addInputRole, MemoryDesc_addInputRole, 4)
NNSL_FORWARD(ANeuralNetworksMemoryDesc_addOutputRole, MemoryDesc_addOutputRole, 4)
NNSL_FORWARD(ANeuralNetworksMemoryDesc_create, MemoryDesc_create, 1)
NNSL_FORWARD(ANeuralNetworksMemoryDesc_finish, MemoryDesc_finish, 1)
NNSL_FORWARD(ANeuralNetworksMemoryDesc_free, MemoryDesc_free, 1)
NNSL_FORWARD(ANeuralNetworksMemoryDesc_setDimensions, MemoryDesc_setDimensions, 3)

NNSL_FORWARD(ANeuralNetworksMemory_copy, Memory_copy, 2)
NNSL_FORWARD(ANeuralNetworksMemory_createFromDesc, Memory_createFromDesc, 2)
NNSL_FORWARD(ANeuralNetworksMemory_createFromFd, Memory_createFromFd, 5)
NNSL_FORWARD(ANeuralNetworksMemory_free, Memory_free, 1)

NNSL_FORWARD(ANeuralNetworksModel_addOperation, Model_addOperation, 6)
NNSL_FORWARD(ANeuralNetworksModel_create, Model_create, 1)
NNSL_FORWARD(ANeuralNetworksModel_finish, Model_finish, 1)
NNSL_FORWARD(ANeuralNetworksModel_free, Model_free, 1)
NNSL_FORWARD(ANeuralNetworksModel_getExtensionOperandType, Model_getExtensionOperandType, 4)
NNSL_FORWARD(ANeuralNetworksModel_getExtensionOperationType, Model_getExtensionOperationType, 4)
NNSL_FORWARD(ANeuralNetworksModel_getSupportedOperationsForDevices, Model_getSupportedOperationsForDevices, 4)
NNSL_FORWARD(ANeuralNetworksModel_identifyInputsAndOutputs, Model_identifyInputsAndOutputs, 5)
NNSL_FORWARD(ANeuralNetworksModel_relaxComputationFloat32toFloat16, Model_relaxComputationFloat32toFloat16, 2)
NNSL_FORWARD(ANeuralNetworksModel_setOperandExtensionData, Model_setOperandExtensionData, 4)
NNSL_FORWARD(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams, Model_setOperandSymmPerChannelQuantParams, 3)
NNSL_FORWARD(ANeuralNetworksModel_setOperandValue, Model_setOperandValue, 4)
NNSL_FORWARD(ANeuralNetworksModel_setOperandValueFromMemory, Model_setOperandValueFromMemory, 5)
NNSL_FORWARD(ANeuralNetworksModel_setOperandValueFromModel, Model_setOperandValueFromModel, 3)

NNSL_FORWARD(ANeuralNetworks_getDefaultLoopTimeout, getDefaultLoopTimeout, 0)
NNSL_FORWARD(ANeuralNetworks_getDevice, getDevice, 2)
NNSL_FORWARD(ANeuralNetworks_getDeviceCount, getDeviceCount, 1)
NNSL_FORWARD(ANeuralNetworks_getMaximumLoopTimeout, getMaximumLoopTimeout, 0)
// clang-format on

}  // namespace nnsl::ndk
