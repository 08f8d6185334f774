// Converters for the operators that compute shapes, or that rearrange elements by constant
// parameters.
#include <cmath>

#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

void writeList(Context& node, const Dims& dims, const Dims& numbers) {
  node.write(node.builder.constant(integers(), dims, {numbers.begin(), numbers.end()}));
}

void writeList(Context& node, const Dims& numbers) {
  writeList(node, {static_cast<int64_t>(numbers.size())}, numbers);
}

// Returns the shape that an input holds. If it is computed at run time, the graph must state it.
Dims shapeIn(const Context& node, size_t input) {
  return node.isConstant(input) ? node.list(input) : node.declaredDims();
}

void reshape(Context& node) {
  const Value x = node.input();
  const bool hasList = node.has(1) && node.dims(1).size() == 1;
  Dims dims = hasList ? shapeIn(node, 1) : node.listOption("new_shape");
  // Old converters wrote a scalar's shape as [0].
  if (!hasList && dims == Dims{0}) dims.clear();
  if (const auto open = std::find(dims.begin(), dims.end(), -1); open != dims.end()) {
    *open = 1;
    *open = x.count() / std::max<int64_t>(countOf(dims), 1);
  }
  node.write(reshaped(x, dims));
}

void squeeze(Context& node) {
  const Value x = node.input();
  const Dims axes = node.listOption("squeeze_dims");
  std::vector<bool> isNamed(x.rank(), axes.empty());
  for (const int64_t axis : axes) isNamed[x.axis(axis)] = true;
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!isNamed[axis] || x.dims[axis] != 1) dims.push_back(x.dims[axis]);
  }
  node.write(reshaped(x, dims));
}

Value withNewAxis(const Value& x, int64_t axis) {
  Dims dims = x.dims;
  dims.insert(dims.begin() + resolveAxis(axis, x.rank() + 1), 1);
  return reshaped(x, dims);
}

void range(Context& node) {
  const Value first = node.input(0);
  double bounds[3];
  for (size_t input = 0; input < 3; ++input) {
    node.integer(input);
    bounds[input] = numbersOf(node.input(input))[0];
  }
  const auto [start, limit, step] = bounds;
  const double steps = (limit - start) / step;
  const double count = std::ceil(first.type.is(types::kFloat32) ? float(steps) : steps);
  NNSL_REQUIRE(count >= 0 && count <= kMaxConstantElements, "has no range that it could count");
  std::vector<double> numbers(count);
  for (size_t index = 0; index < numbers.size(); ++index) numbers[index] = start + index * step;
  node.write(node.builder.constant(first.type, {int64_t(count)}, numbers));
}

void zerosLike(Context& node) {
  node.write(node.builder.constant(node.outputType(), node.dims(), {0}));
}

void concatenate(Context& node) {
  const Value joint = concatenated(node.inputs(), node.option("axis"), node.outputType());
  node.write(activated(joint, node.option("fused_activation_function")));
}

// A concatenation serves, since every feature level has that.
void pack(Context& node) {
  Values parts = node.inputs();
  for (Value& part : parts) part = withNewAxis(part, node.option("axis"));
  node.write(concatenated(parts, node.option("axis"), node.outputType()));
}

void unpack(Context& node) {
  const Value x = node.input();
  const int axis = x.axis(node.option("axis"));
  const Dims dims = joined(subrange(x.dims, 0, axis), subrange(x.dims, axis + 1));
  for (int64_t part = 0; part < x.dims[axis]; ++part) {
    node.write(reshaped(sliced(x, axis, {part, 1}), dims), part);
  }
}

void writeParts(Context& node, const Value& x, int axis, const Dims& sizes) {
  int64_t start = 0;
  for (size_t part = 0; part < sizes.size(); start += sizes[part++]) {
    node.write(sliced(x, axis, {start, sizes[part]}), part);
  }
  NNSL_REQUIRE(start == x.dims[axis], "cannot split axis ", axis, " of ", x.dims, " into ", sizes);
}

