// Reshapes, transposes, slices, gathers, concatenations and paddings, each with the fallbacks that
// drivers need.
#include "backends/npu/movement.h"

#include <numeric>

namespace nnsl::npu {
namespace {

// Returns a constant's data, transposed.
std::vector<uint8_t> transposedBytes(const Tensor& tensor, const Shape& permutation) {
  const size_t size = elementSize(tensor.type), last = permutation.rank() - 1;
  const Shape shape = permuted(tensor.shape, permutation);
  Shape strides;
  for (const uint32_t axis : permutation) strides.append(tensor.shape.count(axis + 1, last + 1));
  std::vector<uint8_t> bytes(tensor.byteSize());
  uint8_t* target = bytes.data();
  for (size_t row = 0; row < shape.count(0, last); ++row) {
    size_t source = 0;
    size_t rest = row;
    for (size_t axis = last; axis-- > 0;) {
      source += rest % shape[axis] * strides[axis];
      rest /= shape[axis];
    }
    for (size_t i = 0; i < shape[last]; ++i, source += strides[last])
      target = std::copy_n(tensor.read<uint8_t>() + source * size, size, target);
  }
  return bytes;
}

Shape permutationOf(const Node& transpose) {
  Shape permutation;
  for (const int32_t axis : transpose.get<TransposeParameters>().permutation)
    permutation.append(axis);
  return permutation;
}

TensorRef transposeNode(TensorRef value, const Shape& permutation) {
  const Tensor output = withShape(value.tensor(), permuted(value.shape(), permutation));
  return addWithFloatFallback(
      Kind::Transpose, {value}, output,
      TransposeParameters{Integers(permutation.begin(), permutation.end())});
}

// Transposes only the axes that are larger than 1, between two reshapes.
TensorRef transposedWithoutUnitAxes(TensorRef value, const Shape& permutation) {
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

// Returns the node that writes `value` if it is a transpose, and otherwise null.
const Node* transposeBefore(TensorRef value) {
  const Node* node = value.graph->producer(value.id);
  return node && node->kind == Kind::Transpose ? node : nullptr;
}

// Calls `work` with a tensor and an axis of it. A tensor above kPortableRank is first reshaped to
// rank 3, with that axis in the middle.
TensorRef onAxis(TensorRef value, uint32_t axis,
                 const std::function<TensorRef(TensorRef, uint32_t)>& work) {
  if (value.rank() <= kPortableRank) return work(value, axis);
  const TensorRef result = work(reshaped(value, collapsedAround(value.shape(), axis)), 1);
  return reshaped(result, withDimension(value.shape(), axis, result.shape()[1]));
}

TensorRef strided(TensorRef whole, uint32_t wholeAxis, uint32_t start, uint32_t size,
                  uint32_t step) {
  if (size == whole.shape()[wholeAxis]) return whole;
  return onAxis(whole, wholeAxis, [&](TensorRef value, uint32_t axis) {
    SliceParameters slice;
    for (const uint32_t extent : value.shape()) slice.ranges.push_back({0, int32_t(extent), 1});
    const Tensor output = withShape(value.tensor(), withDimension(value.shape(), axis, size));
    // A slice of a slice becomes one slice of the original tensor.
    if (const Node* before = value.graph->producer(value.id);
        before && before->kind == Kind::Slice) {
      slice = before->get<SliceParameters>();
      value.id = before->inputs[0];
    }
    SliceRange& range = slice.ranges[axis];
    range.start += start * range.step;
    range.step *= step;
    range.end = range.start + (size - 1) * range.step + 1;
    return addWithFloatFallback(Kind::Slice, {value}, output, slice);
  });
}

// Returns the elements of a concatenation as one list, and leaves all copying to gathers. One
// gather for each part writes it into its place in a longer list, and a last one puts that in
// order.
TensorRef joinedEndToEnd(const TensorRefs& parts, uint32_t axis) {
  LoweredGraph& graph = *parts[0].graph;
  const size_t rows = parts[0].shape().count(0, axis);
  TensorRefs lists;
  uint32_t total = 0;
  for (const TensorRef part : parts) {
    Integers all(part.tensor().count());
    std::iota(all.begin(), all.end(), 0);
    lists.push_back(gathered(reshaped(part, {uint32_t(all.size())}), 0, graph.indexList(all)));
    total += all.size();
  }
  Integers order;
  for (size_t row = 0; row < rows; ++row) {
    size_t start = 0;
    for (const TensorRef list : lists) {
      const size_t rowSize = list.shape()[0] / rows;
      for (size_t i = 0; i < rowSize; ++i) order.push_back(start + row * rowSize + i);
      start += list.shape()[0];
    }
  }
  const TensorRef joined =
      graph.add(Kind::Concatenate, lists, withShape(parts[0].tensor(), {total}), AxisParameters{0});
  return gathered(joined, 0, graph.indexList(order));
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

Shape collapsedAround(const Shape& shape, uint32_t axis) {
  return {uint32_t(shape.count(0, axis)), shape[axis],
          uint32_t(shape.count(axis + 1, shape.rank()))};
}

Shape withDimension(Shape shape, uint32_t axis, uint32_t size) {
  shape[axis] = size;
  return shape;
}

TensorRef reshaped(TensorRef value, const Shape& shape) {
  LoweredGraph& graph = *value.graph;
  if (value.shape() == shape) return value;
  if (value.isConstant()) {
    graph.constantData(value.id);
    return graph.constant(withShape(value.tensor(), shape));
  }
  if (const Node* before = graph.producer(value.id);
      before && before->kind == Kind::Reshape && !graph.tensor(before->inputs[0]).data)
    return reshaped({&graph, before->inputs[0]}, shape);
  const auto reshape = [&](TensorRef from, const Shape& to) {
    return addWithFloatFallback(Kind::Reshape, {from}, withShape(value.tensor(), to));
  };
  // A driver may fail only if one reshape splits the innermost axis into the two innermost.
  const auto inTwoSteps = [&] {
    const Shape rows{uint32_t(shape.count(0, shape.rank() - 1)), 1, shape.last()};
    return reshape(graph.gatheredWhole(reshape(value, rows)), shape);
  };
  if (shape.rank() < 2) return reshape(value, shape);
  return graph.firstAccepted([&] { return reshape(value, shape); }, inTwoSteps);
}

TensorRef transposed(TensorRef value, const Shape& permutation) {
  LoweredGraph& graph = *value.graph;
  if (std::is_sorted(permutation.begin(), permutation.end())) return value;
  if (const Node* before = transposeBefore(value))
    return transposed({&graph, before->inputs[0]}, permuted(permutationOf(*before), permutation));
  Tensor output = withShape(value.tensor(), permuted(value.shape(), permutation));
  if (!value.isConstant()) {
    return graph.firstAccepted([&] { return transposeNode(value, permutation); },
                               [&] { return transposedWithoutUnitAxes(value, permutation); });
  }
  // The axis of per-channel scales moves with the data.
  ChannelQuant channels = output.channels ? *output.channels : ChannelQuant();
  channels.axis = inverse(permutation)[channels.axis];
  if (output.channels) output.channels = &channels;
  return graph.lazyConstant(output, [value, permutation] {
    value.graph->constantData(value.id);
    return transposedBytes(value.tensor(), permutation);
  });
}

std::optional<Shape> sharedPermutation(const TensorRefs& inputs) {
  std::optional<Shape> shared;
  for (const TensorRef input : inputs) {
    if (input.isConstant()) continue;
    const Node* before = transposeBefore(input);
    if (!before || (shared && *shared != permutationOf(*before))) return std::nullopt;
    shared = permutationOf(*before);
  }
  return shared;
}

TensorRef concatenated(const TensorRefs& parts, uint32_t axis) {
  if (parts.size() == 1) return parts[0];
  // As in withoutTransposes(), a transpose that all parts share is moved after the node.
  const auto permutation = sharedPermutation(parts);
  const bool isHighRank = parts[0].rank() > kPortableRank;
  Shape shape = withDimension(parts[0].shape(), axis, 0);
  TensorRefs inner;
  for (const TensorRef part : parts) {
    shape[axis] += part.shape()[axis];
    if (permutation)
      inner.push_back(transposed(part, inverse(*permutation)));
    else if (isHighRank)
      inner.push_back(reshaped(part, collapsedAround(part.shape(), axis)));
  }
  if (permutation) return transposed(concatenated(inner, (*permutation)[axis]), *permutation);
  if (isHighRank) return reshaped(concatenated(inner, 1), shape);
  const auto join = [&](const TensorRefs& ordered) {
    return addWithFloatFallback(Kind::Concatenate, ordered, withShape(parts[0].tensor(), shape),
                                AxisParameters{int32_t(axis)});
  };
  // A driver may fail only if a constant comes last. This puts the last part first, and then
  // gathers the elements into their order.
  const auto byRotating = [&] {
    TensorRefs rotated = parts;
    std::rotate(rotated.begin(), rotated.end() - 1, rotated.end());
    Integers indexes(shape[axis]);
    std::iota(indexes.begin(), indexes.end(), 0);
    std::rotate(indexes.begin(), indexes.begin() + parts.back().shape()[axis], indexes.end());
    return gatheredAt(join(rotated), axis, indexes);
  };
  // A driver may fail only along an outermost axis. Two axes of size 1 before it move no data.
  const auto belowUnitAxes = [&](uint32_t rowSize) {
    const auto asRows = [&](const Shape& each) {
      return Shape{1, 1, uint32_t(each.count() / rowSize), rowSize};
    };
    TensorRefs rows;
    for (const TensorRef part : parts) rows.push_back(reshaped(part, asRows(part.shape())));
    return reshaped(
        addWithFloatFallback(Kind::Concatenate, rows, withShape(parts[0].tensor(), asRows(shape)),
                             AxisParameters{2}),
        shape);
  };
  LoweredGraph& graph = *parts[0].graph;
  const auto endToEnd = [&] { return reshaped(joinedEndToEnd(parts, axis), shape); };
  const auto otherwise = [&] {
    if (shape.count(0, axis) > 1) return graph.firstAccepted(byRotating, endToEnd);
    // Either of the two remaining axes may be too long for the driver.
    const uint32_t whole = shape.count(axis + 1, shape.rank());
    return graph.firstAccepted({[&] { return belowUnitAxes(whole); },
                                [&] { return belowUnitAxes(std::min(whole, shape.last())); },
                                byRotating, endToEnd});
  };
  return graph.firstAccepted([&] { return join(parts); }, otherwise);
}

TensorRef sliced(TensorRef value, uint32_t axis, uint32_t start, uint32_t size) {
  Integers indexes(size);
  std::iota(indexes.begin(), indexes.end(), start);
  return gatheredAt(value, axis, indexes);
}

TensorRef gatheredAt(TensorRef value, uint32_t axis, const Integers& indexes) {
  LoweredGraph& graph = *value.graph;
  const auto byGathering = [&] { return gathered(value, axis, graph.indexList(indexes)); };
  const int32_t step = indexes.size() > 1 ? indexes[1] - indexes[0] : 1;
  const auto isUneven = [&](int32_t a, int32_t b) { return b - a != step; };
  if (step <= 0 || std::adjacent_find(indexes.begin(), indexes.end(), isUneven) != indexes.end())
    return byGathering();
  return graph.firstAccepted([&] { return strided(value, axis, indexes[0], indexes.size(), step); },
                             byGathering);
}

TensorRef gathered(TensorRef whole, uint32_t wholeAxis, TensorRef indexes) {
  const TensorRef list = reshaped(indexes, {uint32_t(indexes.tensor().count())});
  return onAxis(whole, wholeAxis, [&](TensorRef value, uint32_t axis) {
    const auto gather = [&](auto add, TensorRef data, uint32_t along) {
      return add(Kind::Gather, {data, list},
                 withShape(data.tensor(), withDimension(data.shape(), along, list.shape()[0])),
                 AxisParameters{int32_t(along)});
    };
    const auto inAnyType = [&] { return gather(addWithFloatFallback, value, axis); };
    const Shape rows = collapsedAround(value.shape(), axis);
    LoweredGraph& graph = *value.graph;
    const auto asGiven = [&] { return gather(addWithUint8Fallback, value, axis); };
    const Shape result = withDimension(value.shape(), axis, list.shape()[0]);
    // Drivers are most reliable along the outermost axis.
    const auto alongFirstAxis = [&] {
      const TensorRef table =
          reshaped(transposed(reshaped(value, rows), {1, 0, 2}), {rows[1], rows[0] * rows[2]});
      const TensorRef picked =
          reshaped(gathered(table, 0, list), {list.shape()[0], rows[0], rows[2]});
      return reshaped(transposed(picked, {1, 0, 2}), result);
    };
    const auto otherwise = [&] {
      return axis == 0 ? inAnyType() : graph.firstAccepted(alongFirstAxis, inAnyType);
    };
    if (rows[2] == 1) return graph.firstAccepted(asGiven, otherwise);
    // A driver may fail only on rows of some lengths. This gathers the first element of each row
    // apart from the rest, which is exact, as a detour through float16 is not.
    const auto bySplittingRows = [&] {
      const TensorRef table = reshaped(value, rows);
      // The HTP cannot slice one element out of four, so it gets three and drops two afterwards.
      const TensorRef leading = strided(table, 2, 0, rows[2] == 4 ? 3 : 1, 1);
      const TensorRef first = strided(gather(addWithUint8Fallback, leading, 1), 2, 0, 1, 1);
      const TensorRef rest = gather(addWithUint8Fallback, strided(table, 2, 1, rows[2] - 1, 1), 1);
      return reshaped(concatenated({first, rest}, 2), result);
    };
    return graph.firstAccepted({asGiven, bySplittingRows, otherwise});
  });
}

TensorRef padded(TensorRef value, const Shape& before, const Shape& after, float real) {
  LoweredGraph& graph = *value.graph;
  if (const auto permutation = sharedPermutation({value})) {
    const Shape back = inverse(*permutation);
    return transposed(
        padded(transposed(value, back), permuted(before, back), permuted(after, back), real),
        *permutation);
  }
  Shape shape = value.shape();
  PadParameters pad{{}, real};
  for (uint32_t axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] += before[axis] + after[axis];
    pad.amounts.push_back({int32_t(before[axis]), int32_t(after[axis])});
  }
  if (shape == value.shape()) return value;
  const auto byConcatenating = [&] {
    TensorRef grown = value;
    for (uint32_t axis = 0; axis < shape.rank(); ++axis) {
      const auto border = [&](uint32_t size) {
        return constantOf(
            graph, withShape(value.tensor(), withDimension(grown.shape(), axis, size)), {real});
      };
      TensorRefs parts{grown};
      if (before[axis] > 0) parts.insert(parts.begin(), border(before[axis]));
      if (after[axis] > 0) parts.push_back(border(after[axis]));
      grown = concatenated(parts, axis);
    }
    return grown;
  };
  if (shape.rank() > kPortableRank) return byConcatenating();
  const auto padTo = [&](const Shape& grown) {
    return addWithUint8Fallback(Kind::Pad, {value}, withShape(value.tensor(), grown), pad);
  };
  // A driver may fail only if images are added to a batch. This pads each image first, and then
  // takes the images for the rows of a single one.
  const auto batchAsRows = [&] {
    const TensorRef images =
        padded(value, withDimension(before, 0, 0), withDimension(after, 0, 0), real);
    const Shape rows{1, value.shape()[0], shape[1], uint32_t(shape.count(2, 4))};
    return reshaped(padded(reshaped(images, rows), {0, before[0], 0, 0}, {0, after[0], 0, 0}, real),
                    shape);
  };
  // This pads the last axis with a single cell at its start, and then gathers that cell for every
  // position that is to be filled.
  const auto byGathering = [&] {
    const uint32_t axis = shape.rank() - 1, size = value.shape()[axis];
    pad.amounts[axis] = {1, 0};
    Integers indexes(shape[axis]);
    std::iota(&indexes[before[axis]], &indexes[before[axis]] + size, 1);
    return gatheredAt(padTo(withDimension(shape, axis, size + 1)), axis, indexes);
  };
  const auto direct = [&] { return padTo(shape); };
  if (shape.rank() == 4 && shape[0] > value.shape()[0])
    return graph.firstAccepted({direct, batchAsRows, byConcatenating});
  return graph.firstAccepted({direct, byGathering, byConcatenating});
}

TensorRef alongLastAxis(TensorRef whole, uint32_t wholeAxis,
                        const std::function<TensorRef(TensorRef)>& work) {
  return onAxis(whole, wholeAxis, [&](TensorRef value, uint32_t axis) {
    Shape permutation;
    for (uint32_t other = 0; other < value.rank(); ++other) {
      if (other != axis) permutation.append(other);
    }
    permutation.append(axis);
    return transposed(work(transposed(value, permutation)), inverse(permutation));
  });
}

}  // namespace nnsl::npu
