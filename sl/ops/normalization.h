#pragma once

#include "ops/window.h"

namespace nnsl {

// The axis along which vectors get a length of 1.
Result<uint32_t> decodeL2Normalization(const Operands& op);

// x / (bias + alpha * (the sum of squares within `radius` of x)) ^ beta
struct LocalResponse {
  int32_t radius;
  float bias, alpha, beta;
  uint32_t axis;
};

Result<LocalResponse> decodeLocalResponse(const Operands& op);

// gamma * (x - mean) / sqrt(variance + epsilon) + beta, over each channel of each image.
struct InstanceNormalization {
  Image image;
  float gamma, beta, epsilon;
};

InstanceNormalization decodeInstanceNormalization(const Operands& op);

}  // namespace nnsl
