// Helpers for the lowerings of operations on images: the driver's layout, and a node's window.
#pragma once

#include "backends/npu/lowering/lowering.h"
#include "ops/window.h"

namespace nnsl::npu {

// Converts images between the layout that an operation declares and the layout that the driver
// uses.
class Layout {
 public:
  Layout(const LoweringContext& context, const Image& declared)
      : hasChannelsFirst_(context.graph.driver().traits().hasChannelsFirst) {
    if (hasChannelsFirst_ != declared.nchw)
      permutation_ = hasChannelsFirst_ ? Shape{0, 3, 1, 2} : Shape{0, 2, 3, 1};
  }

  // The axes of an image in the driver's layout. The columns are the axis after the rows.
  uint32_t channels() const { return hasChannelsFirst_ ? 1 : 3; }
  uint32_t rows() const { return hasChannelsFirst_ ? 2 : 1; }
  // These transpose an image into the driver's layout, and back.
  TensorRef toDriver(TensorRef value) const { return transposed(value, permutation_); }
  TensorRef fromDriver(TensorRef value) const { return transposed(value, inverse(permutation_)); }
  // Describes one of the operation's images in the driver's layout.
  Tensor of(const Tensor& tensor) const {
    return withShape(tensor, permuted(tensor.shape, permutation_));
  }

  // Applies a window's padding explicitly, to an image in the driver's layout.
  TensorRef pad(TensorRef image, const Window& window, float real = 0) const {
    Shape before{0, 0, 0, 0}, after = before;
    before[rows()] = window.y.padBefore;
    after[rows()] = window.y.padAfter;
    before[rows() + 1] = window.x.padBefore;
    after[rows() + 1] = window.x.padAfter;
    return padded(image, before, after, real);
  }

  // Along an axis on which a window has one cell and no padding, a stride only skips pixels. This
  // drops them from an image in the driver's layout, and makes that stride 1.
  TensorRef dropSkippedPixels(TensorRef image, Window& window, const Shape& output) const {
    for (const uint32_t axis : {rows(), rows() + 1}) {
      WindowAxis& along = axis == rows() ? window.y : window.x;
      if (along.size > 1 || along.padBefore > 0 || along.padAfter > 0) continue;
      Integers kept;
      while (kept.size() < output[axis]) kept.push_back(kept.size() * along.stride);
      image = gatheredAt(image, axis, kept);
      along.stride = 1;
    }
    return image;
  }

 private:
  bool hasChannelsFirst_;
  Shape permutation_{0, 1, 2, 3};
};

inline WindowPlacement placementOf(const Window& window) {
  return {window.y.padBefore, window.y.padAfter, window.x.padBefore,
          window.x.padAfter,  window.y.stride,   window.x.stride};
}

}  // namespace nnsl::npu