void split(Context& node) {
  const Value x = node.input(1);
  const int axis = x.axis(node.integer(0));
  const int32_t count = node.outputCount();
  if (count < 2 || x.rank() > kMaxOperandRank || x.count() == 0 || x.type.is(types::kBool)) {
    return writeParts(node, x, axis, Dims(count, x.dims[axis] / std::max(count, 1)));
  }
  const Values parts =
      node.builder.add(Op::SPLIT, {x, axis, count}, std::vector<Type>(count, x.type));
  for (int32_t part = 0; part < count; ++part) node.write(parts[part], part);
}

void splitBySizes(Context& node) {
  const Value x = node.input();
  const int axis = x.axis(node.integer(2));
  Dims sizes = node.list(1);
  int64_t rest = x.dims[axis];
  for (const int64_t size : sizes) rest -= std::max<int64_t>(size, 0);
  std::replace(sizes.begin(), sizes.end(), int64_t{-1}, rest);
  writeParts(node, x, axis, sizes);
}

void slice(Context& node) {
  const Value x = node.input();
  if (!node.isConstant(2))
    return node.writeAsDeclared(Op::SLICE, {x, node.input(1), node.input(2)});
  Dims sizes = node.list(2);
  if (!node.isConstant(1)) {
    if (std::count(sizes.begin(), sizes.end(), -1)) sizes = node.declaredDims();
    Values starts;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool isWhole = sizes.at(axis) == x.dims[axis];
      starts.push_back(isWhole ? indexList(x, {0}) : sliced(node.input(1), 0, {axis, 1}));
    }
    return node.write(slicedAt(x, starts, sizes));
  }
  std::vector<Range> ranges;
  for (const int64_t start : node.list(1)) {
    const int64_t size = sizes.at(ranges.size());
    ranges.push_back({start, size == -1 ? x.dims.at(ranges.size()) - start : size});
  }
  node.write(sliced(x, ranges));
}

// One entry of a STRIDED_SLICE's lists and masks.
struct SliceEntry {
  int64_t begin, end, step;
  bool ignoresBegin, ignoresEnd, isShrunk, endIsOffset;

  // TFLite ignores the end of a shrunk axis, where NNAPI would want a range of one element.
  Range resolve(int64_t extent) const {
    NNSL_REQUIRE(step != 0, "has a stride of 0");
    // A slice that runs backwards ends at -1, just before the first element.
    const int64_t lowest = step > 0 ? 0 : -1, highest = extent + lowest;
    const auto position = [&](int64_t given) {
      return std::clamp(given < 0 ? given + extent : given, lowest, highest);
    };
    const int64_t first = ignoresBegin ? (step > 0 ? lowest : highest) : position(begin);
    if (isShrunk) return {first, 1};
    const int64_t stop =
        ignoresEnd ? (step > 0 ? highest : lowest) : position(end + (endIsOffset ? first : 0));
    return {first, std::max<int64_t>(0, (stop - first + step - (step > 0 ? 1 : -1)) / step), step};
  }
};

// A loop reads one step of a sequence like this: its bounds are computed, and its shape is fixed.
void stridedSliceAtRunTime(Context& node) {
  const Value x = node.input();
  NNSL_REQUIRE(
      !node.option("ellipsis_mask") && !node.option("new_axis_mask") && !node.option("offset"),
      "needs constant bounds for an ellipsis, a new axis or an offset");
  const auto mask = [&](const char* name) { return static_cast<int32_t>(node.option(name)); };
  const int32_t shrunk = mask("shrink_axis_mask"), whole = mask("begin_mask") & mask("end_mask");
  const Dims steps = node.list(3);
  if (!shrunk || steps != Dims(steps.size(), 1)) {
    return node.writeAsDeclared(Op::STRIDED_SLICE, {x, node.limit(1), node.limit(2), steps,
                                                    mask("begin_mask"), mask("end_mask"), shrunk});
  }
  Values starts;
  Dims sizes, dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool isListed = axis < static_cast<int>(steps.size()) && axis < 31;
    const bool isShrunk = isListed && (shrunk >> axis & 1);
    const bool isWhole = !isListed || (!isShrunk && (whole >> axis & 1));
    sizes.push_back(isShrunk ? 1 : isWhole ? x.dims[axis] : node.declaredDims().at(dims.size()));
    if (!isShrunk) dims.push_back(sizes.back());
    starts.push_back(indexList(x, {0}));
    if (sizes.back() == x.dims[axis] || (mask("begin_mask") >> axis & 1)) continue;
    const Value begin = sliced(node.limit(1), 0, {axis, 1});
    starts.back() = selected(compared(Op::LESS, begin, 0), begin + x.dims[axis], begin);
  }
  node.write(reshaped(slicedAt(x, starts, sizes), dims));
}

