// Building blocks for lowerings that compute: element-wise operations, reductions and matrix
// products. The inputs of element-wise operations are broadcast against each other.
#pragma once

#include "backends/npu/movement.h"
#include "ops/activation.h"

namespace nnsl::npu {

// Calls `work`, which must be element-wise, on tensors of at most kPortableRank. If all inputs come
// from transposes by the same permutation, the work is done before the transpose instead. The
// transpose then often meets its inverse at the next convolution, and both disappear.
TensorRef withoutTransposes(const TensorRefs& inputs, const Tensor& output,
                            const std::function<TensorRef(const TensorRefs&, const Tensor&)>& work);

// Adds an element-wise node. Its result has the type of `like`.
TensorRef elementwise(Kind kind, const TensorRefs& inputs, const Tensor& like,
                      const NodeParameters& parameters = {});
// The same, with a result of the last input's type.
TensorRef elementwise(Kind kind, const TensorRefs& inputs);
TensorRef compared(Kind kind, TensorRef left, TensorRef right);
// Returns the maximum or the minimum, as `kind` says, of two tensors of one type.
TensorRef extreme(Kind kind, TensorRef left, TensorRef right);
TensorRef exponential(TensorRef value);
TensorRef power(TensorRef base, TensorRef exponent);
TensorRef clipped(TensorRef value, float low, float high);
// Applies a fused activation. It adds no node if the activation would change nothing.
TensorRef activated(TensorRef value, Activation activation);

// These keep the reduced axes, with a size of 1.
TensorRef reduced(Kind kind, TensorRef value, AxisSet axes, const Tensor& like);
TensorRef reduced(Kind kind, TensorRef value, uint32_t axis);

// Multiplies floats of shape [rows, depth] by the transpose of weights of shape [units, depth], and
// adds the bias.
TensorRef dense(TensorRef input, TensorRef weights, std::optional<TensorRef> bias = std::nullopt);

// Adds a constant of one element, with the type of `like`.
TensorRef scalar(TensorRef like, double number);

// These let a lowering write a formula as an expression. Each operator adds a node to the graph.
inline TensorRef operator+(TensorRef a, TensorRef b) { return elementwise(Kind::Add, {a, b}); }
inline TensorRef operator-(TensorRef a, TensorRef b) { return elementwise(Kind::Sub, {a, b}); }
inline TensorRef operator*(TensorRef a, TensorRef b) { return elementwise(Kind::Mul, {a, b}); }
inline TensorRef operator/(TensorRef a, TensorRef b) { return elementwise(Kind::Div, {a, b}); }
inline TensorRef operator+(TensorRef a, double b) { return b == 0 ? a : a + scalar(a, b); }
inline TensorRef operator*(TensorRef a, double b) { return b == 1 ? a : a * scalar(a, b); }
inline TensorRef atLeast(TensorRef a, double b) {
  return elementwise(Kind::Max, {a, scalar(a, b)});
}
inline TensorRef atMost(TensorRef a, double b) { return elementwise(Kind::Min, {a, scalar(a, b)}); }

}  // namespace nnsl::npu
