#include "backends/npu/lowering/lowering.h"
#include "ops/fully_connected.h"
#include "ops/matmul.h"

namespace nnsl::npu {
namespace {

Result<void> fullyConnected(const Step& step) {
  NNSL_ASSIGN(const FullyConnected layer, decodeFullyConnected(step));
  const Value input = reshaped(step.read(0), {layer.batches, layer.depth}), weights = step.read(1);
  const Value result =
      isQuant8(input.type())
          ? compute(Kind::FullyConnected, {input, weights, readBias(step)}, step.out())
          : dense(input, weights, step.read(2));
  step.write(activated(result, layer.activation));
  return {};
}

// As [batches, rows, columns], with each matrix repeated where the other side has more.
Value asStack(Value matrices, const Shape& batches) {
  Shape shape;
  while (shape.rank() + matrices.rank() < batches.rank() + 2) shape.append(1);
  for (const uint32_t dimension : matrices.shape()) shape.append(dimension);
  matrices = reshaped(matrices, shape);
  for (uint32_t axis = 0; axis < batches.rank(); ++axis) {
    if (shape[axis] != batches[axis]) matrices = picked(matrices, axis, Integers(batches[axis]));
  }
  return reshaped(matrices, {uint32_t(batches.count()), shape[batches.rank()], shape.last()});
}

Result<void> batchMatmul(const Step& step) {
  NNSL_ASSIGN(const Matmul op, decodeMatmul(step));
  const Tensor output = withShape(step.out(), {uint32_t(op.batches.count()), op.rows, op.columns});
  step.write(compute(Kind::Matmul,
                     {asStack(step.read(0), op.batches), asStack(step.read(1), op.batches)}, output,
                     {op.transposeLeft, op.transposeRight}));
  return {};
}

}  // namespace

Lowerings matrixLowerings() {
  return {{Op::FULLY_CONNECTED, {fullyConnected, Late::Weights}},
          {Op::BATCH_MATMUL, {batchMatmul}}};
}

}  // namespace nnsl::npu
