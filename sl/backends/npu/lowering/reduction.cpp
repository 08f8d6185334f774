#include "ops/reduction.h"

#include <numeric>

#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

// Places up to this are exact in float16.
constexpr uint32_t kMaxRanked = 2048;

template <Kind kKind>
Result<void> reduce(const Step& step) {
  NNSL_ASSIGN(const Reduction op, decodeReduction(step));
  step.write(reduced(kKind, step.read(0), op.axes, step.out()));
  return {};
}

template <Kind kKind>
Result<void> reduceBooleans(const Step& step) {
  NNSL_ASSIGN(const Reduction op, decodeReduction(step));
  const Value numbers = floating(step.read(0));
  step.write(reduced(kKind, numbers, op.axes, numbers.tensor()));
  return {};
}

// Multiplies the two halves of each axis until one element is left.
Result<void> product(const Step& step) {
  NNSL_ASSIGN(const Reduction op, decodeReduction(step));
  Value x = floating(step.read(0));
  for (uint32_t axis = 0; axis < x.rank(); ++axis) {
    for (uint32_t size; op.axes[axis] && (size = x.shape()[axis]) > 1;) {
      const Value pairs = sliced(x, axis, 0, size / 2) * sliced(x, axis, size / 2, size / 2);
      x = size % 2 ? joined({pairs, sliced(x, axis, size - 1, 1)}, axis) : pairs;
    }
  }
  step.write(x);
  return {};
}

template <Kind kKind>
Result<void> argExtreme(const Step& step) {
  NNSL_ASSIGN(const uint32_t wholeAxis, decodeArgExtreme(step));
  Value input = step.read(0);
  const bool isUsual = input.rank() > 1 && input.rank() <= kUsualRank;
  if (!isUsual) input = reshaped(input, around(input.shape(), wholeAxis));
  const Shape shape = isUsual ? step.out().shape : Shape{input.shape()[0], input.shape()[2]};
  step.write(
      compute(kKind, {input}, withShape(step.out(), shape), {int32_t(isUsual ? wholeAxis : 1)}));
  return {};
}

// An element's place is the number of those that beat it. Of equal ones, the later wins.
Result<void> topK(const Step& step) {
  NNSL_ASSIGN(const uint32_t k, decodeTopK(step));
  const uint32_t size = step.in(0).shape.last(), rows = step.in(0).count() / size;
  NNSL_CHECK(!types::kInt32.contains(step.in(0).type),
             "it ranks in floats, which cannot hold every int32");
  NNSL_CHECK(size <= kMaxRanked, "its last axis has ", size, " elements, above the limit of ",
             kMaxRanked);
  const Value across = reshaped(floating(step.read(0)), {rows, 1, size}),
              down = reshaped(across, {rows, size, 1});
  const auto counting = [&](const Shape& shape) {
    std::vector<double> numbers(shape.count());
    std::iota(numbers.begin(), numbers.end(), 0);
    return constantOf(step.graph, withShape(across.tensor(), shape), numbers);
  };
  const auto holds = [](Kind kind, Value left, Value right) {
    return floating(compared(kind, left, right));
  };
  const Value isLater = holds(Kind::Greater, counting({1, size, 1}), counting({1, 1, size}));
  const Value beats =
      holds(Kind::Greater, down, across) + holds(Kind::Equal, down, across) * isLater;
  const Value isChosen = holds(Kind::Equal, reduced(Kind::Sum, beats, 1), counting({1, k, 1}));
  step.write(reduced(Kind::Sum, isChosen * counting({1, 1, size}), 2), 1);
  // Not a sum, in which an infinity that is not chosen would count.
  const Value spread = picked(across, 1, Integers(k)),
              lowest = constantOf(step.graph, spread.tensor(), {-INFINITY});
  step.write(reduced(Kind::ReduceMax,
                     mapped(Kind::Select, {compared(Kind::Greater, isChosen, scalar(across, 0.5)),
                                           spread, lowest}),
                     2),
             0);
  return {};
}

}  // namespace

Lowerings reductionLowerings() {
  return {{Op::MEAN, {reduce<Kind::Mean>, Late::Movement}},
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
