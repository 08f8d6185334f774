#include "consumer/execution.h"

namespace nnsl::consumer {

Result<void> setArgument(const SupportLibrary& library, abi::Execution* execution, bool isInput,
                         int32_t position, const Operand& operand, const Argument& argument,
                         const abi::Memory* memory, size_t offset) {
  const abi::OperandType type = describe(operand, argument.shape);
  if (memory) {
    return isInput ? NNSL_SL_CALL(library, Execution_setInputFromMemory, execution, position, &type,
                                  memory, offset, argument.length)
                   : NNSL_SL_CALL(library, Execution_setOutputFromMemory, execution, position,
                                  &type, memory, offset, argument.length);
  }
  const abi::OperandType* given = argument.omitted() ? nullptr : &type;
  return isInput ? NNSL_SL_CALL(library, Execution_setInput, execution, position, given,
                                argument.data, argument.length)
                 : NNSL_SL_CALL(library, Execution_setOutput, execution, position, given,
                                argument.data, argument.length);
}

Result<std::vector<OutputShape>> readOutputShapes(const SupportLibrary& library,
                                                  abi::Execution* execution, size_t count,
                                                  const Result<void>& computed) {
  const auto isTooSmall = [](const Result<void>& result) {
    return result.code() == ResultCode::OUTPUT_INSUFFICIENT_SIZE;
  };
  if (!isTooSmall(computed)) NNSL_TRY(computed);
  std::vector<OutputShape> outputs;
  for (size_t position = 0; position < count; ++position) {
    uint32_t rank = 0, dimensions[kMaxRank] = {};
    const auto ranked =
        NNSL_SL_CALL(library, Execution_getOutputOperandRank, execution, position, &rank);
    if (!isTooSmall(ranked)) NNSL_TRY(ranked);
    NNSL_CHECK(rank <= kMaxRank, "output ", position, " has rank ", rank, ", above the limit of ",
               kMaxRank);
    if (rank > 0) {
      const auto read = NNSL_SL_CALL(library, Execution_getOutputOperandDimensions, execution,
                                     position, dimensions);
      if (!isTooSmall(read)) NNSL_TRY(read);
    }
    outputs.push_back({*Shape::of({dimensions, rank}), ranked.ok()});
  }
  const auto isSufficient = [](const OutputShape& output) { return output.isSufficient; };
  if (std::all_of(outputs.begin(), outputs.end(), isSufficient) != computed.ok()) {
    return opFailed("the library's answers disagree on whether a buffer was too small");
  }
  return outputs;
}

}  // namespace nnsl::consumer
