// Converters for arithmetic, comparisons, logic and conversions between types.
#include <cmath>

#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

using namespace types;

template <Op kType>
void direct(Context& node) {
  node.write(unary(kType, node.input(), node.outputType()));
}

template <Op kType>
void pairwise(Context& node) {
  node.write(binary(kType, node.input(0), node.input(1), node.outputType()));
}

template <Op kType>
void extreme(Context& node) {
  // An int64 extreme may become int32's only on the side where it limits nothing.
  const auto side = [&](size_t input) {
    const Value value = node.limit(input);
    if (!value.isConstant() || !value.type.is(kInt32)) return value;
    const auto numbers = numbersOf(value);
    const double binding = kType == Op::MINIMUM ? INT32_MIN : INT32_MAX;
    return std::count(numbers.begin(), numbers.end(), binding) ? node.input(input) : value;
  };
  node.write(binary(kType, side(0), side(1), node.outputType()));
}

template <Op kType>
void arithmetic(Context& node) {
  const Value a = node.input(0), b = node.input(1);
  const int64_t activation = node.option("fused_activation_function");
  if (a.type.is(kBool) && (kType == Op::MUL || kType == Op::ADD)) {
    node.write(compared(kType == Op::MUL ? Op::LOGICAL_AND : Op::LOGICAL_OR, a, b));
  } else if (a.type.is(kInt32)) {
    node.write(activated(kType == Op::DIV ? truncatedQuotient(a, b) : binary(kType, a, b, a.type),
                         activation));
  } else {
    node.write(binary(kType, a, b, node.outputType(), node.activation()));
  }
}

// More NPUs subtract int32 than negate it.
void negate(Context& node) {
  const Value x = node.input();
  node.write(x.type.is(kInt32) ? scalar(x, 0) - x : unary(Op::NEG, x));
}

void addAll(Context& node) {
  Value sum = node.input(0);
  for (size_t input = 1; input < node.inputCount(); ++input) sum = sum + node.input(input);
  node.write(sum);
}

void squaredDifference(Context& node) {
  const Type output = node.outputType();
  Type type = output;
  if (type.is(kQuant8)) {
    // The difference needs a quantization of its own. Make its range just wide enough for the root
    // of the largest square that the output can hold.
    const int32_t lowest = type.is(kInt8) ? INT8_MIN : 0;
    type.scale = std::sqrt((double{UINT8_MAX} + lowest - type.zeroPoint) * type.scale) / 127;
    type.zeroPoint = lowest + 128;
  }
  const Value difference = binary(Op::SUB, node.input(0), node.input(1), type);
  node.write(binary(Op::MUL, difference, difference, output));
}

Value floorQuotient(const Value& a, const Value& b) {
  return a.type.is(kInt32) ? a / b : unary(Op::FLOOR, a / b);
}

void floorModulo(Context& node) {
  const Value a = node.input(0), b = node.input(1);
  node.write(a - floorQuotient(a, b) * b);
}

// POW takes no int32, so this squares and multiplies for each bit of a constant exponent.
void power(Context& node) {
  Value base = node.input(0);
  if (!base.type.is(kInt32)) return pairwise<Op::POW>(node);
  Value result = broadcastTo(scalar(base, 1), broadcastDims(base.dims, node.dims(1)));
  int64_t exponent = node.integer(1);
  NNSL_REQUIRE(exponent >= 0, "has the negative exponent ", exponent, " for integers");
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2) result = result * base;
    if (exponent > 1) base = base * base;
  }
  node.write(result);
}

void shiftRight(Context& node) {
  // 2^31 is no int32, so the shift is made of two.
  const Value shift = clamped(node.indexes(1), 0, 31);
  Dims first, second;
  for (int bits = 0; bits < 32; ++bits) {
    first.push_back(1 << bits / 2);
    second.push_back(1 << (bits - bits / 2));
  }
  const Value result = node.indexes(0) / gathered(indexList(shift, first), 0, shift) /
                       gathered(indexList(shift, second), 0, shift);
  node.write(cast(result, typeOf(node.outputTensor())));
}

void leakyRelu(Context& node) {
  const Value x = node.input();
  const float alpha = node.realOption("alpha");
  // With a scale of |alpha| and a zero point of 1, the stored 0, 1 or 2 is exactly alpha.
  const Type steps{x.type.code, alpha == 0 ? 1 : std::fabs(alpha), 1};
  const Value slope = x.type.is(kQuant8)
                          ? node.builder.constant(steps, {}, {1.0 + (alpha > 0) - (alpha < 0)})
                          : scalar(x, alpha);
  node.write(binary(Op::PRELU, x, slope, node.outputType()));
}

void relu0To1(Context& node) {
  node.write(unary(Op::RELU1, unary(Op::RELU, node.input(), node.outputType())));
}

void select(Context& node) {
  Value condition = node.input(0);
  const Value ifTrue = node.input(1);
  // SELECT, unlike SELECT_V2, applies a list of conditions to the first axis.
  if (nameOf(node.node) == "SELECT" && condition.rank() == 1 && ifTrue.rank() > 1) {
    condition = reshaped(condition, joined(condition.dims, Dims(ifTrue.rank() - 1, 1)));
  }
  node.write(selected(condition, ifTrue, node.input(2), node.outputType()));
}

