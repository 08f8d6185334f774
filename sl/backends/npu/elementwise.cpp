// Element-wise nodes, reductions and matrix products, kept within the ranks that drivers accept.
#include "backends/npu/elementwise.h"

#include <cmath>

#include "backends/npu/driver.h"

namespace nnsl::npu {
namespace {

// Adds leading axes of size 1.
TensorRef withRank(TensorRef value, uint32_t rank) {
  Shape shape;
  while (shape.rank() + value.rank() < rank) shape.append(1);
  for (const uint32_t dimension : value.shape()) shape.append(dimension);
  return reshaped(value, shape);
}

// Lowers the rank of several shapes together, by merging neighbouring axes for which `classOf`
// returns the same number. Axes on which the first shape has a size of 1 are dropped.
void mergeAxes(std::vector<Shape>& shapes, const std::function<uint32_t(uint32_t)>& classOf) {
  std::vector<Shape> merged(shapes.size());
  std::optional<uint32_t> previousClass;
  for (uint32_t axis = 0; axis < shapes[0].rank(); ++axis) {
    if (shapes[0][axis] == 1) continue;
    const bool startsAxis = previousClass != classOf(axis);
    previousClass = classOf(axis);
    for (size_t each = 0; each < shapes.size(); ++each) {
      if (startsAxis) merged[each].append(1);
      merged[each][merged[each].rank() - 1] *= shapes[each][axis];
    }
  }
  shapes = previousClass ? merged : std::vector<Shape>(shapes.size(), Shape{1});
}

// Repeats the elements of each input that is not a constant, until it has this shape.
TensorRefs withoutBroadcasting(TensorRefs inputs, const Shape& shape) {
  for (TensorRef& input : inputs) {
    for (uint32_t axis = 0; axis < shape.rank() && !input.isConstant(); ++axis) {
      if (input.shape()[axis] < shape[axis]) input = gatheredAt(input, axis, Integers(shape[axis]));
    }
  }
  return inputs;
}

// Repeats a constant of one element for each of the output's channels.
TensorRefs withoutScalars(TensorRefs inputs, const Shape& shape) {
  for (TensorRef& input : inputs) {
    if (!input.isConstant() || input.tensor().count() > 1) continue;
    const Shape channels = withDimension(input.shape(), input.rank() - 1, shape.last());
    input = constantOf(*input.graph, withShape(input.tensor(), channels), realValues(input));
  }
  return inputs;
}

// Drivers merge a tensor's product with its own sigmoid into a swish, and VeriSilicon's then gives
// the sigmoid's other readers nothing. So such a product gets a sigmoid of its own. If the first
// one has no other reader, it disappears.
TensorRefs withOwnSigmoid(TensorRefs factors) {
  for (const size_t side : {0, 1}) {
    const TensorRef gate = factors[side], value = factors[1 - side];
    const Node* before = gate.graph->producer(gate.id);
    if (before && before->kind == Kind::Sigmoid && before->inputs[0] == value.id)
      factors[side] = gate.graph->add(Kind::Sigmoid, {value}, gate.tensor());
  }
  return factors;
}

// A power of 1, 2 or 3 is a product. Only a whole exponent needs the base's sign, without which the
// HTP is right for a base of -0 too. If the driver refuses a single exponent, that is repeated for
// each element.
TensorRef raised(TensorRef base, TensorRef exponent) {
  const auto direct = [&] { return elementwise(Kind::Pow, {base, exponent}); };
  if (!exponent.isConstant() || exponent.tensor().count() > 1) return direct();
  const double value = realValues(exponent)[0];
  if (value == 1) return base;
  if (value == 2 || value == 3) return value == 2 ? base * base : base * base * base;
  if (value != std::floor(value)) base = elementwise(Kind::Abs, {base});
  return base.graph->firstAccepted(direct, [&] {
    return elementwise(Kind::Pow, {base, constantOf(*base.graph, base.tensor(), {value})});
  });
}

}  // namespace

TensorRef withoutTransposes(
    const TensorRefs& given, const Tensor& output,
    const std::function<TensorRef(const TensorRefs&, const Tensor&)>& work) {
  TensorRefs inputs;
  std::vector<Shape> shapes{output.shape};
  for (const TensorRef input : given) {
    inputs.push_back(withRank(input, output.shape.rank()));
    shapes.push_back(inputs.back().shape());
  }
  if (output.shape.rank() > kPortableRank) {
    // Two axes can merge if the same inputs are broadcast along both. The class has a bit for each
    // input.
    mergeAxes(shapes, [&](uint32_t axis) {
      uint32_t broadcastInputs = 0;
      for (const TensorRef input : inputs)
        broadcastInputs = (broadcastInputs << 1) | (input.shape()[axis] == 1 ? 1 : 0);
      return broadcastInputs;
    });
    for (size_t each = 0; each < inputs.size(); ++each)
      inputs[each] = reshaped(inputs[each], shapes[each + 1]);
    return reshaped(work(inputs, withShape(output, shapes[0])), output.shape);
  }
  const auto permutation = sharedPermutation(inputs);
  if (!permutation) return work(inputs, output);
  const Shape back = inverse(*permutation);
  for (TensorRef& input : inputs) input = transposed(input, back);
  return transposed(work(inputs, withShape(output, permuted(output.shape, back))), *permutation);
}

TensorRef elementwise(Kind kind, const TensorRefs& inputs, const Tensor& like,
                      const NodeParameters& parameters) {
  Shape shape = inputs[0].shape();
  for (const TensorRef input : inputs) shape = *broadcast(shape, input.shape());
  const auto work = [&](const TensorRefs& ready, const Tensor& output) {
    const auto add = [&](const TensorRefs& operands) {
      return addWithFloatFallback(kind, operands, output, parameters);
    };
    const auto asGiven = [&] { return add(kind == Kind::Mul ? withOwnSigmoid(ready) : ready); };
    const auto repeated = [&] { return add(withoutBroadcasting(ready, output.shape)); };
    LoweredGraph& graph = *ready[0].graph;
    if (kind != Kind::Add || !isQuant8(output.type)) return graph.firstAccepted(asGiven, repeated);
    // A sum that a driver refuses for its scalar stays in 8 bits in this way.
    return graph.firstAccepted(
        {[&] { return addWithUint8Fallback(kind, ready, output); },
         [&] { return addWithUint8Fallback(kind, withoutScalars(ready, output.shape), output); },
         asGiven, repeated});
  };
  return withoutTransposes(inputs, withShape(like, shape), work);
}

TensorRef elementwise(Kind kind, const TensorRefs& inputs) {
  return elementwise(kind, inputs, inputs.back().tensor());
}

TensorRef compared(Kind kind, TensorRef left, TensorRef right) {
  return elementwise(kind, {left, right}, unquantized(OperandType::TENSOR_BOOL8, {}));
}

TensorRef extreme(Kind kind, TensorRef left, TensorRef right) {
  const auto inAnyType = [&] { return elementwise(kind, {left, right}); };
  if (!isQuant8(left.type())) return inAnyType();
  const auto direct = [&] {
    return withoutTransposes({left, right},
                             withShape(left.tensor(), *broadcast(left.shape(), right.shape())),
                             [&](const TensorRefs& ready, const Tensor& output) {
                               return addWithUint8Fallback(kind, ready, output);
                             });
  };
  // Comparing and selecting stays in 8 bits, so it is exact, and works on a chip without floats.
  const auto bySelecting = [&] {
    const TensorRef prefersLeft =
        compared(kind == Kind::Max ? Kind::Greater : Kind::Less, left, right);
    return elementwise(Kind::Select, {prefersLeft, left, right});
  };
  return left.graph->firstAccepted({direct, bySelecting, inAnyType});
}

TensorRef exponential(TensorRef value) {
  const auto direct = [&] { return elementwise(Kind::Exp, {value}); };
  if (!types::kFloat16.contains(value.graph->driver().traits().workingFloat)) return direct();
  // Beyond these bounds, the result in float16 is 0 or overflows in any case.
  constexpr float kLowest = -30, kHighest = 20;
  const auto bounded = [&] { return elementwise(Kind::Exp, {clipped(value, kLowest, kHighest)}); };
  return value.graph->firstAccepted(direct, bounded);
}

TensorRef power(TensorRef base, TensorRef exponent) {
  LoweredGraph& graph = *base.graph;
  const auto asGiven = [&] { return raised(base, exponent); };
  // Any number to the power of 0 is 1, so a base of 0 can be replaced there.
  const auto withoutZeroBase = [&] {
    const Tensor flags = unquantized(OperandType::TENSOR_BOOL8, exponent.shape());
    std::vector<double> areZero;
    if (exponent.isConstant()) {
      for (const double each : realValues(exponent)) areZero.push_back(each == 0);
    }
    const TensorRef isZero = exponent.isConstant()
                                 ? constantOf(graph, flags, areZero)
                                 : compared(Kind::Equal, exponent, scalar(exponent, 0));
    return raised(elementwise(Kind::Select, {isZero, scalar(base, 1), base}), exponent);
  };
  return graph.firstAccepted(asGiven, withoutZeroBase);
}

TensorRef clipped(TensorRef value, float low, float high) {
  return elementwise(Kind::Clip, {value}, value.tensor(), ClipParameters{low, high});
}

TensorRef activated(TensorRef value, Activation activation) {
  if (activation == Activation::None) return value;
  const Range<float> bounds = realRange(activation);
  if (!isQuant8(value.type())) return clipped(value, bounds.low, bounds.high);
  // If the activation leaves all 256 values, the type's own saturation already does its work.
  const Tensor& tensor = value.tensor();
  const Range<int32_t> steps = quantizedRange(activation, tensor);
  if (steps.high - steps.low == UINT8_MAX) return value;
  const auto asGiven = [&] {
    return withoutTransposes({value}, tensor, [&](const TensorRefs& ready, const Tensor& output) {
      return addWithUint8Fallback(Kind::Clip, ready, output,
                                  ClipParameters{bounds.low, bounds.high});
    });
  };
  // A RELU6 whose upper bound is beyond the type's range is a RELU. Any other bound beyond the
  // range is moved to a quarter of a step inside it, where it still rounds to its end.
  const auto withinRange = [&] {
    const Range<int32_t> all = quantizedRange(Activation::None, tensor);
    if (activation == Activation::Relu6 && steps.high == all.high)
      return activated(value, Activation::Relu);
    const auto inside = [&](float bound) {
      return std::clamp(bound, (all.low - tensor.zeroPoint + 0.25f) * tensor.scale,
                        (all.high - tensor.zeroPoint - 0.25f) * tensor.scale);
    };
    return clipped(value, inside(bounds.low), inside(bounds.high));
  };
  return value.graph->firstAccepted(asGiven, withinRange);
}

TensorRef reduced(Kind kind, TensorRef value, AxisSet axes, const Tensor& like) {
  Shape kept = value.shape();
  for (uint32_t axis = 0; axis < kept.rank(); ++axis) kept[axis] = axes[axis] ? 1 : kept[axis];
  if (kept == value.shape()) return converted(value, like);
  std::vector<Shape> shapes{value.shape(), kept};
  if (kept.rank() > kPortableRank)
    mergeAxes(shapes, [&](uint32_t axis) { return bool(axes[axis]); });
  ReductionParameters parameters;
  for (uint32_t axis = 0; axis < shapes[0].rank(); ++axis) {
    if (shapes[0][axis] != shapes[1][axis]) parameters.axes.push_back(axis);
  }
  const auto direct = [&] {
    return reshaped(addWithFloatFallback(kind, {reshaped(value, shapes[0])},
                                         withShape(like, shapes[1]), parameters),
                    kept);
  };
  if (kind != Kind::ReduceMin || !types::kFloat.contains(value.type())) return direct();
  return value.graph->firstAccepted(direct, [&] {
    return elementwise(Kind::Neg,
                       {reduced(Kind::ReduceMax, elementwise(Kind::Neg, {value}), axes, like)});
  });
}

TensorRef reduced(Kind kind, TensorRef value, uint32_t axis) {
  return reduced(kind, value, AxisSet().set(axis), value.tensor());
}

TensorRef dense(TensorRef input, TensorRef weights, std::optional<TensorRef> bias) {
  LoweredGraph& graph = *input.graph;
  const Tensor output = withShape(input.tensor(), {input.shape()[0], weights.shape()[0]});
  const auto byMatmul = [&] {
    const TensorRef product =
        addWithFloatFallback(Kind::Matmul, {input, weights}, output,
                             MatmulParameters{/*transposeLeft=*/false, /*transposeRight=*/true});
    return bias ? product + *bias : product;
  };
  // A FullyConnected node needs constant weights and a constant bias.
  if (!weights.isConstant() || (bias && !bias->isConstant())) return byMatmul();
  const TensorRef offsets =
      bias ? *bias : constantOf(graph, withShape(output, {output.shape[1]}), {0});
  return graph.firstAccepted(
      [&] { return addWithFloatFallback(Kind::FullyConnected, {input, weights, offsets}, output); },
      byMatmul);
}

TensorRef scalar(TensorRef like, double number) {
  return constantOf(*like.graph, withShape(like.tensor(), {1}), {number});
}

}  // namespace nnsl::npu
