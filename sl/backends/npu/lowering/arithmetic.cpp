// Lowers the element-wise operations: arithmetic, activations, comparisons and logic.
#include "ops/arithmetic.h"

#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

template <Kind kKind>
Result<void> unary(const LoweringContext& context) {
  context.write(elementwise(kKind, {context.read(0)}, context.out()));
  return {};
}

template <Kind kKind>
Result<void> binary(const LoweringContext& context) {
  context.write(elementwise(kKind, {context.read(0), context.read(1)}, context.out()));
  return {};
}

template <Kind kKind>
Result<void> binaryWithActivation(const LoweringContext& context) {
  NNSL_ASSIGN(const Arithmetic decoded, decodeArithmetic(context));
  NNSL_CHECK(kKind != Kind::Div || !types::kInt32.contains(context.out().type),
             "it has no division that rounds integers down");
  context.write(activated(elementwise(kKind, {context.read(0), context.read(1)}, context.out()),
                          decoded.activation));
  return {};
}

template <Activation kActivation>
Result<void> clip(const LoweringContext& context) {
  context.write(activated(context.read(0), kActivation));
  return {};
}

// Requantizing keeps the order of values, so the inputs can be converted to the output's type
// first.
template <Kind kKind>
Result<void> minimumOrMaximum(const LoweringContext& context) {
  context.write(extreme(kKind, converted(context.read(0), context.out()),
                        converted(context.read(1), context.out())));
  return {};
}

template <Kind kKind>
Result<void> comparison(const LoweringContext& context) {
  TensorRefs sides{context.read(0), context.read(1)};
  if (!haveSameType(context.in(0), context.in(1))) {
    NNSL_CHECK(types::kFloat32.contains(context.graph.driver().traits().workingFloat),
               "comparing two quantizations needs float32, which it does not have");
    for (TensorRef& side : sides) side = asFloat(side);
  }
  context.write(compared(kKind, sides[0], sides[1]));
  return {};
}

// If the driver has no such logical operation, AND is the minimum and OR the maximum of zeros and
// ones.
template <Kind kKind, Kind kOnNumbers>
Result<void> logic(const LoweringContext& context) {
  const TensorRef left = context.read(0), right = context.read(1);
  context.write(context.graph.firstAccepted(
      [&] { return elementwise(kKind, {left, right}); },
      [&] { return elementwise(kOnNumbers, {asFloat(left), asFloat(right)}); }));
  return {};
}

Result<void> select(const LoweringContext& context) {
  context.write(
      elementwise(Kind::Select, {context.read(0), converted(context.read(1), context.out()),
                                 converted(context.read(2), context.out())}));
  return {};
}

Result<void> exp(const LoweringContext& context) {
  context.write(exponential(context.read(0)));
  return {};
}

Result<void> logistic(const LoweringContext& context) {
  const auto direct = [&] { return elementwise(Kind::Sigmoid, {context.read(0)}, context.out()); };
  const auto composed = [&] {
    // Above this, the result in float16 is 1.
    constexpr float kSaturated = 9;
    const TensorRef odds = exponential(clipped(asFloat(context.read(0)), -30, kSaturated));
    return odds / (odds + 1);
  };
  context.write(context.needsSmallScores() ? context.graph.firstAccepted(composed, direct)
                                           : direct());
  return {};
}

Result<void> pow(const LoweringContext& context) {
  context.write(power(context.read(0), context.read(1)));
  return {};
}

Result<void> elu(const LoweringContext& context) {
  const TensorRef x = asFloat(context.read(0));
  context.write(atLeast(x, 0) + (exponential(atMost(x, 0)) + -1) * context.real(1));
  return {};
}

Result<void> prelu(const LoweringContext& context) {
  const TensorRef x = asFloat(context.read(0));
  context.write(atLeast(x, 0) + atMost(x, 0) * asFloat(context.read(1)));
  return {};
}

Result<void> hardSwish(const LoweringContext& context) {
  const TensorRef input = context.read(0);
  context.write(context.graph.firstAccepted(
      [&] { return elementwise(Kind::HardSwish, {input}, context.out()); },
      [&] {
        const TensorRef x = asFloat(input);
        return x * (clipped(x + 3, 0, 6) * (1.0 / 6));
      }));
  return {};
}

}  // namespace

Lowerings arithmeticLowerings() {
  const std::map<Op, Result<void> (*)(const LoweringContext&)> all{
      {Op::ABS, unary<Kind::Abs>},
      {Op::EXP, exp},
      {Op::FLOOR, unary<Kind::Floor>},
      {Op::LOG, unary<Kind::Log>},
      {Op::NEG, unary<Kind::Neg>},
      {Op::LOGICAL_NOT, unary<Kind::Not>},
      {Op::RSQRT, unary<Kind::Rsqrt>},
      {Op::SIN, unary<Kind::Sin>},
      {Op::SQRT, unary<Kind::Sqrt>},
      {Op::LOGISTIC, logistic},
      {Op::TANH, unary<Kind::Tanh>},
      {Op::HARD_SWISH, hardSwish},
      {Op::RELU, clip<Activation::Relu>},
      {Op::RELU1, clip<Activation::Relu1>},
      {Op::RELU6, clip<Activation::Relu6>},
      {Op::ELU, elu},
      {Op::PRELU, prelu},
      {Op::SELECT, select},
      {Op::ADD, binaryWithActivation<Kind::Add>},
      {Op::SUB, binaryWithActivation<Kind::Sub>},
      {Op::MUL, binaryWithActivation<Kind::Mul>},
      {Op::DIV, binaryWithActivation<Kind::Div>},
      {Op::MAXIMUM, minimumOrMaximum<Kind::Max>},
      {Op::MINIMUM, minimumOrMaximum<Kind::Min>},
      {Op::POW, pow},
      {Op::LOGICAL_AND, logic<Kind::And, Kind::Min>},
      {Op::LOGICAL_OR, logic<Kind::Or, Kind::Max>},
      {Op::EQUAL, comparison<Kind::Equal>},
      {Op::NOT_EQUAL, comparison<Kind::NotEqual>},
      {Op::GREATER, comparison<Kind::Greater>},
      {Op::GREATER_EQUAL, comparison<Kind::GreaterEqual>},
      {Op::LESS, comparison<Kind::Less>},
      {Op::LESS_EQUAL, comparison<Kind::LessEqual>},
  };
  Lowerings lowerings;
  for (const auto& [type, lower] : all) lowerings[type] = {lower, Deferrable::Shapes};
  return lowerings;
}

}  // namespace nnsl::npu
