// Two methods recur here. Booleans travel as bytes, since NNAPI moves none. A rank above 4 is
// handled one axis at a time, with the axes before and after that one merged.
#include "tflite/movement.h"

#include "tflite/arithmetic.h"
#include "tflite/constants.h"

namespace nnsl::tflite {
namespace {

bool isBoolean(const Value& value) { return value.type.is(types::kBool); }
bool isInteger(const Value& value) { return value.type.is(types::kInt32); }
Value asBytes(const Value& value) { return fromBooleans(value, plainBytes()); }
Value emptyLike(const Value& value, const Dims& dims) {
  return value.builder->constant(value.type, dims, {});
}
Value collapsed(const Value& value, int axis) {
  return reshaped(value, aroundAxis(value.dims, axis));
}

// Undoes collapsed(), after the middle axis has changed.
Value restored(const Value& value, const Dims& dims, int axis) {
  return reshaped(value, withSize(dims, axis, value.dims[1]));
}

Value realZero(const Value& beside) { return scalar(beside, beside.type.zeroPoint); }

Value stridedSlice(const Value& value, const std::vector<Range>& ranges) {
  Dims begins, ends, steps, sizes;
  int32_t endMask = 0;
  for (const Range& range : ranges) {
    const int64_t end = range.start + (range.size - 1) * range.step + (range.step > 0 ? 1 : -1);
    // An end of -1 would count from the other end of the axis.
    if (end < 0) endMask |= 1 << begins.size();
    begins.push_back(range.start);
    ends.push_back(end);
    steps.push_back(range.size == 1 && end >= 0 && range.step > 0 ? 1 : range.step);
    sizes.push_back(range.size);
  }
  if (steps == Dims(steps.size(), 1)) return applied(Op::SLICE, {value, begins, sizes});
  if (!isInteger(value))
    return applied(Op::STRIDED_SLICE, {value, begins, ends, steps, 0, endMask, 0});
  Value result = value;
  for (int axis = 0; axis < value.rank(); ++axis) {
    Dims indexes = ascending(sizes[axis]);
    for (int64_t& index : indexes) index = begins[axis] + index * steps[axis];
    if (indexes != ascending(value.dims[axis])) result = gathered(result, axis, indexes);
  }
  return result;
}

// Drops the axes of size 1, and merges those that stay next to each other.
void simplify(Dims& dims, Dims& permutation) {
  for (size_t position = permutation.size(); position-- > 0;) {
    const int64_t axis = permutation[position];
    const bool follows = position > 0 && permutation[position - 1] + 1 == axis;
    if (!follows && dims[axis] != 1) continue;
    if (follows) dims[axis - 1] *= dims[axis];
    dims.erase(dims.begin() + axis);
    permutation.erase(permutation.begin() + position);
    for (int64_t& other : permutation) other -= other > axis;
    position = permutation.size();
  }
}

// TRANSPOSE takes no int32, and float32 would round them.
Value transposedByGathering(const Value& value, const Dims& permutation) {
  Dims indexes{0};
  for (const int64_t axis : permutation) {
    Dims finer = ascending(indexes.size() * value.dims[axis]);
    const int64_t size = value.dims[axis], stride = countOf(value.dims, axis + 1);
    for (int64_t& index : finer) index = indexes[index / size] + index % size * stride;
    indexes = std::move(finer);
  }
  return gathered(reshaped(value, {value.count()}), 0, indexes);
}

// Transposes the stored weights behind an Expansion, which then need not be computed.
Value transposedAsStored(const Value& value, const Dims& permutation) {
  Value stored = value.expansion->stored();
  stored.builder = value.builder;
  Type type = stored.type;
  if (type.channels) {
    const uint32_t axis = std::find(permutation.begin(), permutation.end(), type.channels->axis) -
                          permutation.begin();
    type.channels = std::make_shared<ChannelQuant>(ChannelQuant{axis, type.channels->scales});
  }
  // TRANSPOSE takes no scales for channels, so such weights travel as plain bytes.
  if (type.is(types::kPerChannel))
    stored = reinterpreted(stored, plainBytes(OperandType::TENSOR_QUANT8_ASYMM_SIGNED));
  return real(reinterpreted(transposed(stored, permutation), type));
}

// Brings the axes to the front one by one, each with a transposition of rank 4.
Value transposedInSteps(Value value, const Dims& permutation) {
  Dims order = ascending(value.rank()), dims = value.dims;
  for (int target = 0; target < static_cast<int>(order.size()); ++target) {
    const int source = std::find(order.begin(), order.end(), permutation[target]) - order.begin();
    const Dims four{countOf(dims, 0, target), countOf(dims, target, source), dims[source],
                    countOf(dims, source + 1)};
    value = transposed(reshaped(value, four), {0, 2, 1, 3});
    for (Dims* list : {&order, &dims}) {
      std::rotate(list->begin() + target, list->begin() + source, list->begin() + source + 1);
    }
  }
  return value;
}

// CONCATENATION takes no int32. Equal parts can be packed, and others are each spread over the
// whole result, which then selects among them.
Value concatenatedIntegers(const Values& parts, int axis, const Dims& dims) {
  Inputs rows{1};
  for (const Value& part : parts) {
    if (part.dims != parts[0].dims) break;
    rows.push_back(reshaped(part, {countOf(part.dims, 0, axis), countOf(part.dims, axis)}));
  }
  if (rows.size() > parts.size()) return reshaped(applied(Op::PACK, rows, parts[0].type), dims);
  Value result;
  int64_t offset = 0;
  for (const Value& part : parts) {
    Dims indexes = ascending(dims[axis]);
    for (int64_t& index : indexes)
      index = std::clamp<int64_t>(index - offset, 0, part.dims[axis] - 1);
    const Value spread = gathered(part, axis, indexes);
    const Value positions = positionsAlong(part, dims[axis], part.rank() - axis - 1);
    result = offset == 0 ? spread : selected(compared(Op::LESS, positions, offset), result, spread);
    offset += part.dims[axis];
  }
  return result;
}

Value paddedByConcatenating(Value value, const Dims& before, const Dims& after, const Value& fill) {
  for (int axis = 0; axis < value.rank(); ++axis) {
    const auto border = [&](int64_t size) {
      return broadcastTo(reshaped(fill, {}), withSize(value.dims, axis, size));
    };
    value = concatenated({border(before[axis]), value, border(after[axis])}, axis, value.type);
  }
  return value;
}

}  // namespace

Value sliced(const Value& value, const std::vector<Range>& ranges) {
  NNSL_REQUIRE(ranges.size() == value.dims.size(), "has ", ranges.size(),
               " ranges for a tensor of the shape ", value.dims);
  Dims dims;
  bool isWhole = true;
  for (const Range& range : ranges) {
    const int64_t extent = value.dims[dims.size()];
    const int64_t last = range.start + (range.size - 1) * range.step;
    NNSL_REQUIRE(range.size == 0 || (range.size > 0 && std::min(range.start, last) >= 0 &&
                                     std::max(range.start, last) < extent),
                 "takes ", range.size, " elements from position ", range.start, " of axis ",
                 dims.size(), " of ", value.dims);
    isWhole &= range.size == extent && (range.step == 1 || extent == 1);
    dims.push_back(range.size);
  }
  if (isWhole) return value;
  if (countOf(dims) == 0) return emptyLike(value, dims);
  if (isBoolean(value)) return toBooleans(sliced(asBytes(value), ranges));
  if (value.rank() <= kMaxOperandRank) return stridedSlice(value, ranges);
  Value result = value;
  for (int axis = 0; axis < value.rank(); ++axis) {
    result = restored(sliced(collapsed(result, axis), 1, ranges[axis]), result.dims, axis);
  }
  return result;
}

Value sliced(const Value& value, int axis, Range range) {
  std::vector<Range> ranges;
  for (const int64_t size : value.dims) ranges.push_back({0, size});
  ranges[value.axis(axis)] = range;
  return sliced(value, ranges);
}

Value reversed(const Value& value, int axis) {
  return sliced(value, axis, {value.size(axis) - 1, value.size(axis), -1});
}

Value transposed(const Value& value, const Dims& permutation) {
  const Dims axes = ascending(value.rank());
  NNSL_REQUIRE(
      std::is_permutation(axes.begin(), axes.end(), permutation.begin(), permutation.end()),
      "has the permutation ", permutation, " for a tensor of the shape ", value.dims);
  Dims dims, simpleDims = value.dims, simple = permutation;
  for (const int64_t axis : permutation) dims.push_back(value.dims[axis]);
  simplify(simpleDims, simple);
  if (simple.size() <= 1 || value.count() == 0) return reshaped(value, dims);
  if (value.expansion && value.expansion->stored().dims == value.dims)
    return transposedAsStored(value, permutation);
  if (isBoolean(value)) return toBooleans(transposed(asBytes(value), permutation));
  if (isInteger(value)) return reshaped(transposedByGathering(value, permutation), dims);
  if (value.rank() <= kMaxOperandRank) return applied(Op::TRANSPOSE, {value, permutation});
  const Value merged = reshaped(value, simpleDims);
  const bool fits = merged.rank() <= kMaxOperandRank;
  return reshaped(fits ? transposed(merged, simple) : transposedInSteps(merged, simple), dims);
}

Value concatenated(const Values& parts, int axis, std::optional<Type> type) {
  const Value& first = parts.at(0);
  axis = first.axis(axis);
  Dims dims = withSize(first.dims, axis, 0);
  Values filled;
  for (const Value& part : parts) {
    NNSL_REQUIRE(part.rank() == first.rank() && withSize(part.dims, axis, dims[axis]) == dims,
                 "cannot join the shapes ", first.dims, " and ", part.dims, " along axis ", axis);
    dims[axis] += part.dims[axis];
    if (part.count() > 0) filled.push_back(part);
  }
  if (filled.empty()) return emptyLike(first, dims);
  if (filled.size() == 1) return type ? converted(filled[0], *type) : filled[0];
  if (isInteger(first)) return concatenatedIntegers(filled, axis, dims);
  const bool collapses = first.rank() > kMaxOperandRank;
  Inputs inputs;
  for (const Value& part : filled) {
    const Value movable = isBoolean(part) ? asBytes(part) : part;
    inputs.push_back(collapses ? collapsed(movable, axis) : movable);
  }
  inputs.push_back(collapses ? 1 : axis);
  const Type result = isBoolean(first) ? plainBytes() : type.value_or(first.type);
  const Value joint = reshaped(applied(Op::CONCATENATION, inputs, result), dims);
  return isBoolean(first) ? toBooleans(joint) : joint;
}

Value tiled(const Value& value, const Dims& multiples) {
  NNSL_REQUIRE(multiples.size() == value.dims.size(), "has the multiples ", multiples,
               " for a tensor of the shape ", value.dims);
  countOf(multiples);
  Dims dims = value.dims;
  for (int axis = 0; axis < value.rank(); ++axis) dims[axis] *= multiples[axis];
  if (dims == value.dims) return value;
  if (countOf(dims) == 0) return emptyLike(value, dims);
  if (value.isConstant() && value.count() == 1) {
    return value.builder->constant(value.type, dims, numbersOf(value));
  }
  if (isBoolean(value)) return toBooleans(tiled(asBytes(value), multiples));
  if (value.rank() <= kMaxOperandRank) return applied(Op::TILE, {value, multiples});
  Value result = value;
  for (int axis = 0; axis < value.rank(); ++axis) {
    result = restored(tiled(collapsed(result, axis), {1, multiples[axis], 1}), result.dims, axis);
  }
  return result;
}

Value broadcastTo(const Value& value, const Dims& dims) {
  NNSL_REQUIRE(broadcastDims(value.dims, dims) == dims, "cannot broadcast the shape ", value.dims,
               " to ", dims);
  const Value aligned = reshaped(value, withRank(value.dims, dims.size()));
  Dims multiples = dims;
  for (int axis = 0; axis < aligned.rank(); ++axis) {
    if (aligned.dims[axis] != 1) multiples[axis] = 1;
  }
  return tiled(aligned, multiples);
}

Value padded(const Value& value, const Dims& before, const Dims& after, std::optional<Value> fill) {
  NNSL_REQUIRE(before.size() == value.dims.size() && after.size() == before.size(), "pads ",
               before.size(), " axes of a tensor of the shape ", value.dims);
  const Dims none(value.rank(), 0);
  if (before == none && after == none) return value;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (before[axis] >= 0 && after[axis] >= 0) continue;
    const int64_t first = std::max<int64_t>(-before[axis], 0),
                  last = std::max<int64_t>(-after[axis], 0);
    return padded(sliced(value, axis, {first, value.dims[axis] - first - last}),
                  withSize(before, axis, before[axis] + first),
                  withSize(after, axis, after[axis] + last), fill);
  }
  const Value filler = fill ? converted(reshaped(*fill, {}), value.type) : realZero(value);
  if (!filler.isConstant() || value.count() == 0 || !value.type.is(types::kReal)) {
    return paddedByConcatenating(value, before, after, filler);
  }
  if (value.rank() > kMaxOperandRank) {
    Value result = value;
    for (int axis = 0; axis < value.rank(); ++axis) {
      const Value wider =
          padded(collapsed(result, axis), {0, before[axis], 0}, {0, after[axis], 0}, filler);
      result = restored(wider, result.dims, axis);
    }
    return result;
  }
  const Value amounts = paddingList(value, before, after);
  const double number = numbersOf(filler)[0];
  if (number == value.type.zeroPoint) return applied(Op::PAD, {value, amounts});
  // PAD_V2 wants a scalar: int32 for quantized values, and otherwise one of their own type.
  if (value.type.is(types::kQuant8)) return applied(Op::PAD_V2, {value, amounts, int32_t(number)});
  const Type type{value.type.is(types::kFloat16) ? OperandType::FLOAT16 : OperandType::FLOAT32};
  return applied(Op::PAD_V2, {value, amounts, reinterpreted(filler, type)});
}

