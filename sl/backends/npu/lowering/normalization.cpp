// Lowers the softmax and normalization operations.
#include "ops/normalization.h"

#include <cmath>

#include "backends/npu/lowering/lowering.h"
#include "ops/softmax.h"

namespace nnsl::npu {
namespace {

// localResponse() builds a square matrix of this size.
constexpr uint32_t kMaxResponseChannels = 2048;

// Returns the arguments of a softmax's exponentials. Subtracting the maximum keeps them from
// overflowing.
TensorRef exponents(TensorRef x, uint32_t axis, float beta) {
  return (x - reduced(Kind::ReduceMax, x, axis)) * beta;
}

Result<void> softmax(const LoweringContext& context) {
  NNSL_ASSIGN(const Softmax op, decodeSoftmax(context));
  const TensorRef input = context.read(0);
  // The softmax of a single element is exactly 1. A driver's approximate division falls just short
  // of that, which a comparison or a FLOOR after it would notice.
  if (input.shape()[op.axis] == 1 && types::kFloat.contains(input.type())) {
    context.write(asFloat(input) * 0.0f + 1.0f);
    return {};
  }
  const auto direct = [&] {
    return alongLastAxis(input, op.axis, [&](TensorRef lines) {
      return addWithFloatFallback(Kind::Softmax, {lines}, withShape(context.out(), lines.shape()),
                                  SoftmaxParameters{op.beta});
    });
  };
  const auto composed = [&] {
    const TensorRef powers = exponential(exponents(asFloat(input), op.axis, op.beta));
    return powers / reduced(Kind::Sum, powers, op.axis);
  };
  // The reciprocal of a larger sum would lose digits in float16.
  constexpr uint32_t kMostClasses = 1 << 14;
  context.write(context.needsSmallScores() && input.shape()[op.axis] <= kMostClasses
                    ? context.graph.firstAccepted(composed, direct)
                    : context.graph.firstAccepted(direct, composed));
  return {};
}

Result<void> logSoftmax(const LoweringContext& context) {
  NNSL_ASSIGN(const Softmax op, decodeSoftmax(context));
  const TensorRef x = exponents(asFloat(context.read(0)), op.axis, op.beta);
  context.write(x - elementwise(Kind::Log, {reduced(Kind::Sum, exponential(x), op.axis)}));
  return {};
}

Result<void> l2Normalization(const LoweringContext& context) {
  NNSL_ASSIGN(const uint32_t axis, decodeL2Normalization(context));
  const TensorRef input = context.read(0);
  context.write(context.graph.firstAccepted(
      [&] {
        return alongLastAxis(input, axis, [&](TensorRef lines) {
          // The HTP cannot finalize some 8-bit batches of a higher rank.
          const Shape flat{uint32_t(lines.shape().count(0, lines.rank() - 1)),
                           lines.shape().last()};
          return reshaped(addWithFloatFallback(Kind::L2Normalize, {reshaped(lines, flat)},
                                               withShape(context.out(), flat)),
                          lines.shape());
        });
      },
      [&] {
        // Each vector is first divided by its largest magnitude, so that no square overflows.
        const TensorRef x = asFloat(input);
        const double shortest = types::kFloat16.contains(x.type()) ? 0x1p-14 : 1e-6;
        const TensorRef y =
            x / atLeast(reduced(Kind::ReduceMax, elementwise(Kind::Abs, {x}), axis), shortest);
        return y * elementwise(Kind::Rsqrt, {atLeast(reduced(Kind::Sum, y * y, axis), 1)});
      }));
  return {};
}

// The sum of squares in each window is computed as a product with a band matrix of ones.
Result<void> localResponse(const LoweringContext& context) {
  NNSL_ASSIGN(const LocalResponse op, decodeLocalResponse(context));
  const int64_t size = context.in(0).shape[op.axis];
  NNSL_CHECK(size <= kMaxResponseChannels, "its axis has ", size, " elements, above the limit of ",
             kMaxResponseChannels);
  std::vector<double> band(size * size);
  for (int64_t cell = 0; cell < size * size; ++cell)
    band[cell] = std::abs(cell / size - cell % size) <= op.radius;
  context.write(alongLastAxis(asFloat(context.read(0)), op.axis, [&](TensorRef lines) {
    const TensorRef x = reshaped(lines, {uint32_t(lines.tensor().count() / size), uint32_t(size)});
    // A small alpha is applied first, so that the squares of large values fit in float16. That
    // needs a bias beside which it does not matter that the squares of small ones vanish.
    const bool scalesFirst =
        types::kFloat16.contains(x.type()) && op.alpha > 0 && op.alpha < 1 && op.bias >= 0.5f;
    const TensorRef scaled = x * (scalesFirst ? std::sqrt(op.alpha) : 1);
    const TensorRef sums = dense(
        scaled * scaled,
        constantOf(context.graph, withShape(x.tensor(), {uint32_t(size), uint32_t(size)}), band));
    const TensorRef base = sums * (scalesFirst ? 1 : op.alpha) + op.bias;
    const TensorRef gain =
        op.beta == 0.5f ? elementwise(Kind::Rsqrt, {base}) : power(base, scalar(x, -op.beta));
    return reshaped(x * gain, lines.shape());
  }));
  return {};
}

Result<void> instanceNormalization(const LoweringContext& context) {
  const InstanceNormalization op = decodeInstanceNormalization(context);
  const uint32_t rowAxis = op.image.nchw ? 2 : 1;
  const AxisSet pixels = AxisSet().set(rowAxis).set(rowAxis + 1);
  const auto lessMean = [&](TensorRef x) { return x - reduced(Kind::Mean, x, pixels, x.tensor()); };
  TensorRef centered = lessMean(asFloat(context.read(0)));
  if (types::kFloat16.contains(centered.type())) {
    // A float16 mean is rounded by as much as the pixels of a flat image differ from it. The second
    // mean is that error, and is small enough to be exact.
    centered = lessMean(centered);
    // An image with larger values is scaled down to this, so that their squares fit. The result
    // does not depend on the scale, since epsilon is nothing beside such a variance.
    constexpr double kLargest = 128;
    const TensorRef peak =
        reduced(Kind::ReduceMax, elementwise(Kind::Abs, {centered}), pixels, centered.tensor());
    centered = centered / atLeast(peak * (1 / kLargest), 1);
  }
  const TensorRef variance = reduced(Kind::Mean, centered * centered, pixels, centered.tensor());
  context.write(centered * (elementwise(Kind::Rsqrt, {variance + op.epsilon}) * op.gamma) +
                op.beta);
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
