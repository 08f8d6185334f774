// A tensor's elements by their type, and as the real numbers that they stand for.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "ops/operands.h"

namespace nnsl::cpu {

// Calls `function` with a value of the type in which the elements are stored.
template <typename Function>
decltype(auto) withStorage(OperandType type, Function function) {
  using namespace types;
  if (kFloat32.contains(type)) return function(float{});
  if (kFloat16.contains(type)) return function(Half{});
  if (kInt32.contains(type)) return function(int32_t{});
  if (kInt16.contains(type)) return function(int16_t{});
  if (kUint16.contains(type)) return function(uint16_t{});
  if ((kUint8 | kBool).contains(type)) return function(uint8_t{});
  return function(int8_t{});
}

// A whole number in the range of T. NaN gives 0.
template <typename T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  return std::isnan(value)
             ? 0
             : static_cast<T>(std::clamp<double>(value, Limits::min(), Limits::max()));
}

// The number that is stored, whatever it stands for.
inline double loadStored(const Tensor& tensor, size_t index) {
  return withStorage(tensor.type,
                     [&](auto tag) -> double { return tensor.read<decltype(tag)>()[index]; });
}

// Truncates and saturates for an integer type.
inline void storeStored(const Tensor& tensor, size_t index, double value) {
  withStorage(tensor.type, [&](auto tag) {
    using T = decltype(tag);
    if constexpr (std::is_integral_v<T>) {
      tensor.write<T>()[index] = saturate<T>(value);
    } else {
      tensor.write<T>()[index] = T(static_cast<float>(value));
    }
  });
}

inline bool isQuantized(OperandType type) {
  return (types::kQuant8 | types::kSymmetricInt8 | types::kInt16 | types::kUint16).contains(type);
}

// Not for a tensor that is quantized per channel.
inline float load(const Tensor& tensor, size_t index) {
  if (tensor.type == OperandType::TENSOR_FLOAT32) return tensor.read<float>()[index];
  const float stored = static_cast<float>(loadStored(tensor, index));
  return isQuantized(tensor.type) ? (stored - tensor.zeroPoint) * tensor.scale : stored;
}

inline void store(const Tensor& tensor, size_t index, float value) {
  if (isQuantized(tensor.type)) value = std::round(value / tensor.scale) + tensor.zeroPoint;
  storeStored(tensor, index, value);
}

// For the stored values of a uint8 or int8 tensor, without a copy of the kernel for each.
class Quant8 {
 public:
  explicit Quant8(const Tensor& tensor)
      : bytes_(tensor.write<uint8_t>()),
        signBit_(types::kUint8.contains(tensor.type) ? 0 : 0x80),
        zeroPoint_(tensor.zeroPoint) {}

  int32_t stored(size_t index) const { return (bytes_[index] ^ signBit_) - signBit_; }
  // Steps from the zero point.
  int32_t operator[](size_t index) const { return stored(index) - zeroPoint_; }
  void set(size_t index, int32_t stored) const { bytes_[index] = static_cast<uint8_t>(stored); }

 private:
  uint8_t* bytes_;
  int32_t signBit_;
  int32_t zeroPoint_;
};

inline void copyElements(const Tensor& from, size_t source, const Tensor& to, size_t target,
                         size_t count = 1) {
  const size_t size = elementSize(from.type);
  // A caller may lay an output over an input.
  std::memmove(to.write<uint8_t>() + target * size, from.read<uint8_t>() + source * size,
               count * size);
}

inline bool isSameQuantization(const Tensor& a, const Tensor& b) {
  return !isQuant8(a.type) || (a.scale == b.scale && a.zeroPoint == b.zeroPoint);
}

// Copies real values, which are requantized if they have to be.
inline void copyValues(const Tensor& from, size_t source, const Tensor& to, size_t target,
                       size_t count = 1) {
  if (isSameQuantization(from, to)) return copyElements(from, source, to, target, count);
  for (size_t i = 0; i < count; ++i) store(to, target + i, load(from, source + i));
}

}  // namespace nnsl::cpu
