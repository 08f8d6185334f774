// Declares SLICE and STRIDED_SLICE.
#include "ops/slice.h"

#include "ops/families.h"

namespace nnsl {
namespace {

Result<void> readPlainAxis(const Operands& op, uint32_t axis, Slice& slice) {
  const int64_t extent = op.in(0).shape[axis], start = op.in(1).read<int32_t>()[axis];
  int64_t size = op.in(2).read<int32_t>()[axis];
  if (size == -1) size = extent - start;
  NNSL_CHECK(start >= 0 && size >= 0 && start + size <= extent, size, " elements from ", start,
             " are outside axis ", axis, " of ", op.in(0).shape);
  slice.starts.append(start);
  slice.sizes.append(size);
  slice.steps[axis] = 1;
  return {};
}

Result<void> readStridedAxis(const Operands& op, uint32_t axis, Slice& slice) {
  const int64_t extent = op.in(0).shape[axis], step = op.in(3).read<int32_t>()[axis];
  NNSL_CHECK(step != 0, "the stride of axis ", axis, " is 0");
  constexpr size_t kBegin = 1, kEnd = 2, kBeginMask = 4, kEndMask = 5, kShrinkMask = 6;
  const auto isMasked = [&](size_t input) { return (op.integer(input) >> axis) & 1; };
  // A slice that runs backwards ends at -1, just before the first element.
  const int64_t lowest = step > 0 ? 0 : -1, highest = extent + lowest;
  const auto position = [&](size_t input) {
    const int64_t given = op.in(input).read<int32_t>()[axis];
    return std::clamp(given < 0 ? given + extent : given, lowest, highest);
  };
  const int64_t start = isMasked(kBeginMask) ? (step > 0 ? lowest : highest) : position(kBegin);
  const int64_t end = isMasked(kEndMask) ? (step > 0 ? highest : lowest) : position(kEnd);
  const int64_t size = std::max<int64_t>(0, (end - start + step - (step > 0 ? 1 : -1)) / step);
  if (isMasked(kShrinkMask)) {
    NNSL_CHECK(step > 0 && start < extent, "axis ", axis, " cannot be shrunk at ", start);
    NNSL_CHECK(size == 1, "axis ", axis, " is shrunk, but its range has ", size, " elements");
    slice.dropped.set(axis);
  }
  slice.starts.append(std::max<int64_t>(start, 0));
  slice.sizes.append(size);
  slice.steps[axis] = step;
  return {};
}

Result<Shape> sliceShape(const Operands& op) {
  NNSL_ASSIGN(const Slice slice, decodeSlice(op));
  return withoutAxes(slice.sizes, slice.dropped);
}

}  // namespace

Result<Slice> decodeSlice(const Operands& op) {
  const bool isStrided = op.type() == OperationType::STRIDED_SLICE;
  const uint32_t rank = op.in(0).shape.rank();
  for (size_t index = 1; index <= (isStrided ? 3 : 2); ++index) {
    NNSL_TRY(requireShape("a list of positions", op.in(index), {rank}));
  }
  Slice slice{};
  for (uint32_t axis = 0; axis < rank; ++axis) {
    NNSL_TRY((isStrided ? readStridedAxis : readPlainAxis)(op, axis, slice));
  }
  return slice;
}

std::vector<Definition> sliceDefinitions() {
  using namespace types;
  return {
      {OperationType::SLICE, kReal | kInt32,
       takes({operand("input"), integers("begin"), integers("size")}), oneOutput<sliceShape>,
       sameQuantization},
      {OperationType::STRIDED_SLICE, kReal,
       takes({operand("input").rank(1, 4), integers("begin"), integers("end"), integers("strides"),
              integer("begin mask"), integer("end mask"), integer("shrink mask")}),
       oneOutput<sliceShape>, sameQuantization},
  };
}

}  // namespace nnsl
