#include "conformance/compare.h"

#include <cmath>

namespace nnsl::conformance {
namespace {

using namespace types;

template <typename T>
double at(const uint8_t* data, size_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

double element(OperandType type, const uint8_t* data, size_t index) {
  if ((kFloat32 | kFloat32Scalar).contains(type)) return at<float>(data, index);
  if ((kFloat16 | kFloat16Scalar).contains(type)) return at<Half>(data, index);
  if ((kBool | kBoolScalar).contains(type)) return data[index] != 0;
  if (elementSize(type) == 4) return at<int32_t>(data, index);
  if (elementSize(type) == 2)
    return kInt16.contains(type) ? at<int16_t>(data, index) : at<uint16_t>(data, index);
  return kUint8.contains(type) ? data[index] : at<int8_t>(data, index);
}

bool hasHalfPrecision(const ModelDraft& graph) {
  return graph.relaxed ||
         std::any_of(graph.operands.begin(), graph.operands.end(), [](const Operand& operand) {
           return kFloat16.contains(operand.type) ||
                  (operand.subgraph && hasHalfPrecision(*operand.subgraph));
         });
}

struct Tolerance {
  double absolute, relative;
};

Tolerance toleranceOf(const Case& expected, OperandType type) {
  constexpr double kHalfEpsilons = 5 * 0x1p-10, kFloatEpsilons = 5 * 0x1p-23;
  if ((kFloat32 | kFloat32Scalar).contains(type) && !hasHalfPrecision(*expected.model))
    return {1e-5, kFloatEpsilons};
  if ((kFloat | kFloat32Scalar | kFloat16Scalar).contains(type))
    return {kHalfEpsilons, kHalfEpsilons};
  if ((kBool | kBoolScalar).contains(type)) return {0, 0};
  return {elementSize(type) == 1 ? double(expected.quantizedTolerance) : 1, 0};
}

// Each row of draws against the softmax of its row of logits.
Result<void> compareDistribution(const Case& expected, const Shape& shape, const uint8_t* data) {
  const Value& logits = expected.inputs.at(0);
  NNSL_CHECK(shape.rank() == 2 && logits.shape.rank() == 2 && logits.shape[0] == shape[0] &&
                 !logits.bytes.empty(),
             "the case's logits do not suit its draws");
  const size_t classes = logits.shape[1], samples = shape[1];
  for (size_t row = 0; row < shape[0]; ++row) {
    std::vector<double> shares(classes), weights(classes);
    for (size_t sample = 0; sample < samples; ++sample) {
      const double drawn = at<int32_t>(data, row * samples + sample);
      NNSL_CHECK(drawn >= 0 && drawn < classes, "class ", drawn, " was drawn from ", classes);
      shares[static_cast<size_t>(drawn)] += 1.0 / samples;
    }
    double total = 0;
    for (size_t i = 0; i < classes; ++i) {
      total += weights[i] =
          std::exp(element(expected.input(0).type, logits.bytes.data(), row * classes + i));
    }
    for (size_t i = 0; i < classes; ++i) {
      NNSL_CHECK(std::fabs(shares[i] - weights[i] / total) <= expected.distributionTolerance,
                 "class ", i, " has a share of ", shares[i], ", and a chance of ",
                 weights[i] / total);
    }
  }
  return {};
}

}  // namespace

Result<void> compareOutput(const Case& expected, size_t position, const Shape& shape,
                           const uint8_t* data) {
  const Value& value = expected.outputs[position];
  if (value.isIgnored) return {};
  NNSL_CHECK(shape == value.shape, "output ", position, " has the shape ", shape, ", not ",
             value.shape);
  if (expected.distributionTolerance > 0 && !value.bytes.empty())
    return compareDistribution(expected, shape, data);
  const OperandType type = expected.output(position).type;
  const Tolerance tolerance = toleranceOf(expected, type);
  const size_t count = value.bytes.size() / elementSize(type);
  size_t wrong = 0, first = 0;
  for (size_t index = 0; index < count; ++index) {
    const double got = element(type, data, index),
                 wanted = element(type, value.bytes.data(), index);
    const bool isClose =
        got == wanted ||
        std::fabs(got - wanted) <= tolerance.absolute + tolerance.relative * std::fabs(wanted);
    if (!isClose && wrong++ == 0) first = index;
  }
  NNSL_CHECK(wrong == 0, "output ", position, ": ", wrong, " of ", count, " values are wrong; [",
             first, "] is ", element(type, data, first), ", not ",
             element(type, value.bytes.data(), first));
  return {};
}

}  // namespace nnsl::conformance
