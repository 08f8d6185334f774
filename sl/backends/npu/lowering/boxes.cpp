// Lowers AXIS_ALIGNED_BBOX_TRANSFORM, the one detection operation whose output size is fixed.
#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

// A box is two corners, and its deltas are a shift and a logarithmic scale. Each of those is an (x,
// y) pair, so both coordinates are computed at once.
Result<void> transformBoxes(const LoweringContext& context) {
  const uint32_t regions = context.in(0).shape[0], classes = context.in(1).shape[1] / 4;
  const TensorRef boxes = reshaped(asFloat(context.read(0)), {regions, 1, 4});
  const TensorRef deltas = reshaped(asFloat(context.read(1)), {regions, classes, 4});
  NNSL_TRY(limitIndexes(context, 2, context.in(3).shape[0]));
  // Image sizes are given as (height, width), and are needed as (x, y, x, y).
  const TensorRef imageSizes =
      gathered(gatheredAt(asFloat(context.read(3)), 1, {1, 0, 1, 0}), 0, context.read(2));

  const TensorRef first = sliced(boxes, 2, 0, 2), last = sliced(boxes, 2, 2, 2),
                  size = last - first;
  const TensorRef center = (first + last) * 0.5 + sliced(deltas, 2, 0, 2) * size;
  const TensorRef halfSize = exponential(sliced(deltas, 2, 2, 2)) * (size * 0.5);
  const TensorRef corners = atLeast(concatenated({center - halfSize, center + halfSize}, 2), 0);
  context.write(elementwise(Kind::Min, {corners, reshaped(imageSizes, {regions, 1, 4})}));
  return {};
}

}  // namespace

Lowerings boxLowerings() { return {{Op::AXIS_ALIGNED_BBOX_TRANSFORM, {transformBoxes}}}; }

}  // namespace nnsl::npu
