// How an operation is declared. Its one declaration drives validation and shape inference.
#pragma once

#include <vector>

#include "base/result.h"
#include "ops/operands.h"

namespace nnsl {

// The types that an operand may have: a fixed set, or one that follows from the operation's type.
class TypeRule {
 public:
  using Derive = TypeSet (*)(OperandType operationType);

  constexpr TypeRule(TypeSet fixed) : fixed_(fixed) {}
  constexpr TypeRule(Derive derive) : derive_(derive) {}
  TypeSet allowed(OperandType operationType) const {
    return derive_ ? derive_(operationType) : fixed_;
  }

 private:
  TypeSet fixed_;
  Derive derive_ = nullptr;
};

TypeSet sameType(OperandType type);
// The same type, or per-channel weights beside quantized data.
TypeSet filterType(OperandType type);
// The same type, or TENSOR_INT32 beside quantized data.
TypeSet biasType(OperandType type);
// FLOAT16 beside float16 tensors, otherwise FLOAT32.
TypeSet realScalar(OperandType type);

struct OperandSpec {
  const char* name;
  TypeRule type;
  uint32_t minRank = 0;
  uint32_t maxRank = kMaxRank;
  bool isParameter = false;
  bool isOptional = false;
  bool mayEndBefore = false;
  bool repeats = false;

  OperandSpec rank(uint32_t low, uint32_t high) const;
  OperandSpec rank(uint32_t exact) const { return rank(exact, exact); }
  // Shape inference reads this tensor's values, as it may read any scalar's.
  OperandSpec parameter() const;
  // May be omitted.
  OperandSpec optional() const;
  // This operand and all after it may be left off.
  OperandSpec trailing() const;
  // Stands for one or more operands. A list has at most one such.
  OperandSpec repeated() const;
};

inline OperandSpec operand(const char* name, TypeRule type = sameType) { return {name, type}; }
inline OperandSpec integer(const char* name) { return {name, types::kInt32Scalar}; }
inline OperandSpec flag(const char* name) { return {name, types::kBoolScalar}; }
inline OperandSpec real(const char* name) { return {name, realScalar}; }
inline OperandSpec integers(const char* name) {
  return operand(name, types::kInt32).rank(1).parameter();
}

using OperandList = std::vector<OperandSpec>;
OperandList operator+(OperandList head, const OperandList& tail);

// One way to call an operation, such as with implicit padding.
struct Form {
  OperandList inputs;
  OperandList outputs;
};

struct Definition {
  using Check = Result<void> (*)(const Operands&);

  OperationType type;
  // What the leading input may be. Its type is "the operation's type" that TypeRules start from.
  TypeSet types;
  std::vector<Form> forms;
  // Computes each output's shape, and checks what needs shapes or parameters. The operands match a
  // form, and the inputs' shapes and the parameters' values are known. Null for IF and WHILE.
  Result<void> (*inferShapes)(const Operands&, Span<Shape> outputs);
  // How scales and zero points must relate. As in AOSP, a model that breaks this can be built.
  Check checkQuantization = nullptr;
  // Further rules that hold as the model is built, when no value and perhaps no shape is known.
  Check validate = nullptr;
  size_t leadingInput = 0;
  // Whether an empty input may contribute to an output that is not empty.
  bool skipsEmptyInputs = false;
  // The inferred first dimension of each output is only a bound, which the kernel lowers.
  bool outputsDependOnData = false;

  Definition validatedBy(Check check) const;
  Definition ledBy(size_t input) const;
  Definition skippingEmptyInputs() const;
  Definition boundingOutputs() const;
};

// The one form of an operation that has one output, of the operation's type.
std::vector<Form> takes(OperandList inputs);

// Adapts the shape function of an operation with one output.
template <Result<Shape> (*kShapeOf)(const Operands&)>
Result<void> oneOutput(const Operands& op, Span<Shape> outputs) {
  NNSL_ASSIGN(outputs[0], kShapeOf(op));
  return {};
}

// For an operation whose output has its first input's shape.
Result<void> sameShape(const Operands& op, Span<Shape> outputs);

// For an operation whose output has the shape that its first two inputs broadcast to.
Result<void> broadcastShape(const Operands& op, Span<Shape> outputs);

// For an operation that moves the values of its first input without requantizing them.
Result<void> sameQuantization(const Operands& op);
Result<void> requireSameQuantization(const Tensor& input, const Tensor& output);

// For the data, weights and bias of a convolution or a fully connected layer.
Result<void> checkBiasScale(const Operands& op);

// For the output of LOGISTIC, SOFTMAX and the like: `uint8ZeroPoint` is less by 128 for int8.
Result<void> requireQuantization(const Tensor& output, float scale, int32_t uint8ZeroPoint);

Result<void> requireShape(const char* name, const Tensor& tensor, const Shape& expected);

// The value of an integer input that must be above zero.
Result<int32_t> readPositive(const Operands& op, size_t index, const char* name);

// `shape` with one more dimension before `axis`, or without that axis. Neither gives rank 0.
Result<Shape> withAxis(const Shape& shape, uint32_t axis, uint32_t size);
Shape withoutAxes(const Shape& shape, AxisSet axes);

}  // namespace nnsl
