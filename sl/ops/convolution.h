#pragma once

#include "ops/activation.h"
#include "ops/window.h"

namespace nnsl {

// The inputs 0 to 2 are the image, the filter and the bias. The filter is [output channels, y, x,
// input channels of a group], except that DEPTHWISE_CONV_2D's is [1, y, x, output channels].
struct Convolution {
  Image input;
  Image output;
  // TRANSPOSE_CONV_2D's window slides over the output, and its padding after may be negative.
  Window window;
  // One for each input channel in DEPTHWISE_CONV_2D.
  uint32_t groups;
  Activation activation;
};

Result<Convolution> decodeConvolution(const Operands& op);

}  // namespace nnsl
