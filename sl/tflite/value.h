// The tensors that converters compute with, and the way in which a converter declines its node.
#pragma once

#include <mutex>

#include "tflite/graph.h"

namespace nnsl::tflite {

using Op = OperationType;

// The element type and the quantization of a value.
struct Type {
  OperandType code = OperandType::TENSOR_FLOAT32;
  float scale = 0;
  int32_t zeroPoint = 0;
  // Set for weights, and for their bias, that have a scale for each channel.
  std::shared_ptr<const ChannelQuant> channels = nullptr;

  bool is(TypeSet set) const { return set.contains(code); }
  bool operator==(const Type& other) const {
    return code == other.code && scale == other.scale && zeroPoint == other.zeroPoint;
  }
};

inline Type floats() { return {OperandType::TENSOR_FLOAT32}; }
inline Type integers() { return {OperandType::TENSOR_INT32}; }
inline Type booleans() { return {OperandType::TENSOR_BOOL8}; }
// NNAPI has no plain 8-bit integers, so they are quantized with a scale of 1.
inline Type plainBytes(OperandType code = OperandType::TENSOR_QUANT8_ASYMM) { return {code, 1}; }

class Builder;
class Expansion;

// A constant, or what an operand holds at run time. Unlike an operand it can be a scalar, be empty
// or have any rank, because `dims` is only a view: the builder adds a RESHAPE when an operation
// reads the value in a shape that its operand does not have.
struct Value {
  Builder* builder = nullptr;
  Type type;
  Dims dims;
  // The index in the builder, or -1 for a constant. An empty value is always a constant.
  int32_t operand = -1;
  // A constant has one of these two. Read it through bytes().
  Bytes data;
  std::shared_ptr<const Expansion> expansion = nullptr;

  bool isConstant() const { return operand < 0; }
  const Bytes& bytes() const;
  int rank() const { return static_cast<int>(dims.size()); }
  int64_t count() const;
  // These refuse an axis that is out of range. A negative one counts from the end.
  int axis(int64_t given) const;
  int64_t size(int64_t given) const { return dims[axis(given)]; }
};

// The float32 values of weights that the file stores as float16 or in 8 bits. They are computed
// only when something reads them, because a device may take the stored weights instead.
class Expansion {
 public:
  explicit Expansion(Value stored) : stored_(std::move(stored)) {}

  const Value& stored() const { return stored_; }
  // Several threads may call this at once.
  const Bytes& bytes() const;

 private:
  Value stored_;
  mutable std::mutex mutex_;
  mutable Bytes bytes_;
};

// Why a node cannot be mapped. A composition is an expression of many steps, any of which NNAPI may
// not allow, so this is thrown and not returned. It is caught for each node, and never leaves
// Mapping.
struct Refusal {
  std::string reason;
};

// One piece of a refusal's text. It is not a template, which keeps the converters quick to compile.
struct Text {
  Text(const char* part) : text(part) {}
  Text(std::string part) : text(std::move(part)) {}
  Text(const Dims& dims);
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Text(T number) : text(std::to_string(number)) {}
  std::string text;
};

[[noreturn]] void refuse(std::initializer_list<Text> parts);

// Declines the node unless the condition holds. The other arguments continue a sentence that names
// the node.
#define NNSL_REQUIRE(condition, ...)                         \
  do {                                                       \
    if (!(condition)) ::nnsl::tflite::refuse({__VA_ARGS__}); \
  } while (false)

// The most elements of a constant that the mapping itself makes.
constexpr int64_t kMaxConstantElements = int64_t{1} << 28;
// Most of NNAPI's operations take no higher rank.
constexpr int kMaxOperandRank = 4;

// Returns the product of the dimensions from `first` up to `end`. It refuses a negative dimension,
// and a product that int32 cannot hold, so products of two results cannot overflow.
int64_t countOf(const Dims& dims, size_t first = 0, size_t end = SIZE_MAX);
int resolveAxis(int64_t axis, int rank);
// Returns the shape of an element-wise result, by NumPy's rules.
Dims broadcastDims(const Dims& a, const Dims& b);
// Returns [all before `axis`, `axis`, all after it].
Dims aroundAxis(const Dims& dims, int axis);
// Returns `dims` with ones in front, up to `rank`.
Dims withRank(Dims dims, int rank);
Dims withSize(Dims dims, int axis, int64_t size);
Dims subrange(const Dims& dims, size_t first, size_t end = SIZE_MAX);
Dims joined(Dims head, const Dims& tail);
// Returns the list from 0 up to `count`.
Dims ascending(int64_t count);
// Returns a shape that any operation takes: [1] for a scalar, and with the leading axes merged
// above kMaxOperandRank.
Dims operandDims(const Dims& dims);

// Returns the same elements in another shape. This adds no operation.
Value reshaped(Value value, Dims dims);

}  // namespace nnsl::tflite
