// The functions in which Android's runtime has other rules than nnsl's support library. The library
// is more lenient, and its own clients rely on that, so these rules stand in front of it.
#include <sys/mman.h>

#include "model/hardware_buffer.h"
#include "ndk/passed_execution.h"
#include "ndk/table.h"

namespace nnsl::ndk {
namespace {

using runtime::Side;

Result<void> checkDimensionList(const abi::OperandType* type) {
  NNSL_CHECK(!type || type->dimensionCount > 0 || !type->dimensions,
             "a rank of 0 must come with null for its dimensions");
  return {};
}

// The type of an argument may fill in what the model leaves open, but must repeat all the rest. Any
// other fault is left for the table's function to report.
Result<void> checkArgumentType(abi::Execution* execution, Side side, int32_t position,
                               const abi::OperandType* type) {
  if (!execution || !execution->execution->arguments().ok()) return {};
  NNSL_TRY(checkDimensionList(type));
  const Model& model = execution->execution->compilation().model();
  NNSL_ASSIGN(const uint32_t index, findArgumentOperand(model, side, position));
  NNSL_ASSIGN(const Shape given, api::readShape(type->dimensionCount, type->dimensions));
  const Shape& declared = model.draft().operands[index].shape;
  NNSL_CHECK(fits(declared, given), nameOf(side), " ", position, " has the shape ", declared,
             ", not ", given);
  return {};
}

// Whether a type can break those rules in a way that the table's function lets pass. It refuses a
// wrong dimension itself, so most calls need no further check.
bool leavesShapeOpen(const abi::OperandType* type) {
  if (!type) return false;
  if (type->dimensionCount == 0 || !type->dimensions) return true;
  const uint32_t* end = type->dimensions + std::min<size_t>(type->dimensionCount, kMaxRank);
  return std::find(type->dimensions, end, 0u) != end;
}

template <Side kSide, typename Setter, typename... Rest>
int setArgument(Setter setter, abi::Execution* execution, int32_t position,
                const abi::OperandType* type, Rest... rest) {
  if (PassedExecution* passed = PassedExecution::of(execution)) {
    if (passed->passArgument(kSide, position, type, rest...)) return 0;
    if (const int code = passed->handOver()) return code;
  }
  if (leavesShapeOpen(type)) {
    if (const int code = api::slot<checkArgumentType>(execution, kSide, position, type))
      return code;
  }
  return setter(execution, position, type, rest...);
}

// Android imports a buffer of any format, and refuses it only where its bytes are needed. No device
// here can use one that is not a BLOB, so it becomes a memory with no bytes.
Result<bool> isBlob(const AHardwareBuffer* buffer) {
  NNSL_ASSIGN(const auto description, describeHardwareBuffer(buffer));
  return description.format == HardwareBufferDescription::kBlobFormat;
}

Result<void> createEmptyMemory(abi::Memory** memory) {
  *memory = nullptr;
  *memory = new abi::Memory{Memory::adopt(nullptr, 0, PROT_NONE, nullptr), nullptr};
  return {};
}

}  // namespace

NNSL_EXPORT int ANeuralNetworksModel_addOperand(abi::Model* model, const abi::OperandType* type) {
  if (model && model->builder) {
    if (const int code = api::slot<checkDimensionList>(type)) return code;
  }
  return kTable.Model_addOperand(model, type);
}

NNSL_EXPORT int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* buffer,
                                                                abi::Memory** memory) {
  if (buffer && memory) {
    const auto blob = guarded([&] { return isBlob(buffer); });
    if (blob.ok() && !*blob) return api::slot<createEmptyMemory>(memory);
  }
  return kTable.Memory_createFromAHardwareBuffer(buffer, memory);
}

NNSL_EXPORT int ANeuralNetworksExecution_setInput(abi::Execution* execution, int32_t position,
                                                  const abi::OperandType* type, const void* data,
                                                  size_t length) {
  return setArgument<Side::Input>(kTable.Execution_setInput, execution, position, type, data,
                                  length);
}

NNSL_EXPORT int ANeuralNetworksExecution_setOutput(abi::Execution* execution, int32_t position,
                                                   const abi::OperandType* type, void* data,
                                                   size_t length) {
  return setArgument<Side::Output>(kTable.Execution_setOutput, execution, position, type, data,
                                   length);
}

NNSL_EXPORT int ANeuralNetworksExecution_setInputFromMemory(abi::Execution* execution,
                                                            int32_t position,
                                                            const abi::OperandType* type,
                                                            const abi::Memory* memory,
                                                            size_t offset, size_t length) {
  return setArgument<Side::Input>(kTable.Execution_setInputFromMemory, execution, position, type,
                                  memory, offset, length);
}

NNSL_EXPORT int ANeuralNetworksExecution_setOutputFromMemory(abi::Execution* execution,
                                                             int32_t position,
                                                             const abi::OperandType* type,
                                                             const abi::Memory* memory,
                                                             size_t offset, size_t length) {
  return setArgument<Side::Output>(kTable.Execution_setOutputFromMemory, execution, position, type,
                                   memory, offset, length);
}

}  // namespace nnsl::ndk
