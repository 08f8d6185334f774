#pragma once

#include "backends/npu/lowering/lowering.h"
#include "ops/window.h"

namespace nnsl::npu {

// Images in the driver's layout.
class Layout {
 public:
  Layout(const Step& step, const Image& declared)
      : isFirst_(step.graph.driver().traits().hasChannelsFirst) {
    if (isFirst_ != declared.nchw) permutation_ = isFirst_ ? Shape{0, 3, 1, 2} : Shape{0, 2, 3, 1};
  }

  uint32_t channels() const { return isFirst_ ? 1 : 3; }
  uint32_t rows() const { return isFirst_ ? 2 : 1; }
  Value enter(Value value) const { return transposed(value, permutation_); }
  Value leave(Value value) const { return transposed(value, inverse(permutation_)); }
  Tensor of(const Tensor& tensor) const {
    return withShape(tensor, permuted(tensor.shape, permutation_));
  }

  Value pad(Value image, const Window& window, float real = 0) const {
    Shape before{0, 0, 0, 0}, after = before;
    before[rows()] = window.y.padBefore, after[rows()] = window.y.padAfter;
    before[rows() + 1] = window.x.padBefore, after[rows() + 1] = window.x.padAfter;
    return padded(image, before, after, real);
  }

 private:
  bool isFirst_;
  Shape permutation_{0, 1, 2, 3};
};

inline Integers integersOf(const Window& window, std::initializer_list<int32_t> further) {
  Integers integers{window.y.padBefore, window.y.padAfter, window.x.padBefore,
                    window.x.padAfter,  window.y.stride,   window.x.stride};
  integers.insert(integers.end(), further);
  return integers;
}

}  // namespace nnsl::npu
