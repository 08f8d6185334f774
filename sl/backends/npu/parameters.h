// The parameters of each kind of node. The table in kind.h says which struct a kind takes. Axes are
// never negative, and count from the outermost, as in NNAPI.
//
// The TIM-VX plug-in is compiled with this file, so it includes only the standard library.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "kind.h"

namespace nnsl::npu {

struct NoParameters {};

// The bounds are real values, and either may be infinite.
struct ClipParameters {
  float low, high;
};

// How a window moves over an image.
struct WindowPlacement {
  // In a transposed convolution, the padding at the bottom and at the right may be negative.
  int32_t padTop, padBottom, padLeft, padRight;
  int32_t strideY, strideX;

  bool isPadded() const { return padTop != 0 || padBottom != 0 || padLeft != 0 || padRight != 0; }
  bool isStrided() const { return strideY > 1 || strideX > 1; }
};

// The size of the window is that of the filter.
struct ConvolutionParameters {
  WindowPlacement window;
  int32_t dilationY, dilationX;
  // A depthwise convolution has one group for each input channel.
  int32_t groups;
};

// Padded cells take no part in a pool.
struct PoolParameters {
  WindowPlacement window;
  int32_t height, width;
};

// The new size is that of the output tensor.
struct ResizeParameters {
  bool alignCorners, halfPixelCenters;
};

struct MatmulParameters {
  bool transposeLeft, transposeRight;
};

struct SoftmaxParameters {
  float beta;
};

// The axes are in ascending order.
struct ReductionParameters {
  std::vector<int32_t> axes;
};

struct AxisParameters {
  int32_t axis;
};

// For each axis of the output, the axis of the input that it comes from.
struct TransposeParameters {
  std::vector<int32_t> permutation;
};

// The elements from `start` up to but not including `end`, `step` apart. The step is positive.
struct SliceRange {
  int32_t start, end, step;
};

// There is one range for each axis.
struct SliceParameters {
  std::vector<SliceRange> ranges;
};

struct PadAmount {
  int32_t before, after;
};

// There is one amount for each axis. The new cells hold the real number `value`.
struct PadParameters {
  std::vector<PadAmount> amounts;
  float value;
};

using NodeParameters =
    std::variant<NoParameters, ClipParameters, ConvolutionParameters, PoolParameters,
                 ResizeParameters, MatmulParameters, SoftmaxParameters, ReductionParameters,
                 AxisParameters, TransposeParameters, SliceParameters, PadParameters>;

// Whether `parameters` holds the struct that a kind takes.
inline bool takesParameters(Kind kind, const NodeParameters& parameters) {
  switch (kind) {
#define NNSL_HOLDS(name, number, group, Parameters) \
  case Kind::name:                                  \
    return std::holds_alternative<Parameters>(parameters);
    NNSL_NPU_KINDS(NNSL_HOLDS)
#undef NNSL_HOLDS
  }
  return false;
}

// Returns the window of a convolution or a pool, and null for any other node.
inline const WindowPlacement* windowOf(const NodeParameters& parameters) {
  if (const auto* convolution = std::get_if<ConvolutionParameters>(&parameters))
    return &convolution->window;
  if (const auto* pool = std::get_if<PoolParameters>(&parameters)) return &pool->window;
  return nullptr;
}

}  // namespace nnsl::npu
