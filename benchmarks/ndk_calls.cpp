// Small executions on the first device of a support library or of libneuralnetworks.so. The same
// code calls both, through pointers, as TFLite and ONNX Runtime do. Nothing is freed.
#include <dlfcn.h>

#include <cctype>
#include <cstdio>
#include <cstdlib>

#include "nnsl/abi.h"
#include "nnsl/codes.h"

namespace {

using namespace nnsl;

constexpr uint32_t kSize = 4;
const abi::OperandType kTensor{int32_t(OperandType::TENSOR_FLOAT32), 1, &kSize, 0, 0};

struct Compiled {
  abi::Table calls;
  abi::Compilation* compilation;
  abi::Execution* reusable;
  float input[kSize], output[kSize];
};

void must(int code) {
  if (code != 0) std::fprintf(stderr, "a call failed with %d\n", code), std::exit(1);
}

abi::Table functionsOf(const char* path) {
  void* const library = dlopen(path, RTLD_NOW);
  must(!library);
  if (void* const entry = dlsym(library, abi::kEntryPointName))
    return *reinterpret_cast<abi::EntryPoint*>(entry)();
  abi::Table table{};
#define NNSL_FIND(result, name, parameters)                  \
  table.name = reinterpret_cast<decltype(table.name)>(dlsym( \
      library, std::islower(#name[0]) ? "ANeuralNetworks_" #name : "ANeuralNetworks" #name));
  NNSL_SL_FUNCTIONS(NNSL_FIND)
  return table;
}

abi::Execution* createExecution(Compiled& compiled) {
  abi::Execution* execution;
  must(compiled.calls.Execution_create(compiled.compilation, &execution));
  must(compiled.calls.Execution_setInput(execution, 0, &kTensor, compiled.input,
                                         sizeof compiled.input));
  must(compiled.calls.Execution_setOutput(execution, 0, &kTensor, compiled.output,
                                          sizeof compiled.output));
  return execution;
}

}  // namespace

// Compiles a RELU of four floats.
extern "C" void* compile(const char* path) {
  auto* compiled = new Compiled{functionsOf(path), nullptr, nullptr, {}, {}};
  const abi::Table& calls = compiled->calls;
  const uint32_t input = 0, output = 1;
  abi::Model* model;
  abi::Device* device;
  must(calls.Model_create(&model));
  must(calls.Model_addOperand(model, &kTensor));
  must(calls.Model_addOperand(model, &kTensor));
  must(calls.Model_addOperation(model, int32_t(OperationType::RELU), 1, &input, 1, &output));
  must(calls.Model_identifyInputsAndOutputs(model, 1, &input, 1, &output));
  must(calls.Model_finish(model));
  must(calls.getDevice(0, &device));
  must(calls.Compilation_createForDevices(model, &device, 1, &compiled->compilation));
  must(calls.Compilation_finish(compiled->compilation));
  compiled->reusable = createExecution(*compiled);
  must(calls.Execution_setReusable(compiled->reusable, true));
  return compiled;
}

// These two have the signature that `time_calls` takes.
extern "C" int compute_again(void* handle, void*) {
  const auto& compiled = *static_cast<Compiled*>(handle);
  return compiled.calls.Execution_compute(compiled.reusable);
}

extern "C" int compute_anew(void* handle, void*) {
  auto& compiled = *static_cast<Compiled*>(handle);
  abi::Execution* execution = createExecution(compiled);
  const int code = compiled.calls.Execution_compute(execution);
  compiled.calls.Execution_free(execution);
  return code;
}
