#pragma once

#include "ops/activation.h"
#include "ops/window.h"

namespace nnsl {

// CONV_2D, with a filter [output channels, y, x, input channels], or DEPTHWISE_CONV_2D, with a
// filter [1, y, x, output channels]. The inputs 0 to 2 are the image, the filter and the bias.
struct Convolution {
  Image input;
  Image output;
  Window window;
  Activation activation;
};

Result<Convolution> decodeConvolution(const Operands& op);

}  // namespace nnsl
