// Operations that make and choose bounding boxes. Class 0 is the background.
#pragma once

#include "ops/window.h"

namespace nnsl {

// What overlap with a better box does to a score.
enum class SuppressionKernel { Hard, Linear, Gaussian };

// BOX_WITH_NMS_LIMIT. The inputs 0 to 2 are the scores [regions, classes], a box for each score,
// and each region's batch. The outputs are scores, boxes, classes and batches.
struct BoxSuppression {
  uint32_t regions, classes;
  float scoreThreshold;
  int32_t limit;  // for each batch; none if negative
  SuppressionKernel kernel;
  float overlapThreshold, sigma, decayedThreshold;
};

Result<BoxSuppression> decodeBoxSuppression(const Operands& op);

// GENERATE_PROPOSALS. The inputs 0 to 3 are the scores, with a channel for each anchor, their
// deltas, the anchors and each image's height and width. The outputs are scores, boxes and batches.
struct Proposals {
  Image scores;
  float strideY, strideX;
  int32_t limitBefore, limitAfter;  // around suppression; none unless above 0
  float overlapThreshold, minimumSize;
};

Result<Proposals> decodeProposals(const Operands& op);

// DETECTION_POSTPROCESSING. The inputs 0 to 2 are the scores [batches, anchors, classes], their
// deltas, and the anchors [y, x, height, width]. The outputs are scores, boxes [y1, x1, y2, x2],
// classes, and how many of each batch's slots are used.
struct Postprocessing {
  uint32_t batches, anchors, classes, deltaSize, slots;
  float scaleY, scaleX, scaleHeight, scaleWidth;
  bool suppressesByClass;
  int32_t limit, classesPerBox, limitPerClass;
  float scoreThreshold, overlapThreshold;
  bool labelsIncludeBackground;
};

Result<Postprocessing> decodePostprocessing(const Operands& op);

}  // namespace nnsl
