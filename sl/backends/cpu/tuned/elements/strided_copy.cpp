// Reduces a box to planes of cells that are as large as possible, and copies those.
#include "backends/cpu/tuned/elements/strided_copy.h"

#include <algorithm>

namespace nnsl::cpu {
namespace {

// Orders the axes as the target has them, innermost first, and merges those that are one axis on
// both sides.
std::vector<CopyAxis> simplified(std::vector<CopyAxis> axes, ptrdiff_t elementSize) {
  std::sort(axes.begin(), axes.end(),
            [](const CopyAxis& a, const CopyAxis& b) { return a.target < b.target; });
  std::vector<CopyAxis> merged;
  for (const CopyAxis& given : axes) {
    if (given.size == 1) continue;
    const CopyAxis axis{given.size, given.source * elementSize, given.target * elementSize};
    CopyAxis* const inner = merged.empty() ? nullptr : &merged.back();
    if (inner && axis.source == int64_t{inner->source} * int64_t(inner->size) &&
        axis.target == int64_t{inner->target} * int64_t(inner->size)) {
      inner->size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

// Returns the first of `count` items that belongs to a part. Long parts start at multiples of a
// tile's size.
size_t startOf(size_t part, size_t parts, size_t count) {
  constexpr size_t kTile = 32;
  const size_t start = uint64_t{count} * part / parts;
  return part < parts && count >= 4 * kTile * parts ? start - start % kTile : start;
}

}  // namespace

StridedCopy::StridedCopy(CopyBox box, size_t elementSize)
    : sourceOffset_(box.source * ptrdiff_t(elementSize)),
      targetOffset_(box.target * ptrdiff_t(elementSize)),
      outer_(simplified(std::move(box.axes), elementSize)) {
  const auto take = [&](size_t position) {
    if (position >= outer_.size()) return CopyAxis{1, 0, 0};
    const CopyAxis axis = outer_[position];
    outer_.erase(outer_.begin() + position);
    return axis;
  };
  ptrdiff_t cell = elementSize;
  if (!outer_.empty() && outer_[0].source == cell && outer_[0].target == cell) cell *= take(0).size;
  const CopyAxis columns = take(0);
  // Small cells should also be read in order, so the source's innermost axis gives the rows.
  const auto inOrder = std::find_if(outer_.begin(), outer_.end(), [&](const CopyAxis& axis) {
    return axis.source == cell && cell < 64;
  });
  const CopyAxis rows = take(inOrder == outer_.end() ? 0 : inOrder - outer_.begin());
  plane_ = {nullptr,     nullptr,        rows.size,   columns.size,  size_t(cell),
            rows.source, columns.source, rows.target, columns.target};
  for (const CopyAxis& axis : outer_) planeCount_ *= axis.size;
}

void StridedCopy::run(const CopyLoops& loops, const uint8_t* source, uint8_t* target, size_t part,
                      size_t parts) const {
  PlaneCopy plane = plane_;
  plane.source = source + sourceOffset_;
  plane.target = target + targetOffset_;
  size_t first = 0, count = planeCount_;
  // Narrows an axis to the part, and returns where that starts.
  const auto narrow = [&](size_t& size, ptrdiff_t sourceStep, ptrdiff_t targetStep) {
    const size_t start = startOf(part, parts, size);
    size = startOf(part + 1, parts, size) - start;
    plane.source += ptrdiff_t(start) * sourceStep;
    plane.target += ptrdiff_t(start) * targetStep;
    return start;
  };
  if (parts > 1) {
    const bool transposes = plane.sourceRowStep == ptrdiff_t(plane.cellBytes);
    if (count >= 4 * parts || count % parts == 0) {
      first = narrow(count, 0, 0);
    } else if (plane.rows >= 4 * parts && (!transposes || plane.rows >= plane.columns)) {
      narrow(plane.rows, plane.sourceRowStep, plane.targetRowStep);
    } else if (plane.columns >= 4 * parts || plane.cellBytes < 64 * parts) {
      narrow(plane.columns, plane.sourceColumnStep, plane.targetColumnStep);
    } else {
      narrow(plane.cellBytes, 1, 1);
    }
    if (plane.rows == 0 || plane.columns == 0) return;
  }
  for (size_t number = first, end = first + count; number < end;) {
    PlaneCopy next = plane;
    size_t rest = number;
    for (const CopyAxis& axis : outer_) {
      next.source += ptrdiff_t(rest % axis.size) * axis.source;
      next.target += ptrdiff_t(rest % axis.size) * axis.target;
      rest /= axis.size;
    }
    // The planes along the innermost outer axis need no divisions.
    const CopyAxis along = outer_.empty() ? CopyAxis{1, 0, 0} : outer_[0];
    for (size_t left = std::min(end - number, along.size - number % along.size);;) {
      loops.plane(next);
      ++number;
      if (--left == 0) break;
      next.source += along.source;
      next.target += along.target;
    }
  }
}

}  // namespace nnsl::cpu