void stridedSlice(Context& node) {
  if (!node.isConstant(1) || !node.isConstant(2)) return stridedSliceAtRunTime(node);
  const Value x = node.input();
  const Dims begins = node.list(1), ends = node.list(2), steps = node.list(3);
  const auto isSet = [&](const char* mask, size_t entry) {
    return entry < 32 && (node.option(mask) >> entry & 1);
  };
  size_t unlisted = x.rank();
  for (size_t entry = 0; entry < begins.size(); ++entry) {
    unlisted -= !isSet("ellipsis_mask", entry) && !isSet("new_axis_mask", entry);
  }
  std::vector<Range> ranges;
  Dims dims;
  const auto takeUnlistedAxes = [&] {
    for (; unlisted > 0; --unlisted) {
      dims.push_back(x.dims.at(ranges.size()));
      ranges.push_back({0, dims.back()});
    }
  };
  for (size_t entry = 0; entry < begins.size(); ++entry) {
    if (isSet("ellipsis_mask", entry)) {
      takeUnlistedAxes();
    } else if (isSet("new_axis_mask", entry)) {
      dims.push_back(1);
    } else {
      const SliceEntry given{begins[entry],
                             ends.at(entry),
                             steps.at(entry),
                             isSet("begin_mask", entry),
                             isSet("end_mask", entry),
                             isSet("shrink_axis_mask", entry),
                             node.option("offset") != 0};
      ranges.push_back(given.resolve(x.dims.at(ranges.size())));
      if (!given.isShrunk) dims.push_back(ranges.back().size);
    }
  }
  takeUnlistedAxes();
  node.write(reshaped(sliced(x, ranges), dims));
}

void transpose(Context& node) {
  const Value x = node.input();
  if (!node.isConstant(1)) return node.writeAsDeclared(Op::TRANSPOSE, {x, node.input(1)});
  Dims permutation = node.list(1);
  for (int64_t& axis : permutation) axis = x.axis(axis);
  node.write(transposed(x, permutation));
}

void reverse(Context& node) {
  Value x = node.input();
  for (const int64_t axis : node.list(1)) x = reversed(x, axis);
  node.write(x);
}

void tile(Context& node) {
  if (!node.isConstant(1)) return node.writeAsDeclared(Op::TILE, {node.input(), node.input(1)});
  node.write(tiled(node.input(), node.list(1)));
}

// Returns one column of an input that has a row of two amounts for each axis.
Dims column(const Context& node, size_t input, size_t which) {
  const Dims amounts = node.list(input);
  Dims list;
  for (size_t index = which; index < amounts.size(); index += 2) list.push_back(amounts[index]);
  return list;
}

void pad(Context& node) {
  if (!node.isConstant(1) && !node.has(2))
    return node.writeAsDeclared(Op::PAD, {node.input(), node.input(1)});
  std::optional<Value> fill;
  if (node.has(2)) fill = node.input(2);
  node.write(padded(node.input(), column(node, 1, 0), column(node, 1, 1), fill));
}

void mirrorPad(Context& node) {
  Value x = node.input();
  const int64_t isSymmetric = node.option("mode");
  if (!node.isConstant(1))
    return node.writeAsDeclared(Op::MIRROR_PAD, {x, node.input(1), isSymmetric});
  const Dims before = column(node, 1, 0), after = column(node, 1, 1);
  if (x.rank() <= kMaxOperandRank) {
    return node.write(applied(Op::MIRROR_PAD, {x, paddingList(x, before, after), isSymmetric}));
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Range head{before.at(axis) - isSymmetric, before[axis], -1};
    const Range tail{x.dims[axis] - 2 + isSymmetric, after.at(axis), -1};
    x = concatenated({sliced(x, axis, head), x, sliced(x, axis, tail)}, axis);
  }
  node.write(x);
}

