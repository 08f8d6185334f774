// Operations on regions of an image. A box is [x1, y1, x2, y2].
#pragma once

#include "ops/window.h"

namespace nnsl {

// ROI_ALIGN or ROI_POOLING. The inputs 0 to 2 are the image, the boxes and each box's batch.
struct RegionPool {
  Image input;
  Image output;
  // How many units of a box make one pixel of the image.
  float strideY, strideX;
  // Samples for each output cell along an axis; 0 for about one a pixel.
  int32_t samplesY, samplesX;
};

constexpr int32_t kMaxRegionSamples = 1 << 10;

Result<RegionPool> decodeRegionPool(const Operands& op);

// The heatmaps: a square for each keypoint of each box.
Result<Image> decodeHeatmap(const Operands& op);

// Boxes beside 8-bit data are 16-bit, in eighths of a pixel.
TypeSet boxType(OperandType type);
Result<void> checkBoxQuantization(const Tensor& boxes);

}  // namespace nnsl
