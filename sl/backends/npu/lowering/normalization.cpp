#include "ops/normalization.h"

#include "backends/npu/lowering/lowering.h"
#include "ops/softmax.h"

namespace nnsl::npu {
namespace {

constexpr uint32_t kMaxResponseChannels = 2048;

Value exponents(Value x, uint32_t axis, float beta) {
  return (x - reduced(Kind::ReduceMax, x, axis)) * beta;
}

Result<void> softmax(const Step& step) {
  NNSL_ASSIGN(const Softmax op, decodeSoftmax(step));
  const Value input = step.read(0);
  step.write(step.graph.firstOf(
      [&] {
        return alongLastAxis(input, op.axis, [&](Value lines) {
          return compute(Kind::Softmax, {lines}, withShape(step.out(), lines.shape()), {},
                         {op.beta});
        });
      },
      [&] {
        const Value powers = mapped(Kind::Exp, {exponents(floating(input), op.axis, op.beta)});
        return powers / reduced(Kind::Sum, powers, op.axis);
      }));
  return {};
}

Result<void> logSoftmax(const Step& step) {
  NNSL_ASSIGN(const Softmax op, decodeSoftmax(step));
  const Value x = exponents(floating(step.read(0)), op.axis, op.beta);
  step.write(x - mapped(Kind::Log, {reduced(Kind::Sum, mapped(Kind::Exp, {x}), op.axis)}));
  return {};
}

Result<void> l2Normalization(const Step& step) {
  NNSL_ASSIGN(const uint32_t axis, decodeL2Normalization(step));
  const Value input = step.read(0);
  step.write(step.graph.firstOf(
      [&] {
        return alongLastAxis(input, axis, [&](Value lines) {
          return compute(Kind::L2Normalize, {lines}, withShape(step.out(), lines.shape()));
        });
      },
      [&] {
        // Divided by the largest first, so that no square overflows.
        const Value x = floating(input);
        const double shortest = types::kFloat16.contains(x.type()) ? 0x1p-14 : 1e-6;
        const Value y =
            x / atLeast(reduced(Kind::ReduceMax, mapped(Kind::Abs, {x}), axis), shortest);
        return y * mapped(Kind::Rsqrt, {atLeast(reduced(Kind::Sum, y * y, axis), 1)});
      }));
  return {};
}

// The sums over each window are a product with a band of ones.
Result<void> localResponse(const Step& step) {
  NNSL_ASSIGN(const LocalResponse op, decodeLocalResponse(step));
  const int64_t size = step.in(0).shape[op.axis];
  NNSL_CHECK(size <= kMaxResponseChannels, "its axis has ", size, " elements, above the limit of ",
             kMaxResponseChannels);
  std::vector<double> band(size * size);
  for (int64_t cell = 0; cell < size * size; ++cell)
    band[cell] = std::abs(cell / size - cell % size) <= op.radius;
  step.write(alongLastAxis(floating(step.read(0)), op.axis, [&](Value lines) {
    const Value x = reshaped(lines, {uint32_t(lines.tensor().count() / size), uint32_t(size)});
    const Value sums = dense(
        x * x,
        constantOf(step.graph, withShape(x.tensor(), {uint32_t(size), uint32_t(size)}), band));
    const Value base = sums * op.alpha + op.bias;
    const Value gain = op.beta == 0.5f ? mapped(Kind::Rsqrt, {base})
                                       : mapped(Kind::Pow, {base, scalar(x, -op.beta)});
    return reshaped(x * gain, lines.shape());
  }));
  return {};
}

Result<void> instanceNormalization(const Step& step) {
  const InstanceNormalization op = decodeInstanceNormalization(step);
  const AxisSet pixels(op.image.nchw ? 0b1100 : 0b0110);
  const Value x = floating(step.read(0)), centered = x - reduced(Kind::Mean, x, pixels, x.tensor());
  const Value variance = reduced(Kind::Mean, centered * centered, pixels, x.tensor());
  step.write(centered * (mapped(Kind::Rsqrt, {variance + op.epsilon}) * op.gamma) + op.beta);
  return {};
}

}  // namespace

Lowerings normalizationLowerings() {
  return {{Op::SOFTMAX, {softmax}},
          {Op::LOG_SOFTMAX, {logSoftmax}},
          {Op::L2_NORMALIZATION, {l2Normalization}},
          {Op::LOCAL_RESPONSE_NORMALIZATION, {localResponse}},
          {Op::INSTANCE_NORMALIZATION, {instanceNormalization}}};
}

}  // namespace nnsl::npu
