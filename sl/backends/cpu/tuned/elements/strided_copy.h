// The copy engine. It copies a box of elements whose axes have any strides on either side, which
// is all that transposes, slices, pads and the other operations that move data need.
#pragma once

#include <vector>

#include "backends/cpu/tuned/elements/element_loops.h"

namespace nnsl::cpu {

// One axis of a box, with its strides in elements. A source stride may be 0 or negative.
struct CopyAxis {
  size_t size;
  ptrdiff_t source, target;
};

struct CopyBox {
  std::vector<CopyAxis> axes;
  // The offsets of the box's first element, in elements.
  ptrdiff_t source = 0, target = 0;
};

class StridedCopy {
 public:
  // The box must not be empty.
  StridedCopy(CopyBox box, size_t elementSize);

  // Copies one of `parts` parts of the box. The parts are about equal, and lie in the order of the
  // target.
  void run(const CopyLoops& loops, const uint8_t* source, uint8_t* target, size_t part,
           size_t parts) const;

 private:
  ptrdiff_t sourceOffset_, targetOffset_;
  // The loops copy this plane for each position along the outer axes. Their strides are in bytes,
  // and the innermost comes first.
  PlaneCopy plane_;
  std::vector<CopyAxis> outer_;
  size_t planeCount_ = 1;
};

}  // namespace nnsl::cpu
