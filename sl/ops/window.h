// The sliding window of convolutions and pools, with padding and layout resolved.
#pragma once

#include "ops/definition.h"

namespace nnsl {

// A rank-4 tensor's dimensions by name.
struct Image {
  uint32_t batches, height, width, channels;
  bool nchw;

  static Image of(const Shape& shape, bool nchw) {
    return nchw ? Image{shape[0], shape[2], shape[3], shape[1], true}
                : Image{shape[0], shape[1], shape[2], shape[3], false};
  }
  Shape shape() const {
    return nchw ? Shape{batches, channels, height, width} : Shape{batches, height, width, channels};
  }
  size_t index(size_t batch, size_t y, size_t x, size_t channel) const {
    return nchw ? ((batch * channels + channel) * height + y) * width + x
                : ((batch * height + y) * width + x) * channels + channel;
  }
};

struct WindowAxis {
  int32_t size = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t padBefore = 0;
  int32_t padAfter = 0;

  int64_t span() const { return int64_t{size - 1} * dilation + 1; }
  // Where a tap reads for an output position; outside the input, it reads padding.
  int64_t source(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - padBefore;
  }
};

struct Window {
  WindowAxis y, x;
};

// The two ways to give padding, each followed by the strides.
OperandList implicitPadding();
OperandList explicitPadding();

// Sets the padding that a scheme asks for around an axis of `extent` cells.
Result<void> applyScheme(int32_t scheme, uint32_t extent, WindowAxis& axis);

// Reads the inputs that one of those lists declares, from `first` on.
class WindowReader {
 public:
  WindowReader(const Operands& op, size_t first, bool isExplicit)
      : op_(op), first_(first), isExplicit_(isExplicit) {}

  // The index of the input after the strides.
  size_t end() const { return first_ + (isExplicit_ ? 6 : 3); }

  Result<void> readStrides(Window& window) const;
  Result<void> readExplicitPadding(Window& window) const;

  // Adds strides and padding to a window that has its sizes and dilations, and returns `input` with
  // the output's height and width.
  Result<Image> resolve(const Image& input, Window& window) const;

 private:
  const Operands& op_;
  size_t first_;
  bool isExplicit_;
};

}  // namespace nnsl
