#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

Result<void> convert(const Step& step) {
  Value value = step.read(0);
  // The graph has a variable of this type in steps of 1.
  if (const ChannelQuant* channels = step.in(0).channels; channels && !value.isConstant()) {
    const bool isHalved = types::kFloat16.contains(step.graph.driver().traits().workingFloat);
    NNSL_CHECK(!isHalved || types::kFloat16.contains(step.out().type),
               "scales for each channel need a float32 product, which it does not have");
    value = floating(value);
    Shape shape{value.shape()[channels->axis]};
    while (shape.rank() < value.rank() - channels->axis) shape.append(1);
    value = value * constantOf(step.graph, withShape(value.tensor(), shape),
                               {channels->scales.begin(), channels->scales.end()});
  }
  step.write(value);
  return {};
}

Value towardsZero(Value x) {
  return mapped(Kind::Floor, {atLeast(x, 0)}) - mapped(Kind::Floor, {atLeast(x * -1, 0)});
}

// CAST works on stored values, and takes no notice of a scale.
Result<void> cast(const Step& step) {
  const Tensor &from = step.in(0), &to = step.out();
  Value value = step.read(0);
  if (!haveSameType(from, to)) {
    const bool isHalved = types::kFloat16.contains(step.graph.driver().traits().workingFloat);
    NNSL_CHECK(
        !isHalved || !types::kInt32.contains(from.type) || !types::kFloat32.contains(to.type),
        "float16 cannot hold every int32");
    value = floating(value);
    if (isQuant8(from.type))
      value = mapped(Kind::Floor, {value * (1.0 / from.scale) + (from.zeroPoint + 0.5)});
    if (types::kFloat.contains(from.type) && !types::kFloat.contains(to.type))
      value = towardsZero(value);
    if (isQuant8(to.type)) value = (clipped(value, 0, UINT8_MAX) + -to.zeroPoint) * to.scale;
  }
  step.write(value);
  return {};
}

}  // namespace

Lowerings conversionLowerings() {
  return {{Op::QUANTIZE, {convert}},
          {Op::DEQUANTIZE, {convert}},
          {Op::CAST, {cast, Late::Elementwise}}};
}

}  // namespace nnsl::npu
