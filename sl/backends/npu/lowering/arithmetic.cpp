#include "ops/arithmetic.h"

#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

template <Kind kKind>
Result<void> unary(const Step& step) {
  step.write(mapped(kKind, {step.read(0)}, step.out()));
  return {};
}

template <Kind kKind>
Result<void> binary(const Step& step) {
  step.write(mapped(kKind, {step.read(0), step.read(1)}, step.out()));
  return {};
}

template <Kind kKind>
Result<void> fused(const Step& step) {
  NNSL_ASSIGN(const Arithmetic decoded, decodeArithmetic(step));
  NNSL_CHECK(kKind != Kind::Div || !types::kInt32.contains(step.out().type),
             "it has no division that rounds integers down");
  step.write(
      activated(mapped(kKind, {step.read(0), step.read(1)}, step.out()), decoded.activation));
  return {};
}

template <Activation kActivation>
Result<void> clip(const Step& step) {
  step.write(activated(step.read(0), kActivation));
  return {};
}

// The order of values survives a change of quantization, so it can come first.
template <Kind kKind>
Result<void> extreme(const Step& step) {
  step.write(
      mapped(kKind, {converted(step.read(0), step.out()), converted(step.read(1), step.out())}));
  return {};
}

template <Kind kKind>
Result<void> comparison(const Step& step) {
  Values sides{step.read(0), step.read(1)};
  if (!haveSameType(step.in(0), step.in(1))) {
    NNSL_CHECK(types::kFloat32.contains(step.graph.driver().traits().workingFloat),
               "comparing two quantizations needs float32, which it does not have");
    for (Value& side : sides) side = floating(side);
  }
  step.write(compared(kKind, sides[0], sides[1]));
  return {};
}

template <Kind kKind, Kind kOnNumbers>
Result<void> logic(const Step& step) {
  const Value left = step.read(0), right = step.read(1);
  step.write(
      step.graph.firstOf([&] { return mapped(kKind, {left, right}); },
                         [&] { return mapped(kOnNumbers, {floating(left), floating(right)}); }));
  return {};
}

Result<void> select(const Step& step) {
  step.write(mapped(Kind::Select, {step.read(0), converted(step.read(1), step.out()),
                                   converted(step.read(2), step.out())}));
  return {};
}

Result<void> elu(const Step& step) {
  const Value x = floating(step.read(0));
  step.write(atLeast(x, 0) + (mapped(Kind::Exp, {atMost(x, 0)}) + -1) * step.real(1));
  return {};
}

Result<void> prelu(const Step& step) {
  const Value x = floating(step.read(0));
  step.write(atLeast(x, 0) + atMost(x, 0) * floating(step.read(1)));
  return {};
}

Result<void> hardSwish(const Step& step) {
  const Value input = step.read(0);
  step.write(step.graph.firstOf([&] { return mapped(Kind::HardSwish, {input}, step.out()); },
                                [&] {
                                  const Value x = floating(input);
                                  return x * (clipped(x + 3, 0, 6) * (1.0 / 6));
                                }));
  return {};
}

}  // namespace

Lowerings arithmeticLowerings() {
  const std::map<Op, Result<void> (*)(const Step&)> all{
      {Op::ABS, unary<Kind::Abs>},
      {Op::EXP, unary<Kind::Exp>},
      {Op::FLOOR, unary<Kind::Floor>},
      {Op::LOG, unary<Kind::Log>},
      {Op::NEG, unary<Kind::Neg>},
      {Op::LOGICAL_NOT, unary<Kind::Not>},
      {Op::RSQRT, unary<Kind::Rsqrt>},
      {Op::SIN, unary<Kind::Sin>},
      {Op::SQRT, unary<Kind::Sqrt>},
      {Op::LOGISTIC, unary<Kind::Sigmoid>},
      {Op::TANH, unary<Kind::Tanh>},
      {Op::HARD_SWISH, hardSwish},
      {Op::RELU, clip<Activation::Relu>},
      {Op::RELU1, clip<Activation::Relu1>},
      {Op::RELU6, clip<Activation::Relu6>},
      {Op::ELU, elu},
      {Op::PRELU, prelu},
      {Op::SELECT, select},
      {Op::ADD, fused<Kind::Add>},
      {Op::SUB, fused<Kind::Sub>},
      {Op::MUL, fused<Kind::Mul>},
      {Op::DIV, fused<Kind::Div>},
      {Op::MAXIMUM, extreme<Kind::Max>},
      {Op::MINIMUM, extreme<Kind::Min>},
      {Op::POW, binary<Kind::Pow>},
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
  for (const auto& [type, lower] : all) lowerings[type] = {lower, Late::Elementwise};
  return lowerings;
}

}  // namespace nnsl::npu
