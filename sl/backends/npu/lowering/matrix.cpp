// Lowers FULLY_CONNECTED and BATCH_MATMUL.
#include "backends/npu/lowering/lowering.h"
#include "backends/npu/weights.h"
#include "ops/fully_connected.h"
#include "ops/matmul.h"

namespace nnsl::npu {
namespace {

TensorRef quantizedDense(TensorRef input, TensorRef weights, TensorRef bias, const Tensor& output) {
  return input.graph->firstAccepted(
      [&] { return addWithUint8Fallback(Kind::FullyConnected, {input, weights, bias}, output); },
      [&] {
        const InputAndWeights factors = isOffCentre(weights.tensor())
                                            ? withCentredWeights(input, 1, weights)
                                            : InputAndWeights{input, weights};
        return addWithFloatFallback(Kind::FullyConnected, {factors.input, factors.weights, bias},
                                    output);
      });
}

Result<void> fullyConnected(const LoweringContext& context) {
  NNSL_ASSIGN(const FullyConnected layer, decodeFullyConnected(context));
  const TensorRef input = reshaped(context.read(0), {layer.batches, layer.depth}),
                  weights = context.read(1);
  const TensorRef result = isQuant8(input.type())
                               ? quantizedDense(input, weights, readBias(context), context.out())
                               : dense(input, weights, context.read(2));
  context.write(activated(result, layer.activation));
  return {};
}

// Reshapes one operand to [batches, rows, columns]. Its matrices are repeated along each axis on
// which it is broadcast.
TensorRef asStack(TensorRef matrices, const Shape& batches) {
  Shape shape;
  while (shape.rank() + matrices.rank() < batches.rank() + 2) shape.append(1);
  for (const uint32_t dimension : matrices.shape()) shape.append(dimension);
  matrices = reshaped(matrices, shape);
  for (uint32_t axis = 0; axis < batches.rank(); ++axis) {
    if (shape[axis] != batches[axis])
      matrices = gatheredAt(matrices, axis, Integers(batches[axis]));
  }
  return reshaped(matrices, {uint32_t(batches.count()), shape[batches.rank()], shape.last()});
}

Result<void> batchMatmul(const LoweringContext& context) {
  NNSL_ASSIGN(const Matmul op, decodeMatmul(context));
  const Tensor output =
      withShape(context.out(), {uint32_t(op.batches.count()), op.rows, op.columns});
  const TensorRef left = asStack(context.read(0), op.batches),
                  right = asStack(context.read(1), op.batches);
  const auto asGiven = [&] {
    return addWithFloatFallback(Kind::Matmul, {left, right}, output,
                                MatmulParameters{op.transposeLeft, op.transposeRight});
  };
  // Drivers are most reliable with the layout of a fully connected layer, in which both factors
  // have the shared dimension last.
  const auto asFullyConnected = [&] {
    const Shape swapped{0, 2, 1};
    return addWithFloatFallback(Kind::Matmul,
                                {op.transposeLeft ? transposed(left, swapped) : left,
                                 op.transposeRight ? right : transposed(right, swapped)},
                                output,
                                MatmulParameters{/*transposeLeft=*/false, /*transposeRight=*/true});
  };
  context.write(context.graph.firstAccepted(asGiven, asFullyConnected));
  return {};
}

}  // namespace

Lowerings matrixLowerings() {
  return {{Op::FULLY_CONNECTED, {fullyConnected, Deferrable::Weights}},
          {Op::BATCH_MATMUL, {batchMatmul}}};
}

}  // namespace nnsl::npu
