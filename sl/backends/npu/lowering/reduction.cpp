// Lowers the reductions, ARGMAX, ARGMIN and TOPK_V2.
#include "ops/reduction.h"

#include <numeric>

#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

// TOPK_V2 counts positions in floats, and float16 holds integers exactly only up to this.
constexpr uint32_t kMaxRanked = 2048;

template <Kind kKind>
Result<void> reduce(const LoweringContext& context) {
  NNSL_ASSIGN(const Reduction op, decodeReduction(context));
  context.write(reduced(kKind, context.read(0), op.axes, context.out()));
  return {};
}

// ANY is the maximum, and ALL the minimum, of zeros and ones.
template <Kind kKind>
Result<void> reduceBooleans(const LoweringContext& context) {
  NNSL_ASSIGN(const Reduction op, decodeReduction(context));
  const TensorRef numbers = asFloat(context.read(0));
  context.write(reduced(kKind, numbers, op.axes, numbers.tensor()));
  return {};
}

// Drivers have no product reduction. So the two halves of each axis are multiplied with each other
// until one element is left.
Result<void> product(const LoweringContext& context) {
  NNSL_ASSIGN(const Reduction op, decodeReduction(context));
  TensorRef x = asFloat(context.read(0));
  for (uint32_t axis = 0; axis < x.rank(); ++axis) {
    while (op.axes[axis] && x.shape()[axis] > 1) {
      const uint32_t size = x.shape()[axis];
      const TensorRef pairs = sliced(x, axis, 0, size / 2) * sliced(x, axis, size / 2, size / 2);
      x = size % 2 ? concatenated({pairs, sliced(x, axis, size - 1, 1)}, axis) : pairs;
    }
  }
  context.write(x);
  return {};
}

template <Kind kKind>
Result<void> argExtreme(const LoweringContext& context) {
  NNSL_ASSIGN(const uint32_t wholeAxis, decodeArgExtreme(context));
  TensorRef input = context.read(0);
  const bool isPortable = input.rank() > 1 && input.rank() <= kPortableRank;
  if (!isPortable) input = reshaped(input, collapsedAround(input.shape(), wholeAxis));
  const Shape shape = isPortable ? context.out().shape : Shape{input.shape()[0], input.shape()[2]};
  const auto search = [&](Kind kind, TensorRef values) {
    return addWithFloatFallback(kind, {values}, withShape(context.out(), shape),
                                AxisParameters{int32_t(isPortable ? wholeAxis : 1)});
  };
  const auto direct = [&] { return search(kKind, input); };
  const auto byNegating = [&] { return search(Kind::ArgMax, elementwise(Kind::Neg, {input})); };
  const bool canNegate = kKind == Kind::ArgMin && types::kFloat.contains(input.type());
  context.write(canNegate ? context.graph.firstAccepted(direct, byNegating) : direct());
  return {};
}

// This sorts without a sort node, by comparing every element with every other. An element's place
// in the order is the number of elements that beat it. Of two equal elements, the later one wins.
Result<void> topK(const LoweringContext& context) {
  NNSL_ASSIGN(const uint32_t k, decodeTopK(context));
  const uint32_t size = context.in(0).shape.last(), rows = context.in(0).count() / size;
  NNSL_CHECK(!types::kInt32.contains(context.in(0).type),
             "it ranks in floats, which cannot hold every int32");
  NNSL_CHECK(size <= kMaxRanked, "its last axis has ", size, " elements, above the limit of ",
             kMaxRanked);
  const TensorRef across = reshaped(asFloat(context.read(0)), {rows, 1, size}),
                  down = reshaped(across, {rows, size, 1});
  const auto ascending = [&](const Shape& shape) {
    std::vector<double> numbers(shape.count());
    std::iota(numbers.begin(), numbers.end(), 0);
    return constantOf(context.graph, withShape(across.tensor(), shape), numbers);
  };
  const auto indicator = [](Kind kind, TensorRef left, TensorRef right) {
    return asFloat(compared(kind, left, right));
  };
  const TensorRef isLater =
      indicator(Kind::Greater, ascending({1, size, 1}), ascending({1, 1, size}));
  const TensorRef beats =
      indicator(Kind::Greater, down, across) + indicator(Kind::Equal, down, across) * isLater;
  const TensorRef isChosen =
      indicator(Kind::Equal, reduced(Kind::Sum, beats, 1), ascending({1, k, 1}));
  context.write(reduced(Kind::Sum, isChosen * ascending({1, 1, size}), 2), 1);
  // The values are selected and not summed like the indexes, because an infinity times 0 is NaN.
  const TensorRef spread = gatheredAt(across, 1, Integers(k)),
                  lowest = constantOf(context.graph, spread.tensor(), {-INFINITY});
  context.write(
      reduced(Kind::ReduceMax,
              elementwise(Kind::Select,
                          {compared(Kind::Greater, isChosen, scalar(across, 0.5)), spread, lowest}),
              2),
      0);
  return {};
}

}  // namespace

Lowerings reductionLowerings() {
  return {{Op::MEAN, {reduce<Kind::Mean>, Deferrable::ShapesAndParameters}},
          {Op::REDUCE_SUM, {reduce<Kind::Sum>}},
          {Op::REDUCE_MAX, {reduce<Kind::ReduceMax>}},
          {Op::REDUCE_MIN, {reduce<Kind::ReduceMin>}},
          {Op::REDUCE_ANY, {reduceBooleans<Kind::ReduceMax>}},
          {Op::REDUCE_ALL, {reduceBooleans<Kind::ReduceMin>}},
          {Op::REDUCE_PROD, {product}},
          {Op::ARGMAX, {argExtreme<Kind::ArgMax>}},
          {Op::ARGMIN, {argExtreme<Kind::ArgMin>}},
          {Op::TOPK_V2, {topK}}};
}

}  // namespace nnsl::npu
