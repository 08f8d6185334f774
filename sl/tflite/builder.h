// Collects the operands and operations of one NNAPI model. Each operation is validated as it is
// added, by the declarations in sl/ops, so the mapping cannot make an invalid model.
#pragma once

#include "tflite/value.h"

namespace nnsl::tflite {

// An input of an operation. A number becomes a scalar constant, and a list an int32 tensor.
struct Input {
  Input(Value given) : value(std::move(given)) {}
  Input(bool flag);
  Input(float number);
  Input(int32_t number);
  Input(int64_t number);
  Input(const Dims& list);
  // An optional input that is left out.
  static Input omitted(Type type);

  Value value;
  bool isOmitted = false;
};

using Inputs = std::vector<Input>;
using Values = std::vector<Value>;

class Builder {
 public:
  // With `keepsWeightsAsStored`, the draft has a CAST or a DEQUANTIZE of the stored weights in
  // place of each Expansion.
  explicit Builder(bool keepsWeightsAsStored = false)
      : keepsWeightsAsStored(keepsWeightsAsStored) {}
  Builder(const Builder&) = delete;

  const bool keepsWeightsAsStored;

  // Adds an operation, and returns its outputs with their inferred shapes. If all inputs are
  // constant, it computes the outputs instead. If a shape depends on an input's value at run time,
  // `declared` must give the shape of the one output.
  Values add(Op type, const Inputs& inputs, const std::vector<Type>& outputs,
             const Dims* declared = nullptr);
  // Adds an IF or a WHILE. `leading` are operands, and the outputs are like the given values.
  Values addControlFlow(Op type, std::vector<uint32_t> leading, const Values& inputs,
                        const Values& outputs);
  uint32_t addSubgraph(std::shared_ptr<const ModelDraft> subgraph);

  // Returns a value that no operation writes, and that is to become an input of the model.
  Value input(const Type& type, const Dims& dims);
  // Returns a constant of stored numbers. A single number fills the whole shape.
  Value constant(const Type& type, Dims dims, const std::vector<double>& numbers);
  // Returns the operand that holds a value in exactly its shape, or [1] for a scalar.
  uint32_t operandOf(const Value& value);
  // Returns the value in an operand of the shape `dims`, which an operation writes. That operand is
  // a new one if `isNew`.
  Value written(const Value& value, const Dims& dims, bool isNew);
  // Returns the value in the shape that its operand has.
  Value asStored(const Value& value) const;

  // Says which node the following operations come from.
  void beginNode(int32_t node);
  size_t operandCount() const { return operands_.size(); }
  size_t operationCount() const { return operations_.size(); }
  // Removes the operations that were added after there were `count`.
  void rollBack(size_t count);
  // Calls `compute` only the first time that it is given this constant, so that weights which
  // several nodes share are dequantized once.
  Value dequantizedOnce(const Value& constant, Value (*compute)(const Value&));

  // What finish() returns. `operands` gives the index in the draft for each of the builder's
  // operands, or -1 for one that nothing uses.
  struct Finished {
    std::shared_ptr<ModelDraft> draft;
    std::vector<int32_t> operands, nodeOfOperation;
  };
  // Whether any operation reads each operand.
  std::vector<bool> readOperands() const;
  // Returns operands for the model's outputs. NNAPI wants each to be distinct and to be written by
  // an operation, so a value for which that does not hold is copied.
  uint32_t output(const Value& value, const Dims& dims);
  // The builder cannot be used afterwards.
  Finished finish(const std::vector<uint32_t>& inputs, const std::vector<uint32_t>& outputs);

 private:
  uint32_t append(Operand operand);
  uint32_t parameterOf(const Input& input);
  Value appendValue(const Type& type, const Dims& dims, Lifetime lifetime);
  void append(Operation operation);
  Values emit(Op type, const Inputs& inputs, const std::vector<Type>& outputs, const Dims* declared,
              bool folds);

  // Operands are never removed, so that a value stays valid after a rollback.
  std::vector<Operand> operands_;
  std::vector<Operation> operations_;
  std::vector<int32_t> nodeOfOperation_;
  int32_t node_ = -1;
  // Each of these is keyed by a list of the numbers that identify its entries.
  std::map<Dims, uint32_t> constants_, reshapes_;
  // The operands of scalars, by their type and their bits.
  std::map<std::pair<OperandType, uint32_t>, uint32_t> scalars_;
  // The constant operands whose values finish() has to supply.
  std::map<uint32_t, std::shared_ptr<const Expansion>> expansions_;
  std::map<Dims, Bytes> fills_;
  std::map<Dims, std::pair<Value, Value>> dequantized_;
};

// Adds an operation with one output. Its type is by default that of the first input.
Value applied(Op type, const Inputs& inputs);
Value applied(Op type, const Inputs& inputs, const Type& output);

// Describes a value as an operand of the given shape. It leaves out the bytes of an Expansion.
Operand describe(const Value& value, const Dims& dims);

}  // namespace nnsl::tflite
