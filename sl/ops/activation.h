// Activations, on their own or fused into another operation.
#pragma once

#include "ops/operands.h"

namespace nnsl {

Result<Activation> readActivation(const Operands& op, size_t index);

template <typename T>
struct Range {
  T low;
  T high;

  // NaN stays NaN.
  T clamp(T value) const { return value < low ? low : value > high ? high : value; }
};

Range<float> realRange(Activation activation);

// The stored values that an activation leaves to a uint8 or int8 output.
Range<int32_t> quantizedRange(Activation activation, const Tensor& output);

}  // namespace nnsl
