#include "backends/npu/lowering/lowering.h"

namespace nnsl::npu {
namespace {

// Each pair is an x and a y.
Result<void> transformBoxes(const Step& step) {
  const uint32_t regions = step.in(0).shape[0], classes = step.in(1).shape[1] / 4;
  const Value boxes = reshaped(floating(step.read(0)), {regions, 1, 4});
  const Value deltas = reshaped(floating(step.read(1)), {regions, classes, 4});
  NNSL_TRY(limitIndexes(step, 2, step.in(3).shape[0]));
  const Value extents = gathered(picked(floating(step.read(3)), 1, {1, 0, 1, 0}), 0, step.read(2));

  const Value first = sliced(boxes, 2, 0, 2), last = sliced(boxes, 2, 2, 2), size = last - first;
  const Value center = (first + last) * 0.5 + sliced(deltas, 2, 0, 2) * size;
  const Value reach = mapped(Kind::Exp, {sliced(deltas, 2, 2, 2)}) * (size * 0.5);
  const Value corners = atLeast(joined({center - reach, center + reach}, 2), 0);
  step.write(mapped(Kind::Min, {corners, reshaped(extents, {regions, 1, 4})}));
  return {};
}

}  // namespace

Lowerings boxLowerings() { return {{Op::AXIS_ALIGNED_BBOX_TRANSFORM, {transformBoxes}}}; }

}  // namespace nnsl::npu
