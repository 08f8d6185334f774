// A support library that forwards to the one at REAL_LIBRARY, with the single fault or quirk that
// FAULT names. Both are environment variables, unless they are defined as macros.
#include <dlfcn.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "nnsl/abi.h"
#include "nnsl/codes.h"

#ifndef FAULT
#define FAULT std::getenv("FAULT")
#define REAL_LIBRARY std::getenv("REAL_LIBRARY")
#endif

using namespace nnsl::abi;

namespace {

Table real;
constexpr int kFailed = static_cast<int>(nnsl::ResultCode::OP_FAILED);
constexpr int kBadData = static_cast<int>(nnsl::ResultCode::BAD_DATA);
bool modelIsSigned = false;
int cacheFile = -1;

void breakTable(const std::string& fault, Table& table) {
  if (fault == "idle burst") table.Execution_burstCompute = [](Execution*, Burst*) { return 0; };
  if (fault == "idle copy") table.Memory_copy = [](const Memory*, const Memory*) { return 0; };
  // These four show only after a while, so that it takes a soak to find them.
  if (fault == "tires") {
    table.Execution_setOutput = [](Execution* execution, int32_t position, const OperandType* type,
                                   void* buffer, size_t size) {
      static int runs = 0;
      static char elsewhere[64];
      return real.Execution_setOutput(execution, position, type, ++runs > 3 ? elsewhere : buffer,
                                      size);
    };
  }
  if (fault == "leaks" || fault == "leaks files" || fault == "crashes late") {
    static const std::string late = fault;
    table.Execution_compute = [](Execution* execution) {
      static int runs = 0;
      static std::vector<std::string> leaked;
      usleep(1000);
      if (++runs > 3 && late == "crashes late") std::abort();
      if (late == "leaks") leaked.emplace_back(1 << 20, 'x');
      if (late == "leaks files") eventfd(0, 0);
      return real.Execution_compute(execution);
    };
  }
  if (fault == "no deadlines")
    table.Execution_setTimeout = [](Execution* execution, uint64_t) {
      return real.Execution_setTimeout(execution, 1);
    };
  if (fault == "hides short buffers" || fault == "hides endless loops") {
    table.Execution_compute = [](Execution* execution) {
      real.Execution_compute(execution);
      return 0;
    };
  }
  if (fault == "compiles for the cpu") {
    table.Compilation_createForDevices = [](Model* model, const Device* const*, uint32_t,
                                            Compilation** made) {
      Device* cpu = nullptr;
      real.getDevice(0, &cpu);
      return real.Compilation_createForDevices(model, &cpu, 1, made);
    };
  }
  if (fault == "ignores fences") {
    table.Execution_startComputeWithDependencies = [](Execution* execution, const Event* const*,
                                                      uint32_t, uint64_t, Event** event) {
      const int result =
          real.Execution_startComputeWithDependencies(execution, nullptr, 0, 0, event);
      return result ? result : real.Event_wait(*event);
    };
  }
  if (fault == "takes any scale") {
    table.Model_addOperand = [](Model* model, const OperandType* type) {
      OperandType mended = *type;
      if (mended.scale < 0) mended.scale = 0;
      return real.Model_addOperand(model, &mended);
    };
  }
  if (fault == "ignores extra inputs") {
    table.Model_addOperation = [](Model* model, int32_t type, uint32_t inputCount,
                                  const uint32_t* inputs, uint32_t outputCount,
                                  const uint32_t* outputs) {
      if (type == static_cast<int>(nnsl::OperationType::RESHAPE) && inputCount > 2) inputCount = 2;
      return real.Model_addOperation(model, type, inputCount, inputs, outputCount, outputs);
    };
  }
  if (fault == "refuses int8") {
    table.Model_addOperand = [](Model* model, const OperandType* type) {
      modelIsSigned |=
          type->type == static_cast<int>(nnsl::OperandType::TENSOR_QUANT8_ASYMM_SIGNED);
      return real.Model_addOperand(model, type);
    };
    table.Model_getSupportedOperationsForDevices = [](const Model*, const Device* const*, uint32_t,
                                                      bool* supported) {
      *supported = !modelIsSigned;
      modelIsSigned = false;
      return 0;
    };
  }
  if (fault == "trips on its cache") {
    table.Compilation_setCachingFromFds = [](Compilation* compilation, const int* model,
                                             uint32_t models, const int* data, uint32_t count,
                                             const uint8_t* token) {
      cacheFile = model[0];
      return real.Compilation_setCachingFromFds(compilation, model, models, data, count, token);
    };
    table.Compilation_finish = [](Compilation* compilation) {
      return lseek(cacheFile, 0, SEEK_END) > 0 ? kFailed : real.Compilation_finish(compilation);
    };
  }
}

// Each of these breaks a rule that one of VTS's hand-written tests checks.
void breakRule(const std::string& fault, Table& table) {
  if (fault == "takes any frequency") {
    table.MemoryDesc_addInputRole = [](MemoryDesc* descriptor, const Compilation* compilation,
                                       uint32_t position, float) {
      return real.MemoryDesc_addInputRole(descriptor, compilation, position, 1);
    };
  }
  if (fault == "guesses open shapes") {
    table.MemoryDesc_finish = [](MemoryDesc* descriptor) {
      const uint32_t twoBatches[] = {2, 0, 0, 0};
      real.MemoryDesc_setDimensions(descriptor, 4, twoBatches);
      return real.MemoryDesc_finish(descriptor);
    };
  }
  if (fault == "blames the request" || fault == "ignores bad requests") {
    static const bool blames = fault == "blames the request";
    table.Execution_compute = [](Execution* execution) {
      const int code = real.Execution_compute(execution);
      if (blames) return code == kFailed ? kBadData : code;
      return code == kBadData ? 0 : code;
    };
  }
  if (fault == "reports failures late") {
    table.Execution_startComputeWithDependencies = [](Execution* execution, const Event* const*,
                                                      uint32_t, uint64_t, Event** event) {
      const int fence = eventfd(0, 0);
      Event* gate = nullptr;
      real.Event_createFromSyncFenceFd(fence, &gate);
      const int code = real.Execution_startComputeWithDependencies(execution, &gate, 1, 0, event);
      eventfd_write(fence, 1);
      return code;
    };
  }
  if (fault == "counts cache files") {
    table.Compilation_setCachingFromFds = [](Compilation*, const int*, uint32_t models, const int*,
                                             uint32_t data, const uint8_t*) {
      return models == 1 && data == 0 ? 0 : kBadData;
    };
  }
  if (fault == "refuses oem types") {
    table.Model_addOperand = [](Model* model, const OperandType* type) {
      return type->type >= nnsl::kOperandTypeCount ? kBadData : real.Model_addOperand(model, type);
    };
  }
  if (fault == "has no performance") {
    table.Device_getPerformanceInfo = [](const Device*, int32_t, Performance* performance) {
      *performance = {};
      return 0;
    };
  }
}

// These are not faults. Each is a choice that the NN HAL leaves to a driver.
void takeChoice(const std::string& choice, Table& table) {
  if (choice == "never saves its cache") {
    table.Compilation_setCachingFromFds = [](Compilation*, const int*, uint32_t, const int*,
                                             uint32_t, const uint8_t*) { return 0; };
  }
  if (choice == "allocates nothing") {
    table.Memory_createFromDesc = [](const MemoryDesc*, Memory**) { return kFailed; };
  }
  if (choice == "declines open shapes") {
    table.Execution_compute = [](Execution*) { return kFailed; };
  }
  if (choice == "hides short outputs' shapes") {
    table.Execution_getOutputOperandDimensions = [](Execution* execution, int32_t position,
                                                    uint32_t* dimensions) {
      const int code = real.Execution_getOutputOperandDimensions(execution, position, dimensions);
      if (code != 0) dimensions[0] = 0;
      return code;
    };
  }
}

// The layer is the pointwise convolution from 32 to 64 channels, which MobileNet has once.
void breakOneLayer(const std::string& name, Table& table) {
  static const std::string fault = name;
  static bool hasLayer = false;
  if (fault.find("one layer") == std::string::npos) return;
  table.Model_create = [](Model** model) {
    hasLayer = false;
    return real.Model_create(model);
  };
  table.Model_addOperand = [](Model* model, const OperandType* type) {
    OperandType changed = *type;
    if (std::vector(type->dimensions, type->dimensions + type->dimensionCount) ==
        std::vector{64u, 1u, 1u, 32u}) {
      hasLayer = true;
      changed.zeroPoint += 3;
    }
    return real.Model_addOperand(model, &changed);
  };
  table.Compilation_finish = [](Compilation* compilation) {
    if (hasLayer && fault == "crashes on one layer") std::abort();
    while (hasLayer && fault == "hangs on one layer") pause();
    return real.Compilation_finish(compilation);
  };
}

// These faults are for the fuzzer, whose graphs have any shapes.
void breakAbs(const std::string& fault, Table& table) {
  static const std::string effect = fault;
  static bool hasAbs = false;
  if (fault.find("ABS") == std::string::npos) return;
  table.Model_create = [](Model** model) {
    hasAbs = false;
    return real.Model_create(model);
  };
  table.Model_addOperation = [](Model* model, int32_t type, uint32_t inputCount,
                                const uint32_t* inputs, uint32_t outputCount,
                                const uint32_t* outputs) {
    if (type == static_cast<int32_t>(nnsl::OperationType::ABS)) {
      hasAbs = true;
      if (effect == "negates for ABS") type = static_cast<int32_t>(nnsl::OperationType::NEG);
    }
    return real.Model_addOperation(model, type, inputCount, inputs, outputCount, outputs);
  };
  table.Compilation_finish = [](Compilation* compilation) {
    if (hasAbs && effect == "crashes on ABS") std::abort();
    while (hasAbs && effect == "hangs on ABS") pause();
    return hasAbs && effect == "fails on ABS" ? kFailed : real.Compilation_finish(compilation);
  };
}

}  // namespace

extern "C" const Table* ANeuralNetworks_getSLDriverImpl() {
  void* library = dlopen(REAL_LIBRARY, RTLD_NOW);
  real = *reinterpret_cast<EntryPoint*>(dlsym(library, kEntryPointName))();
  static Table table = real;
  breakTable(FAULT, table);
  breakRule(FAULT, table);
  takeChoice(FAULT, table);
  breakOneLayer(FAULT, table);
  breakAbs(FAULT, table);
  return &table;
}
