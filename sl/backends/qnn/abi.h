// The part of QNN's C interface that nnsl uses, restated for 64-bit targets so that nnsl builds
// without Qualcomm's SDK. The layouts and numbers are Qualcomm's; they can be seen in use in the
// open-source clients ONNX Runtime, LiteRT and ExecuTorch. sdk_check.cpp compares them with an
// SDK's headers where there is one.
//
// This file includes only the standard library, because exported model libraries are built with it
// too. Fields named `room` pad a struct to the size that QNN expects.
#pragma once

#include <cstdarg>
#include <cstddef>
#include <cstdint>

namespace nnsl::qnn {

// Qnn_ErrorHandle_t. 0 is success, and the low 16 bits are the error code.
using Status = uint64_t;
using Handle = void*;

// Qnn_TensorType_t: APP_WRITE, APP_READ, NATIVE and STATIC.
enum class TensorRole : uint32_t { Input, Output, Internal = 3, Constant };

enum class DataType : uint32_t {
  Int32 = 0x0032,
  Uint32 = 0x0132,
  Float16 = 0x0216,
  Float32 = 0x0232,
  SignedFixed8 = 0x0308,
  SignedFixed32 = 0x0332,
  UnsignedFixed8 = 0x0408,
  Bool = 0x0508,
};

// The real value is scale * (stored + offset), so the offset is minus NNAPI's zero point.
struct ScaleOffset {
  float scale;
  int32_t offset;
};

struct AxisScales {
  int32_t axis;
  uint32_t count;
  const ScaleOffset* scales;
};

constexpr uint32_t kUndefined = 0x7fffffff, kDefined = 1, kPerTensor = 0, kPerAxis = 1;

// Qnn_QuantizeParams_t. For a tensor that is not quantized, the first two fields are kUndefined.
struct Quantization {
  uint32_t definition, encoding;
  union {
    uint64_t room[4];
    ScaleOffset perTensor;
    AxisScales perAxis;
  };
};

constexpr uint32_t kRawMemory = 0, kRegisteredMemory = 1;

// Qnn_Tensor_t in its version 1, padded to the size of version 2, which sets the stride of arrays.
struct TensorDescription {
  uint64_t version;
  uint32_t id;
  const char* name;
  TensorRole role;
  uint32_t format;
  DataType type;
  Quantization quantization;
  uint32_t rank;
  const uint32_t* dimensions;
  uint32_t memoryType;
  const void* data;  // With kRegisteredMemory, this is the memory's handle.
  uint32_t byteSize;
  uint64_t room[3];
};

struct Scalar {
  DataType type;
  uint64_t bits;
};

// Qnn_Param_t: a named parameter of an operation.
struct Parameter {
  uint32_t isTensor;
  const char* name;
  union {
    TensorDescription tensor;
    Scalar scalar;
  };
};

// Qnn_OpConfig_t: one operation of a graph.
struct OpConfig {
  uint64_t version;
  const char *name, *package, *type;
  uint32_t parameterCount;
  const Parameter* parameters;
  uint32_t inputCount;
  const TensorDescription* inputs;
  uint32_t outputCount;
  const TensorDescription* outputs;
};

// An entry in a null-terminated list of options. For option 0, `value` is the address of a struct
// that the QNN back end defines.
struct Config {
  uint32_t option;
  uint64_t value;
  uint64_t room[6];
};
using Configs = const Config* const*;

// Qnn_MemDescriptor_t: shared memory that is to be registered with a context.
struct MemoryDescription {
  uint32_t rank;
  const uint32_t* dimensions;
  const char* shapeConfig;
  DataType type;
  uint32_t kind;
  int32_t fd;
  uint32_t room[3];
};

struct ProfileEvent {
  uint32_t type, unit;
  uint64_t value;
  const char* identifier;
};

// What deviceGetPlatformInfo reports about an HTP. VTCM is its fast on-chip memory.
struct HtpChip {
  uint64_t kind;
  size_t vtcmMegabytes;
  uint32_t socModel;
  bool hasSignedDomain, hasCompression;
  uint32_t architecture;
};

struct HardwareDevice {
  uint64_t version;
  uint32_t id, type, coreCount;
  const void* cores;
  const HtpChip* chip;
};

struct Platform {
  uint64_t version;
  uint32_t deviceCount;
  const HardwareDevice* devices;
};

// One part of a performance vote. The meaning of `words` depends on the option; see power.cpp.
struct PowerConfig {
  uint32_t option, words[16];
};

struct HtpInfrastructure {
  uint32_t kind;
  Status (*createPowerConfigId)(uint32_t device, uint32_t core, uint32_t* id);
  Status (*destroyPowerConfigId)(uint32_t id);
  Status (*setPowerConfig)(uint32_t id, const PowerConfig* const* configs);
};

using LogCallback = void (*)(const char* format, uint32_t level, uint64_t time, va_list);

// The first 49 slots of QNN's table of functions, which grows only at its end. Any slot may be
// null. Those that nnsl does not call are declared as void*.
struct Interface {
  void* propertyHasCapability;
  Status (*backendCreate)(Handle log, Configs, Handle* backend);
  void *backendSetConfig, *backendGetApiVersion;
  Status (*backendGetBuildId)(const char** id);
  Status (*backendRegisterOpPackage)(Handle backend, const char* path, const char* provider,
                                     const char* target);
  void* backendGetSupportedOperations;
  Status (*backendValidateOpConfig)(Handle backend, OpConfig);
  Status (*backendFree)(Handle backend);
  Status (*contextCreate)(Handle backend, Handle device, Configs, Handle* context);
  void* contextSetConfig;
  Status (*contextGetBinarySize)(Handle context, uint64_t* size);
  Status (*contextGetBinary)(Handle context, void* buffer, uint64_t size, uint64_t* written);
  Status (*contextCreateFromBinary)(Handle backend, Handle device, Configs, const void* binary,
                                    uint64_t size, Handle* context, Handle profile);
  Status (*contextFree)(Handle context, Handle profile);
  Status (*graphCreate)(Handle context, const char* name, Configs, Handle* graph);
  void *graphCreateSubgraph, *graphSetConfig;
  Status (*graphAddNode)(Handle graph, OpConfig);
  Status (*graphFinalize)(Handle graph, Handle profile, Handle signal);
  Status (*graphRetrieve)(Handle context, const char* name, Handle* graph);
  Status (*graphExecute)(Handle graph, const TensorDescription* inputs, uint32_t inputCount,
                         TensorDescription* outputs, uint32_t outputCount, Handle profile,
                         Handle signal);
  void *graphExecuteAsync, *tensorCreateContextTensor;
  Status (*tensorCreateGraphTensor)(Handle graph, TensorDescription*);
  Status (*logCreate)(LogCallback, uint32_t level, Handle* log);
  void* logSetLogLevel;
  Status (*logFree)(Handle log);
  Status (*profileCreate)(Handle backend, uint32_t level, Handle* profile);
  void* profileSetConfig;
  Status (*profileGetEvents)(Handle profile, const uint64_t** events, uint32_t* count);
  Status (*profileGetSubEvents)(uint64_t event, const uint64_t** events, uint32_t* count);
  Status (*profileGetEventData)(uint64_t event, ProfileEvent*);
  void* profileGetExtendedEventData;
  Status (*profileFree)(Handle profile);
  Status (*memRegister)(Handle context, const MemoryDescription*, uint32_t count, Handle* memories);
  Status (*memDeRegister)(const Handle* memories, uint32_t count);
  Status (*deviceGetPlatformInfo)(Handle log, const Platform**);
  Status (*deviceFreePlatformInfo)(Handle log, const Platform*);
  Status (*deviceGetInfrastructure)(const HtpInfrastructure**);
  Status (*deviceCreate)(Handle log, Configs, Handle* device);
  void *deviceSetConfig, *deviceGetInfo;
  Status (*deviceFree)(Handle device);
  void* signals[4];
  Status (*errorGetMessage)(Status, const char** message);
};

struct Version {
  uint32_t major, minor, patch;
};

struct Provider {
  uint32_t backendId;
  const char* name;
  Version core, backend;
  Interface functions;
};

using GetProviders = Status(const Provider* const** providers, uint32_t* count);

// What a model library's QnnModel_composeGraphs returns for each of its graphs.
struct GraphInfo {
  Handle graph;
  const char* name;
  TensorDescription* inputs;
  uint32_t inputCount;
  TensorDescription* outputs;
  uint32_t outputCount;
};

static_assert(sizeof(void*) != 8 || (sizeof(TensorDescription) == 144 && sizeof(Parameter) == 160 &&
                                     sizeof(OpConfig) == 80 && sizeof(MemoryDescription) == 48 &&
                                     sizeof(Interface) == 49 * 8));

}  // namespace nnsl::qnn
