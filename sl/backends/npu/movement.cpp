#include "backends/npu/movement.h"

#include <numeric>

namespace nnsl::npu {
namespace {

std::vector<uint8_t> transposedBytes(const Tensor& tensor, const Shape& permutation) {
  const size_t size = elementSize(tensor.type), last = permutation.rank() - 1;
  const Shape shape = permuted(tensor.shape, permutation);
  Shape strides;
  for (const uint32_t axis : permutation) strides.append(tensor.shape.count(axis + 1, last + 1));
  std::vector<uint8_t> bytes(tensor.byteSize());
  uint8_t* target = bytes.data();
  for (size_t row = 0; row < shape.count(0, last); ++row) {
    size_t source = 0;
    for (size_t axis = last, rest = row; axis-- > 0; rest /= shape[axis])
      source += rest % shape[axis] * strides[axis];
    for (size_t i = 0; i < shape[last]; ++i, source += strides[last])
      target = std::copy_n(tensor.read<uint8_t>() + source * size, size, target);
  }
  return bytes;
}

Shape permutationOf(const Node& transpose) {
  Shape permutation;
  for (const int32_t axis : transpose.integers) permutation.append(axis);
  return permutation;
}

Value transposeNode(Value value, const Shape& permutation) {
  const Tensor output = withShape(value.tensor(), permuted(value.shape(), permutation));
  return compute(Kind::Transpose, {value}, output, {permutation.begin(), permutation.end()});
}

Value transposedWithoutUnitAxes(Value value, const Shape& permutation) {
  const Shape whole = value.shape();
  Shape shape, places, order;
  for (const uint32_t size : whole) {
    places.append(shape.rank());
    if (size > 1) shape.append(size);
  }
  for (const uint32_t axis : permutation)
    if (whole[axis] > 1) order.append(places[axis]);
  if (shape.rank() > 1) value = transposeNode(reshaped(value, shape), order);
  return reshaped(value, permuted(whole, permutation));
}

const Node* transposeBefore(Value value) {
  const Node* node = value.graph->producer(value.id);
  return node && node->kind == Kind::Transpose ? node : nullptr;
}

// Calls `work` on a value of a usual rank, with the axis that stands for `axis` there.
Value onAxis(Value value, uint32_t axis, const std::function<Value(Value, uint32_t)>& work) {
  if (value.rank() <= kUsualRank) return work(value, axis);
  const Value result = work(reshaped(value, around(value.shape(), axis)), 1);
  return reshaped(result, resized(value.shape(), axis, result.shape()[1]));
}

Value strided(Value whole, uint32_t wholeAxis, uint32_t start, uint32_t size, uint32_t step) {
  if (size == whole.shape()[wholeAxis]) return whole;
  return onAxis(whole, wholeAxis, [&](Value value, uint32_t axis) {
    Integers ranges;
    for (const uint32_t extent : value.shape())
      ranges.insert(ranges.end(), {0, int32_t(extent), 1});
    const Tensor output = withShape(value.tensor(), resized(value.shape(), axis, size));
    // Slices in a row become one.
    if (const Node* before = value.graph->producer(value.id); before && before->kind == Kind::Slice)
      ranges = before->integers, value.id = before->inputs[0];
    int32_t* const range = &ranges[3 * axis];
    range[0] += start * range[2];
    range[2] *= step;
    range[1] = range[0] + (size - 1) * range[2] + 1;
    return compute(Kind::Slice, {value}, output, ranges);
  });
}

}  // namespace

Shape permuted(const Shape& shape, const Shape& permutation) {
  Shape result;
  for (const uint32_t axis : permutation) result.append(shape[axis]);
  return result;
}

Shape inverse(const Shape& permutation) {
  Shape result = permutation;
  for (uint32_t axis = 0; axis < permutation.rank(); ++axis) result[permutation[axis]] = axis;
  return result;
}

Shape around(const Shape& shape, uint32_t axis) {
  return {uint32_t(shape.count(0, axis)), shape[axis],
          uint32_t(shape.count(axis + 1, shape.rank()))};
}

Shape resized(Shape shape, uint32_t axis, uint32_t size) {
  shape[axis] = size;
  return shape;
}

Value reshaped(Value value, const Shape& shape) {
  Graph& graph = *value.graph;
  if (value.shape() == shape) return value;
  if (value.isConstant()) {
    graph.constantData(value.id);
    return graph.constant(withShape(value.tensor(), shape));
  }
  if (const Node* before = graph.producer(value.id);
      before && before->kind == Kind::Reshape && !graph.tensor(before->inputs[0]).data)
    return reshaped({&graph, before->inputs[0]}, shape);
  return compute(Kind::Reshape, {value}, withShape(value.tensor(), shape));
}

Value transposed(Value value, const Shape& permutation) {
  Graph& graph = *value.graph;
  if (std::is_sorted(permutation.begin(), permutation.end())) return value;
  if (const Node* before = transposeBefore(value))
    return transposed({&graph, before->inputs[0]}, permuted(permutationOf(*before), permutation));
  Tensor output = withShape(value.tensor(), permuted(value.shape(), permutation));
  if (!value.isConstant()) {
    return graph.firstOf([&] { return transposeNode(value, permutation); },
                         [&] { return transposedWithoutUnitAxes(value, permutation); });
  }
  ChannelQuant channels = output.channels ? *output.channels : ChannelQuant();
  channels.axis = inverse(permutation)[channels.axis];
  if (output.channels) output.channels = &channels;
  return graph.laterConstant(output, [value, permutation] {
    value.graph->constantData(value.id);
    return transposedBytes(value.tensor(), permutation);
  });
}

std::optional<Shape> sharedPermutation(const Values& inputs) {
  std::optional<Shape> shared;
  for (const Value input : inputs) {
    if (input.isConstant()) continue;
    const Node* before = transposeBefore(input);
    if (!before || (shared && *shared != permutationOf(*before))) return std::nullopt;
    shared = permutationOf(*before);
  }
  return shared;
}

Value joined(const Values& parts, uint32_t axis) {
  if (parts.size() == 1) return parts[0];
  const auto permutation = sharedPermutation(parts);
  const bool isDeep = parts[0].rank() > kUsualRank;
  Shape shape = resized(parts[0].shape(), axis, 0);
  Values inner;
  for (const Value part : parts) {
    shape[axis] += part.shape()[axis];
    if (permutation)
      inner.push_back(transposed(part, inverse(*permutation)));
    else if (isDeep)
      inner.push_back(reshaped(part, around(part.shape(), axis)));
  }
  if (permutation) return transposed(joined(inner, (*permutation)[axis]), *permutation);
  if (isDeep) return reshaped(joined(inner, 1), shape);
  return compute(Kind::Concatenate, parts, withShape(parts[0].tensor(), shape), {int32_t(axis)});
}

Value sliced(Value value, uint32_t axis, uint32_t start, uint32_t size) {
  return strided(value, axis, start, size, 1);
}

Value picked(Value value, uint32_t axis, const Integers& indexes) {
  Graph& graph = *value.graph;
  const auto byIndex = [&] {
    const Tensor list = plain(OperandType::TENSOR_INT32, {uint32_t(indexes.size())});
    return gathered(value, axis, constantOf(graph, list, {indexes.begin(), indexes.end()}));
  };
  const int32_t step = indexes.size() > 1 ? indexes[1] - indexes[0] : 1;
  const auto isUneven = [&](int32_t a, int32_t b) { return b - a != step; };
  if (step <= 0 || std::adjacent_find(indexes.begin(), indexes.end(), isUneven) != indexes.end())
    return byIndex();
  return graph.firstOf([&] { return strided(value, axis, indexes[0], indexes.size(), step); },
                       byIndex);
}

Value gathered(Value whole, uint32_t wholeAxis, Value indexes) {
  const Value list = reshaped(indexes, {uint32_t(indexes.tensor().count())});
  return onAxis(whole, wholeAxis, [&](Value value, uint32_t axis) {
    return compute(Kind::Gather, {value, list},
                   withShape(value.tensor(), resized(value.shape(), axis, list.shape()[0])),
                   {int32_t(axis)});
  });
}

Value padded(Value value, const Shape& before, const Shape& after, float real) {
  Graph& graph = *value.graph;
  if (const auto permutation = sharedPermutation({value})) {
    const Shape back = inverse(*permutation);
    return transposed(
        padded(transposed(value, back), permuted(before, back), permuted(after, back), real),
        *permutation);
  }
  Shape shape = value.shape();
  Integers amounts;
  for (uint32_t axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] += before[axis] + after[axis];
    amounts.insert(amounts.end(), {int32_t(before[axis]), int32_t(after[axis])});
  }
  if (shape == value.shape()) return value;
  const auto byJoining = [&] {
    Value grown = value;
    for (uint32_t axis = 0; axis < shape.rank(); ++axis) {
      const auto border = [&](uint32_t size) {
        return constantOf(graph, withShape(value.tensor(), resized(grown.shape(), axis, size)),
                          {real});
      };
      Values parts{grown};
      if (before[axis] > 0) parts.insert(parts.begin(), border(before[axis]));
      if (after[axis] > 0) parts.push_back(border(after[axis]));
      grown = joined(parts, axis);
    }
    return grown;
  };
  if (shape.rank() > kUsualRank) return byJoining();
  const auto padTo = [&](const Shape& grown) {
    return natively(Kind::Pad, {value}, withShape(value.tensor(), grown), amounts, {real});
  };
  // The last axis gets one blank at its start, which is then picked for each place to fill.
  const auto byPicking = [&] {
    const uint32_t axis = shape.rank() - 1, size = value.shape()[axis];
    amounts[2 * axis] = 1, amounts[2 * axis + 1] = 0;
    Integers indexes(shape[axis]);
    std::iota(&indexes[before[axis]], &indexes[before[axis]] + size, 1);
    return picked(padTo(resized(shape, axis, size + 1)), axis, indexes);
  };
  return graph.firstOf([&] { return padTo(shape); },
                       [&] { return graph.firstOf(byPicking, byJoining); });
}

Value alongLastAxis(Value whole, uint32_t wholeAxis, const std::function<Value(Value)>& work) {
  return onAxis(whole, wholeAxis, [&](Value value, uint32_t axis) {
    Shape permutation;
    for (uint32_t other = 0; other < value.rank(); ++other) {
      if (other != axis) permutation.append(other);
    }
    permutation.append(axis);
    return transposed(work(transposed(value, permutation)), inverse(permutation));
  });
}

}  // namespace nnsl::npu
