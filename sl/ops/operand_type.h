// Facts about NNAPI's operand types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/result.h"
#include "nnsl/codes.h"
#include "ops/shape.h"

namespace nnsl {

// NNAPI's own limit: the HAL holds lengths in 32 bits.
constexpr uint64_t kMaxOperandBytes = UINT32_MAX;

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(OperandType type) : bits_(1u << static_cast<uint32_t>(type)) {}

  constexpr bool contains(OperandType type) const {
    return static_cast<uint32_t>(type) < kOperandTypeCount && (bits_ & TypeSet(type).bits_);
  }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  uint32_t bits_ = 0;
};

std::string toString(TypeSet types);

// Short names for operations' declarations. Those that end in `Scalar` are not tensors.
namespace types {

constexpr TypeSet kFloat32 = OperandType::TENSOR_FLOAT32;
constexpr TypeSet kFloat16 = OperandType::TENSOR_FLOAT16;
constexpr TypeSet kInt32 = OperandType::TENSOR_INT32;
constexpr TypeSet kBool = OperandType::TENSOR_BOOL8;
constexpr TypeSet kUint8 = OperandType::TENSOR_QUANT8_ASYMM;
constexpr TypeSet kInt8 = OperandType::TENSOR_QUANT8_ASYMM_SIGNED;
constexpr TypeSet kSymmetricInt8 = OperandType::TENSOR_QUANT8_SYMM;
constexpr TypeSet kPerChannel = OperandType::TENSOR_QUANT8_SYMM_PER_CHANNEL;
constexpr TypeSet kInt16 = OperandType::TENSOR_QUANT16_SYMM;
constexpr TypeSet kUint16 = OperandType::TENSOR_QUANT16_ASYMM;
constexpr TypeSet kInt32Scalar = OperandType::INT32;
constexpr TypeSet kBoolScalar = OperandType::BOOL;
constexpr TypeSet kFloat32Scalar = OperandType::FLOAT32;
constexpr TypeSet kFloat16Scalar = OperandType::FLOAT16;

constexpr TypeSet kFloat = kFloat32 | kFloat16;
constexpr TypeSet kQuant8 = kUint8 | kInt8;
constexpr TypeSet kReal = kFloat | kQuant8;
constexpr TypeSet kTensor =
    kReal | kInt32 | kBool | kSymmetricInt8 | kPerChannel | kInt16 | kUint16;

}  // namespace types

constexpr bool isTensor(OperandType type) { return types::kTensor.contains(type); }
constexpr bool isQuant8(OperandType type) { return types::kQuant8.contains(type); }

constexpr size_t elementSize(OperandType type) {
  using namespace types;
  if ((kQuant8 | kSymmetricInt8 | kPerChannel | kBool | kBoolScalar).contains(type)) return 1;
  return (kFloat16 | kFloat16Scalar | kInt16 | kUint16).contains(type) ? 2 : 4;
}

// Whether a declared shape leaves nothing unknown.
inline bool isFullySpecified(OperandType type, const Shape& declared) {
  return !isTensor(type) || (declared.rank() > 0 && declared.count() > 0);
}

// The size of a value. Fails if its non-zero dimensions alone pass kMaxOperandBytes, so that no
// product of an accepted shape's dimensions can overflow.
Result<size_t> checkedByteSize(OperandType type, const Shape& shape);

// Checks the code, and that the shape, scale and zero point suit the type.
Result<void> validateOperandType(OperandType type, const Shape& shape, float scale,
                                 int32_t zeroPoint);

}  // namespace nnsl
