#include "backends/npu/elementwise.h"

namespace nnsl::npu {
namespace {

Value withRank(Value value, uint32_t rank) {
  Shape shape;
  while (shape.rank() + value.rank() < rank) shape.append(1);
  for (const uint32_t dimension : value.shape()) shape.append(dimension);
  return reshaped(value, shape);
}

// Joins neighbouring axes for which `kindOf` gives the same, in each of some shapes. Axes on which
// the first shape has a size of 1 go.
template <typename Kind>
void collapse(std::vector<Shape>& shapes, Kind kindOf) {
  std::vector<Shape> joined(shapes.size());
  std::optional<decltype(kindOf(0u))> last;
  for (uint32_t axis = 0; axis < shapes[0].rank(); ++axis) {
    if (shapes[0][axis] == 1) continue;
    const bool isNew = std::exchange(last, kindOf(axis)) != kindOf(axis);
    for (size_t each = 0; each < shapes.size(); ++each) {
      if (isNew) joined[each].append(1);
      joined[each][joined[each].rank() - 1] *= shapes[each][axis];
    }
  }
  shapes = last ? joined : std::vector<Shape>(shapes.size(), Shape{1});
}

}  // namespace

Value withoutTransposes(const Values& given, const Tensor& output,
                        const std::function<Value(const Values&, const Tensor&)>& work) {
  Values inputs;
  std::vector<Shape> shapes{output.shape};
  for (const Value input : given)
    shapes.push_back(inputs.emplace_back(withRank(input, output.shape.rank())).shape());
  if (output.shape.rank() > kUsualRank) {
    collapse(shapes, [&](uint32_t axis) {
      uint32_t stretched = 0;
      for (const Value input : inputs) stretched = 2 * stretched + (input.shape()[axis] == 1);
      return stretched;
    });
    for (size_t each = 0; each < inputs.size(); ++each)
      inputs[each] = reshaped(inputs[each], shapes[each + 1]);
    return reshaped(work(inputs, withShape(output, shapes[0])), output.shape);
  }
  const auto permutation = sharedPermutation(inputs);
  if (!permutation) return work(inputs, output);
  const Shape back = inverse(*permutation);
  for (Value& input : inputs) input = transposed(input, back);
  return transposed(work(inputs, withShape(output, permuted(output.shape, back))), *permutation);
}

Value mapped(Kind kind, const Values& inputs, const Tensor& like, const std::vector<float>& reals) {
  Shape shape = inputs[0].shape();
  for (const Value input : inputs) shape = *broadcast(shape, input.shape());
  return withoutTransposes(inputs, withShape(like, shape),
                           [&](const Values& ready, const Tensor& output) {
                             return compute(kind, ready, output, {}, reals);
                           });
}

Value mapped(Kind kind, const Values& inputs) {
  return mapped(kind, inputs, inputs.back().tensor());
}

Value compared(Kind kind, Value left, Value right) {
  return mapped(kind, {left, right}, plain(OperandType::TENSOR_BOOL8, {}));
}

Value clipped(Value value, float low, float high) {
  return mapped(Kind::Clip, {value}, value.tensor(), {low, high});
}

Value activated(Value value, Activation activation) {
  if (activation == Activation::None) return value;
  if (isQuant8(value.type())) {
    // Saturation may already do all that the activation would.
    const Range<int32_t> steps = quantizedRange(activation, value.tensor());
    if (steps.high - steps.low == UINT8_MAX) return value;
  }
  return clipped(value, realRange(activation).low, realRange(activation).high);
}

Value reduced(Kind kind, Value value, AxisSet axes, const Tensor& like) {
  Shape kept = value.shape();
  for (uint32_t axis = 0; axis < kept.rank(); ++axis) kept[axis] = axes[axis] ? 1 : kept[axis];
  if (kept == value.shape()) return converted(value, like);
  std::vector<Shape> shapes{value.shape(), kept};
  if (kept.rank() > kUsualRank) collapse(shapes, [&](uint32_t axis) { return bool(axes[axis]); });
  Integers list;
  for (uint32_t axis = 0; axis < shapes[0].rank(); ++axis) {
    if (shapes[0][axis] != shapes[1][axis]) list.push_back(axis);
  }
  return reshaped(compute(kind, {reshaped(value, shapes[0])}, withShape(like, shapes[1]), list),
                  kept);
}

Value reduced(Kind kind, Value value, uint32_t axis) {
  return reduced(kind, value, AxisSet().set(axis), value.tensor());
}

Value dense(Value input, Value weights, std::optional<Value> bias) {
  Graph& graph = *input.graph;
  const Tensor output = withShape(input.tensor(), {input.shape()[0], weights.shape()[0]});
  const auto byMatmul = [&] {
    const Value product = compute(Kind::Matmul, {input, weights}, output, {0, 1});
    return bias ? product + *bias : product;
  };
  if (!weights.isConstant() || (bias && !bias->isConstant())) return byMatmul();
  const Value offsets = bias ? *bias : constantOf(graph, withShape(output, {output.shape[1]}), {0});
  return graph.firstOf(
      [&] { return compute(Kind::FullyConnected, {input, weights, offsets}, output); }, byMatmul);
}

Value scalar(Value like, double number) {
  return constantOf(*like.graph, withShape(like.tensor(), {1}), {number});
}

}  // namespace nnsl::npu
