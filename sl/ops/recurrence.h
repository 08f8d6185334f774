// What the LSTM and RNN families share.
#pragma once

#include "ops/definition.h"

namespace nnsl {

// The recurrent operations number their activations as TFLite does.
enum class CellActivation : int32_t {
  None = 0,
  Relu = 1,
  Relu1 = 2,
  Relu6 = 3,
  Tanh = 4,
  Sigmoid = 6
};

Result<CellActivation> readCellActivation(const Operands& op, size_t index);

// How a tensor holds one vector for each step of each batch. One of rank 2 has a single step.
struct Sequence {
  uint32_t steps, batches;
  bool timeMajor;

  static Sequence of(const Shape& shape, bool timeMajor) {
    if (shape.rank() == 2) return {1, shape[0], true};
    return {shape[timeMajor ? 0 : 1], shape[timeMajor ? 1 : 0], timeMajor};
  }
  Shape shape(uint32_t size) const {
    return timeMajor ? Shape{steps, batches, size} : Shape{batches, steps, size};
  }
  size_t row(size_t step, size_t batch) const {
    return timeMajor ? step * batches + batch : batch * steps + step;
  }
};

// What one direction of an operation reads. With weights for it, the auxiliary input feeds both
// directions beside the input; without, it is the backward direction's input.
struct Feed {
  const Tensor* input;
  const Tensor* auxiliary;
};

Result<Feed> linkDirection(const Tensor& input, const Tensor* auxiliary, bool hasAuxiliaryWeights,
                           bool isBackward);

// The first outputs of a bidirectional operation: one sequence for each direction, or one that
// holds both. Final states may follow. Returns how many sequences there are.
Result<size_t> setSequenceShapes(const Sequence& sequence, uint32_t forwardSize,
                                 uint32_t backwardSize, bool merge, size_t states,
                                 Span<Shape> outputs);

// As requireShape, and passes a tensor that is omitted.
Result<void> checkOptionalShape(const char* name, const Tensor* tensor, const Shape& expected);

}  // namespace nnsl
