// Runs a float layer with 8-bit weights on a library's first device, which may round its input.
// Prints "rounded" or "exact" for the input that explains every result, and otherwise "wrong".
#include <dlfcn.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "nnsl/abi.h"
#include "nnsl/codes.h"

using namespace nnsl;

namespace {

constexpr uint32_t kRows = 9, kDepth = 70, kUnits = 35;

void must(int code) {
  if (code != 0) std::fprintf(stderr, "a call failed with %d\n", code), std::exit(1);
}

bool explains(const std::vector<float>& input, const std::vector<int8_t>& weights,
              const std::vector<float>& results) {
  for (size_t at = 0; at < results.size(); ++at) {
    double sum = 0;
    for (size_t i = 0; i < kDepth; ++i)
      sum += input[at / kUnits * kDepth + i] * weights[at % kUnits * kDepth + i];
    if (!(std::abs(results[at] - sum) < 0.1)) return false;
  }
  return true;
}

}  // namespace

int main(int, char** arguments) {
  // Each row reaches from -100 to 155, so that its steps are the whole numbers.
  std::vector<float> rounded(kRows * kDepth), exact(rounded.size()), bias(kUnits);
  for (size_t at = 0; at < exact.size(); ++at) {
    const bool isEnd = at % kDepth < 2;
    rounded[at] = float(isEnd ? at % kDepth * 255 : at * 37 % 250) - 100;
    exact[at] = rounded[at] + (isEnd ? 0 : 0.25f);
  }
  std::vector<int8_t> weights(kUnits * kDepth);
  for (size_t at = 0; at < weights.size(); ++at) weights[at] = int(at * 11 % 41) - 10;

  void* const library = dlopen(arguments[1], RTLD_NOW);
  must(!library);
  const abi::Table& sl = *reinterpret_cast<const abi::Table* (*)()>(
      dlsym(library, "ANeuralNetworks_getSLDriverImpl"))();
  abi::Model* model;
  must(sl.Model_create(&model));
  uint32_t operands = 0;
  const auto add = [&](OperandType code, std::vector<uint32_t> shape, const void* value = nullptr,
                       size_t bytes = 0) {
    const abi::OperandType type{int32_t(code), uint32_t(shape.size()), shape.data(),
                                code == OperandType::TENSOR_QUANT8_SYMM ? 1.0f : 0, 0};
    must(sl.Model_addOperand(model, &type));
    if (value) must(sl.Model_setOperandValue(model, operands, value, bytes));
    return operands++;
  };
  const int32_t noActivation = 0;
  const uint32_t stored = add(OperandType::TENSOR_QUANT8_SYMM, {kUnits, kDepth}, weights.data(),
                              weights.size()),
                 output = add(OperandType::TENSOR_FLOAT32, {kRows, kUnits});
  const uint32_t reads[]{add(OperandType::TENSOR_FLOAT32, {kRows, kDepth}),
                         add(OperandType::TENSOR_FLOAT32, {kUnits, kDepth}),
                         add(OperandType::TENSOR_FLOAT32, {kUnits}, bias.data(), kUnits * 4),
                         add(OperandType::INT32, {}, &noActivation, 4)};
  must(sl.Model_addOperation(model, int32_t(OperationType::DEQUANTIZE), 1, &stored, 1, reads + 1));
  must(sl.Model_addOperation(model, int32_t(OperationType::FULLY_CONNECTED), 4, reads, 1, &output));
  must(sl.Model_identifyInputsAndOutputs(model, 1, reads, 1, &output));
  must(sl.Model_finish(model));

  abi::Device* device;
  abi::Compilation* compilation;
  abi::Execution* execution;
  std::vector<float> results(kRows * kUnits);
  must(sl.getDevice(0, &device));
  must(sl.Compilation_createForDevices(model, &device, 1, &compilation));
  must(reinterpret_cast<int (*)(void*)>(dlsym(library, "nnsl_allowDynamicQuantization"))(
      compilation));
  must(sl.Compilation_finish(compilation));
  must(sl.Execution_create(compilation, &execution));
  must(sl.Execution_setInput(execution, 0, nullptr, exact.data(), exact.size() * 4));
  must(sl.Execution_setOutput(execution, 0, nullptr, results.data(), results.size() * 4));
  must(sl.Execution_compute(execution));
  std::puts(explains(rounded, weights, results) ? "rounded"
            : explains(exact, weights, results) ? "exact"
                                                : "wrong");
}