void dilate(Context& node) {
  Value x = node.input();
  const Dims factors = node.list(1);
  for (int axis = 0; axis < x.rank(); ++axis) x = dilated(x, axis, factors.at(axis), node.input(2));
  node.write(x);
}

// NNAPI's operations on blocks take only images, so a sequence becomes an image of width 1.
Value asImage(const Value& x) {
  return x.rank() == 3 ? reshaped(x, {x.dims[0], x.dims[1], 1, x.dims[2]}) : x;
}

Value asRank(const Value& image, int rank) {
  return rank == 3 ? reshaped(image, {image.dims[0], image.dims[1], image.dims[3]}) : image;
}

Dims forImage(Dims list, int64_t ofWidth) {
  return list.size() == 1 ? Dims{list[0], ofWidth} : list;
}

void spaceToBatch(Context& node) {
  const Value x = node.input();
  const Value amounts =
      paddingList(x, forImage(column(node, 2, 0), 0), forImage(column(node, 2, 1), 0));
  node.write(asRank(
      applied(Op::SPACE_TO_BATCH_ND, {asImage(x), forImage(node.list(1), 1), amounts}), x.rank()));
}

// NNAPI's cannot crop, so a slice follows.
void batchToSpace(Context& node) {
  const Value x = node.input();
  const Value image = applied(Op::BATCH_TO_SPACE_ND, {asImage(x), forImage(node.list(1), 1)});
  const auto crops = [&](size_t which) {
    const Dims amounts = forImage(column(node, 2, which), 0);
    return Dims{0, -amounts.at(0), -amounts.at(1), 0};
  };
  node.write(asRank(padded(image, crops(0), crops(1)), x.rank()));
}

template <Op kType>
void moveBlocks(Context& node) {
  node.write(applied(kType, {node.input(0, 4), node.option("block_size")}));
}

}  // namespace

Converters shapeConverters() {
  return {
      {"BATCH_TO_SPACE_ND", batchToSpace},
      {"BROADCAST_ARGS",
       [](Context& node) { writeList(node, broadcastDims(node.list(0), node.list(1))); }},
      {"BROADCAST_TO",
       [](Context& node) { node.write(broadcastTo(node.input(), shapeIn(node, 1))); }},
      {"CONCATENATION", concatenate},
      {"DEPTH_TO_SPACE", moveBlocks<Op::DEPTH_TO_SPACE>},
      {"DILATE", dilate},
      {"EXPAND_DIMS",
       [](Context& node) { node.write(withNewAxis(node.input(), node.integer(1))); }},
      {"FILL",
       [](Context& node) {
         node.write(broadcastTo(reshaped(node.input(1), {}), shapeIn(node, 0)));
       }},
      {"MIRROR_PAD", mirrorPad},
      {"PACK", pack},
      {"PAD", pad},
      {"PADV2", pad},
      {"RANGE", range},
      {"RANK", [](Context& node) { writeList(node, {}, {int64_t(node.dims().size())}); }},
      {"RESHAPE", reshape},
      {"REVERSE_V2", reverse},
      {"SHAPE", [](Context& node) { writeList(node, node.dims()); }},
      {"SLICE", slice},
      {"SPACE_TO_BATCH_ND", spaceToBatch},
      {"SPACE_TO_DEPTH", moveBlocks<Op::SPACE_TO_DEPTH>},
      {"SPLIT", split},
      {"SPLIT_V", splitBySizes},
      {"SQUEEZE", squeeze},
      {"STRIDED_SLICE", stridedSlice},
      {"TILE", tile},
      {"TRANSPOSE", transpose},
      {"UNPACK", unpack},
      {"ZEROS_LIKE", zerosLike},
  };
}

}  // namespace nnsl::tflite
