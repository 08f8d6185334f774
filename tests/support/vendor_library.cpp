// Another vendor's support library. It has the devices acme-dsp and acme-npu, and computes on the
// nnsl-cpu of the libnnsl.so that lies beside it. It is older than LOGISTIC, and refuses to build
// a model that has one. The variable VENDOR_FAULT may make its compilations or its executions fail.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "nnsl/abi.h"
#include "nnsl/codes.h"

using namespace nnsl::abi;

namespace {

struct Chip {
  const char* name;
  Performance floats, others;
};

// The DSP is the slower and the more frugal with floats, and the faster with everything else.
Chip chips[] = {{"acme-dsp", {0.5f, 0.1f}, {0.1f, 0.1f}}, {"acme-npu", {0.2f, 0.5f}, {0.2f, 0.5f}}};
Table real;
Device* cpu;

const Chip& chipOf(const Device* device) { return *reinterpret_cast<const Chip*>(device); }

// The real library reads NNSL_TRACE when it first has something to trace, such as this refusal.
void readTraceSetting() {
  constexpr int32_t kOem = 10000;
  const OperandType type{kOem, 0, nullptr, 0, 0};
  const uint32_t input = 0, output = 1;
  Model* model;
  bool isSupported;
  real.Model_create(&model);
  real.Model_addOperand(model, &type);
  real.Model_addOperand(model, &type);
  real.Model_addOperation(model, kOem, 1, &input, 1, &output);
  real.Model_identifyInputsAndOutputs(model, 1, &input, 1, &output);
  real.Model_finish(model);
  real.Model_getSupportedOperationsForDevices(model, &cpu, 1, &isSupported);
  real.Model_free(model);
}

int failing(const char* step) {
  const char* fault = std::getenv("VENDOR_FAULT");
  return fault && !std::strcmp(fault, step) ? static_cast<int>(nnsl::ResultCode::OP_FAILED) : 0;
}

}  // namespace

// Like many real libraries, this one exports a function of its table under the NDK's name.
extern "C" int ANeuralNetworksModel_finish(Model* model) { return real.Model_finish(model); }

extern "C" const Table* ANeuralNetworks_getSLDriverImpl() {
  static Table table;
  if (cpu) return &table;
  // The real library must neither trace nor hide its devices, which the user knows nothing of.
  const char* const hidden[] = {"NNSL_TRACE", "NNSL_DEVICES"};
  char* values[2];
  for (int index = 0; index < 2; ++index) {
    values[index] = std::getenv(hidden[index]);
    unsetenv(hidden[index]);
  }
  real = *reinterpret_cast<EntryPoint*>(
      dlsym(dlopen("$ORIGIN/libnnsl.so", RTLD_NOW), kEntryPointName))();
  real.getDevice(1, &cpu);  // This is nnsl-ref, which asks for a cache as a vendor's device does.
  readTraceSetting();
  for (int index = 0; index < 2; ++index) {
    if (values[index]) setenv(hidden[index], values[index], 1);
  }
  table = real;
  table.Model_finish = ANeuralNetworksModel_finish;
  table.getDeviceCount = [](uint32_t* count) { return *count = 2, 0; };
  table.getDevice = [](uint32_t index, Device** device) {
    return *device = reinterpret_cast<Device*>(&chips[index]), 0;
  };
  table.Device_getName = [](const Device* device, const char** name) {
    return *name = chipOf(device).name, 0;
  };
  table.Device_getVersion = [](const Device*, const char** version) { return *version = "7.1", 0; };
  table.Device_getType = [](const Device*, int32_t* type) {
    return *type = static_cast<int32_t>(nnsl::DeviceType::Accelerator), 0;
  };
  table.Device_wait = [](const Device*) { return 0; };
  table.Device_getFeatureLevel = [](const Device*, int64_t* level) { return *level = 31, 0; };
  table.Device_getNumberOfCacheFilesNeeded = [](const Device*, uint32_t* model, uint32_t* data) {
    return real.Device_getNumberOfCacheFilesNeeded(cpu, model, data);
  };
  table.Device_getPerformanceInfo = [](const Device* device, int32_t, Performance* performance) {
    return *performance = chipOf(device).floats, 0;
  };
  table.Device_forEachOperandPerformanceInfo = [](const Device* device, void* context,
                                                  OperandPerformanceCallback callback) {
    for (int32_t type = 0; type < static_cast<int32_t>(nnsl::OperandType::MODEL); ++type) {
      const bool isFloat = type == static_cast<int32_t>(nnsl::OperandType::TENSOR_FLOAT32);
      callback({type, isFloat ? chipOf(device).floats : chipOf(device).others}, context);
    }
    return 0;
  };
  table.Model_addOperation = [](Model* model, int32_t type, uint32_t inputCount,
                                const uint32_t* inputs, uint32_t outputCount,
                                const uint32_t* outputs) {
    if (type == static_cast<int32_t>(nnsl::OperationType::LOGISTIC))
      return static_cast<int>(nnsl::ResultCode::BAD_DATA);
    return real.Model_addOperation(model, type, inputCount, inputs, outputCount, outputs);
  };
  table.Model_getSupportedOperationsForDevices = [](const Model* model, const Device* const*,
                                                    uint32_t, bool* supported) {
    return real.Model_getSupportedOperationsForDevices(model, &cpu, 1, supported);
  };
  table.Compilation_createForDevices = [](Model* model, const Device* const*, uint32_t,
                                          Compilation** compilation) {
    return real.Compilation_createForDevices(model, &cpu, 1, compilation);
  };
  table.Compilation_finish = [](Compilation* compilation) {
    return failing("compile") ?: real.Compilation_finish(compilation);
  };
  table.Execution_compute = [](Execution* execution) {
    return failing("execute") ?: real.Execution_compute(execution);
  };
  return &table;
}
