// Converters for the functions of floats that NNAPI lacks. Each is composed so that it also stays
// finite on a device that computes in float16.
#include <cmath>

#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

// Evaluates a polynomial by Horner's rule. The coefficients start with the highest power's.
Value polynomial(const Value& x, const std::vector<double>& coefficients) {
  Value sum = x * coefficients[0] + coefficients[1];
  for (size_t term = 2; term < coefficients.size(); ++term) sum = sum * x + coefficients[term];
  return sum;
}

// Returns the number whose logistic function is the normal distribution's probability below x. The
// coefficients are a minimax fit, with which x times that probability is right to within 7e-7.
// Beyond 5 the probability is 0 or 1 in float32, so the polynomial stops growing there.
Value normalLogit(const Value& x) {
  const Value square = unary(Op::RELU1, x * x * (1.0 / 25));
  return x * polynomial(square, {-1.1243369, 2.21849733, -1.49516142, -0.0681771204, 1.81790285,
                                 1.59575595});
}

void gelu(Context& node) {
  const Value x = real(node.input());
  // TFLite's approximation has (1 + tanh(y)) / 2, which is the logistic function of 2y.
  const double slope = std::sqrt(8 / M_PI);
  const Value logit = node.option("approximate") ? x * polynomial(x * x, {0.044715 * slope, slope})
                                                 : normalLogit(x);
  node.write(x * unary(Op::LOGISTIC, logit));
}

void cosine(Context& node) { node.write(unary(Op::SIN, real(node.input()) + M_PI / 2)); }

void ceiling(Context& node) {
  node.write(unary(Op::NEG, unary(Op::FLOOR, unary(Op::NEG, node.input()))));
}

// A number that lies halfway goes to its even neighbour.
void round(Context& node) {
  const Value x = real(node.input());
  const Value below = unary(Op::FLOOR, x), fraction = x - below;
  const Value isOdd = compared(Op::NOT_EQUAL, unary(Op::FLOOR, below * 0.5) * 2, below);
  const Value isOddTie = compared(Op::LOGICAL_AND, compared(Op::EQUAL, fraction, 0.5), isOdd);
  const Value goesUp = compared(Op::LOGICAL_OR, compared(Op::GREATER, fraction, 0.5), isOddTie);
  node.write(selected(goesUp, below + 1, below));
}

// The polynomial is a minimax fit of the arc tangent from 0 to 1, to within 3e-7. Symmetry gives
// the other seven eighths of the circle.
void arcTangent(Context& node) {
  const Value y = real(node.input(0)), x = real(node.input(1));
  const Value height = unary(Op::ABS, y), width = unary(Op::ABS, x);
  const Value longer = binary(Op::MAXIMUM, height, width, floats());
  const Value ratio = binary(Op::MINIMUM, height, width, floats()) /
                      selected(compared(Op::EQUAL, longer, 0), scalar(x, 1), longer);
  Value angle =
      ratio * polynomial(ratio * ratio, {0.00681151344, -0.0336033945, 0.0796227436, -0.132332925,
                                         0.198078029, -0.333173667, 0.999996111});
  angle = selected(compared(Op::GREATER, height, width), scalar(x, M_PI / 2) - angle, angle);
  angle = selected(compared(Op::LESS, x, 0), scalar(x, M_PI) - angle, angle);
  node.write(selected(compared(Op::LESS, y, 0), unary(Op::NEG, angle), angle));
}

}  // namespace

Value errorFunction(const Value& x) { return unary(Op::TANH, normalLogit(x * M_SQRT2) * 0.5); }

Converters functionConverters() {
  return {
      {"ATAN2", arcTangent}, {"CEIL", ceiling}, {"COS", cosine}, {"GELU", gelu}, {"ROUND", round}};
}

}  // namespace nnsl::tflite