Value dilated(const Value& value, int axis, int64_t factor, std::optional<Value> fill) {
  NNSL_REQUIRE(factor > 0, "has the dilation ", factor);
  const Dims three = aroundAxis(value.dims, axis);
  if (factor == 1 || three[1] <= 1) return value;
  const Value cells = reshaped(value, {three[0], three[1], 1, three[2]});
  const Value spaced = padded(cells, {0, 0, 0, 0}, {0, 0, factor - 1, 0}, fill);
  return sliced(reshaped(spaced, withSize(value.dims, axis, three[1] * factor)), axis,
                {0, (three[1] - 1) * factor + 1});
}

Value gathered(const Value& value, int axis, const Value& indexes) {
  axis = value.axis(axis);
  const Dims dims =
      joined(joined(subrange(value.dims, 0, axis), indexes.dims), subrange(value.dims, axis + 1));
  if (countOf(dims) == 0) return emptyLike(value, dims);
  if (isBoolean(value)) return toBooleans(gathered(asBytes(value), axis, indexes));
  if (indexes.isConstant()) {
    for (const double index : numbersOf(indexes)) {
      NNSL_REQUIRE(index >= 0 && index < value.dims[axis], "has the index ", int64_t(index),
                   " for an axis of size ", value.dims[axis]);
    }
  }
  if (value.rank() - 1 + std::max(indexes.rank(), 1) <= kMaxOperandRank) {
    return reshaped(applied(Op::GATHER, {value, axis, indexes}), dims);
  }
  const Value list = reshaped(indexes, {indexes.count()});
  return reshaped(applied(Op::GATHER, {collapsed(value, axis), 1, list}), dims);
}

Value gathered(const Value& value, int axis, const Dims& indexes) {
  return gathered(value, axis, indexList(value, indexes));
}

Value indexList(const Value& beside, const Dims& numbers) {
  return beside.builder->constant(integers(), {static_cast<int64_t>(numbers.size())},
                                  {numbers.begin(), numbers.end()});
}

Value positionsAlong(const Value& beside, int64_t size, int trailing) {
  return reshaped(indexList(beside, ascending(size)), joined({size}, Dims(trailing, 1)));
}

Value paddingList(const Value& beside, const Dims& before, const Dims& after) {
  Dims amounts;
  for (size_t axis = 0; axis < before.size(); ++axis)
    amounts = joined(amounts, {before[axis], after[axis]});
  return reshaped(indexList(beside, amounts), {static_cast<int64_t>(before.size()), 2});
}

}  // namespace nnsl::tflite