void convertNumbers(Context& node) {
  Value x = node.stored(0);
  const Type type = typeOf(node.outputTensor());
  // A device that computes in float16 does not promise that a cast to float32 is exact.
  const Session& session = node.scope.session;
  const bool mayRound = session.forNpus && session.relaxed && !x.isConstant();
  if (mayRound && x.type.is(kInt32) && type.is(kFloat32))
    x = cast(x, {OperandType::TENSOR_FLOAT16});
  node.write(cast(x, type));
}

void bitcast(Context& node) {
  const Type from = node.stored(0).type, to = typeOf(node.outputTensor());
  const bool isSame = node.inputTensor(0).type == node.outputTensor().type;
  NNSL_REQUIRE(isSame || (from.is(kQuant8) && to.is(kQuant8)),
               "is not between 8-bit types, and NNAPI cannot read a number's bits");
  convertNumbers(node);
}

void fakeQuantize(Context& node) {
  const int64_t bits = node.option("num_bits");
  const float low = node.realOption("min"), high = node.realOption("max");
  NNSL_REQUIRE(bits >= 1 && bits <= 24 && low < high, "has no valid range");
  // The range is moved until zero is one of its steps.
  const float steps = (1 << bits) - 1 - node.option("narrow_range"), scale = (high - low) / steps;
  const float zero = std::round(std::clamp(-low / scale, 0.0f, steps));
  const Value x = clamped(real(node.input()), -zero * scale, (steps - zero) * scale);
  node.write((unary(Op::FLOOR, x * (1 / scale) + (zero + 0.5)) + -zero) * scale);
}

void bucketize(Context& node) {
  const auto found = node.node.options.numbers.find("boundaries");
  const auto edges =
      found == node.node.options.numbers.end() ? std::vector<double>() : found->second;
  const Value x = cast(node.input(), floats());
  const Value boundaries = node.builder.constant(floats(), {int64_t(edges.size())}, edges);
  const Value isPast = compared(Op::GREATER_EQUAL, reshaped(x, {x.count(), 1}), boundaries);
  const Value counts = reduced(Op::REDUCE_SUM, cast(isPast, floats()), {1}, false);
  node.write(reshaped(cast(counts, integers()), x.dims));
}

}  // namespace

Converters elementwiseConverters() {
  return {
      {"ABS", direct<Op::ABS>},
      {"ADD", arithmetic<Op::ADD>},
      {"ADD_N", addAll},
      {"BITCAST", bitcast},
      {"BUCKETIZE", bucketize},
      {"CAST", convertNumbers},
      {"DENSIFY", [](Context& node) { node.write(node.stored(0)); }},
      {"DEQUANTIZE", [](Context& node) { node.write(real(node.stored(0))); }},
      {"DIV", arithmetic<Op::DIV>},
      {"ELU", [](Context& node) { node.write(unary(Op::ELU, node.input(), {}, {1.0f})); }},
      {"EQUAL", pairwise<Op::EQUAL>},
      {"EXP", direct<Op::EXP>},
      {"FAKE_QUANT", fakeQuantize},
      {"FLOOR", direct<Op::FLOOR>},
      {"FLOOR_DIV", [](Context& node) { node.write(floorQuotient(node.input(0), node.input(1))); }},
      {"FLOOR_MOD", floorModulo},
      {"GREATER", pairwise<Op::GREATER>},
      {"GREATER_EQUAL", pairwise<Op::GREATER_EQUAL>},
      {"HARD_SWISH", direct<Op::HARD_SWISH>},
      {"LEAKY_RELU", leakyRelu},
      {"LESS", pairwise<Op::LESS>},
      {"LESS_EQUAL", pairwise<Op::LESS_EQUAL>},
      {"LOG", direct<Op::LOG>},
      {"LOGICAL_AND", pairwise<Op::LOGICAL_AND>},
      {"LOGICAL_NOT", direct<Op::LOGICAL_NOT>},
      {"LOGICAL_OR", pairwise<Op::LOGICAL_OR>},
      {"LOGISTIC", direct<Op::LOGISTIC>},
      {"MAXIMUM", extreme<Op::MAXIMUM>},
      {"MINIMUM", extreme<Op::MINIMUM>},
      {"MUL", arithmetic<Op::MUL>},
      {"NEG", negate},
      {"NOT_EQUAL", pairwise<Op::NOT_EQUAL>},
      {"POW", power},
      {"PRELU", pairwise<Op::PRELU>},
      {"QUANTIZE", [](Context& node) { node.write(converted(node.stored(0), node.outputType())); }},
      {"RELU", direct<Op::RELU>},
      {"RELU6", direct<Op::RELU6>},
      {"RELU_0_TO_1", relu0To1},
      {"RELU_N1_TO_1", direct<Op::RELU1>},
      {"RIGHT_SHIFT", shiftRight},
      {"RSQRT", direct<Op::RSQRT>},
      {"SELECT", select},
      {"SELECT_V2", select},
      {"SIGN", [](Context& node) { node.write(signOf(node.input())); }},
      {"SIN", direct<Op::SIN>},
      {"SQRT", direct<Op::SQRT>},
      {"SQUARE",
       [](Context& node) {
         node.write(binary(Op::MUL, node.input(), node.input(), node.outputType()));
       }},
      {"SQUARED_DIFFERENCE", squaredDifference},
      {"SUB", arithmetic<Op::SUB>},
      {"TANH", direct<Op::TANH>},
  };
}

}  // namespace nnsl::tflite
