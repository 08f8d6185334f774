// The tolerances, and the comparison of two tensors' values.
#include "model/judge.h"

#include <cmath>

#include "base/half.h"
#include "ops/operands.h"

namespace nnsl {
namespace {

using namespace types;

// AOSP allows five times the machine epsilon of the type that the model computes in.
constexpr double kHalfEpsilons = 5 * 0x1p-10, kFloatEpsilons = 5 * 0x1p-23;
constexpr double kFloatAbsolute = 1e-5;
// Half a step allows no difference between integers, and still gives a finite ratio.
constexpr double kExact = 0.5;

bool isFloat32(OperandType type) { return (kFloat32 | kFloat32Scalar).contains(type); }
bool isFloat16(OperandType type) { return (kFloat16 | kFloat16Scalar).contains(type); }
bool isBool(OperandType type) { return (kBool | kBoolScalar).contains(type); }

template <typename T>
double read(const uint8_t* data, size_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

double difference(double actual, double expected) {
  if (std::isfinite(actual) && std::isfinite(expected)) return std::fabs(actual - expected);
  const bool isSame = actual == expected || (std::isnan(actual) && std::isnan(expected));
  return isSame ? 0 : INFINITY;
}

double largestFiniteMagnitude(OperandType type, const uint8_t* data, size_t count) {
  double largest = 0;
  for (size_t index = 0; index < count; ++index) {
    const double value = elementAt(type, data, index);
    if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
  }
  return largest;
}

}  // namespace

double elementAt(OperandType type, const uint8_t* data, size_t index) {
  switch (type) {
    case OperandType::FLOAT32:
    case OperandType::TENSOR_FLOAT32:
      return read<float>(data, index);
    case OperandType::FLOAT16:
    case OperandType::TENSOR_FLOAT16:
      return read<Half>(data, index);
    case OperandType::BOOL:
    case OperandType::TENSOR_BOOL8:
      return data[index] != 0;
    case OperandType::INT32:
    case OperandType::TENSOR_INT32:
      return read<int32_t>(data, index);
    case OperandType::UINT32:
      return read<uint32_t>(data, index);
    case OperandType::TENSOR_QUANT16_SYMM:
      return read<int16_t>(data, index);
    case OperandType::TENSOR_QUANT16_ASYMM:
      return read<uint16_t>(data, index);
    case OperandType::TENSOR_QUANT8_ASYMM:
      return data[index];
    default:
      return read<int8_t>(data, index);
  }
}

Tolerance aospTolerance(OperandType type, bool halfPrecision, unsigned steps) {
  if (isFloat32(type) && !halfPrecision) return {kFloatAbsolute, kFloatEpsilons};
  if (isFloat32(type) || isFloat16(type)) return {kHalfEpsilons, kHalfEpsilons};
  if (isBool(type)) return {};
  return {elementSize(type) == 1 ? steps : 1.0};
}

Tolerance layerTolerance(OperandType type, float scale, bool relaxed, unsigned steps) {
  if (isFloat32(type) && !relaxed) return {kFloatAbsolute, kFloatEpsilons, 1e-4};
  if (isFloat32(type) || isFloat16(type)) return {kHalfEpsilons, kHalfEpsilons, kHalfEpsilons};
  return {scale != 0 && steps > 0 ? steps : kExact};
}

Judgement judge(OperandType type, const uint8_t* actual, Span<const uint8_t> expected,
                const Tolerance& tolerance) {
  const size_t count = expected.size() / elementSize(type);
  double allowedEverywhere = tolerance.absolute;
  if (tolerance.ofLargest > 0) {
    allowedEverywhere += tolerance.ofLargest * largestFiniteMagnitude(type, expected.data(), count);
  }
  Judgement judgement;
  for (size_t index = 0; index < count; ++index) {
    const double wanted = elementAt(type, expected.data(), index);
    const double gap = difference(elementAt(type, actual, index), wanted);
    if (gap == 0) continue;
    const double allowed = allowedEverywhere + tolerance.relative * std::fabs(wanted);
    const double ratio = std::isinf(gap) || allowed == 0 ? INFINITY : gap / allowed;
    judgement.largestDifference = std::max(judgement.largestDifference, gap);
    judgement.largestRatio = std::max(judgement.largestRatio, ratio);
    if (ratio <= 1) continue;
    if (judgement.wrongCount == 0) judgement.firstWrong = index;
    ++judgement.wrongCount;
  }
  return judgement;
}

}  // namespace nnsl
