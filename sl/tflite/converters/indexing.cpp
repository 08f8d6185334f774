// Converters for the operators that read or write at positions which a tensor gives. NNAPI can only
// gather, so writing compares each position of the result with each index.
#include <cmath>

#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

using namespace types;

// The most elements that such a comparison may have. Above it, TFLite's own kernel is far cheaper.
constexpr int64_t kMaxCompared = 1 << 22;

// Gathers from 8-bit weights before it dequantizes them, so that a large table stays small.
Value gatheredReals(const Value& table, int axis, const Value& indexes, const Type& output) {
  if (!table.type.is(kPerChannel)) return gathered(table, axis, indexes);
  if (table.type.channels->axis != 0 || axis != 0 || !table.isConstant() || !output.is(kFloat)) {
    return gathered(real(table), axis, indexes);
  }
  const auto& scales = table.type.channels->scales;
  const Dims column = joined({table.dims[0]}, Dims(table.rank() - 1, 1));
  const Value steps = reinterpreted(table, plainBytes(OperandType::TENSOR_QUANT8_ASYMM_SIGNED));
  return real(gathered(steps, 0, indexes)) *
         gathered(table.builder->constant(floats(), column, {scales.begin(), scales.end()}), 0,
                  indexes);
}

// Gathers from each of the leading `batchRank` axes with indexes of its own.
Value gatheredByBatch(const Value& x, int axis, const Value& indexes, int batchRank) {
  NNSL_REQUIRE(
      batchRank <= axis && subrange(x.dims, 0, batchRank) == subrange(indexes.dims, 0, batchRank),
      "has batches that differ between ", x.dims, " and ", indexes.dims);
  const int64_t batches = countOf(x.dims, 0, batchRank), outer = countOf(x.dims, batchRank, axis);
  const int64_t size = x.dims[axis], inner = countOf(x.dims, axis + 1);
  const Value rows = transposed(reshaped(x, {batches, outer, size, inner}), {1, 0, 2, 3});
  Value flat = reshaped(indexes, {batches, countOf(indexes.dims, batchRank)});
  if (batches > 1) flat = flat + positionsAlong(x, batches, 1) * size;
  const Value picked = gathered(reshaped(rows, {outer, batches * size, inner}), 1, flat);
  return reshaped(transposed(picked, {1, 0, 2, 3}),
                  joined(joined(subrange(x.dims, 0, axis), subrange(indexes.dims, batchRank)),
                         subrange(x.dims, axis + 1)));
}

void gather(Context& node) {
  const Value x = node.input(), indexes = node.indexes(1);
  const int axis = x.axis(node.option("axis"));
  const int64_t given = node.option("batch_dims"),
                batchRank = given < 0 ? given + indexes.rank() : given;
  NNSL_REQUIRE(batchRank >= 0, "has ", given, " batch dimensions");
  node.write(batchRank ? gatheredByBatch(x, axis, indexes, batchRank)
                       : gatheredReals(x, axis, indexes, node.outputType()));
}

void lookUpEmbeddings(Context& node) {
  node.write(gatheredReals(node.input(1), 0, node.indexes(0), node.outputType()));
}

void lookUpKeys(Context& node) {
  const Value table = node.input(2);
  const Values results =
      node.builder.add(Op::HASHTABLE_LOOKUP, {node.input(0), node.input(1), table},
                       {table.type, typeOf(node.outputTensor(1))});
  node.write(results[0], 0);
  node.write(results[1], 1);
}

// Turns the coordinates along the last axis of `indexes` into positions in a flattened `dims`.
Value flatIndexes(const Value& indexes, const Dims& dims) {
  const Dims shape = subrange(indexes.dims, 0, indexes.rank() - 1);
  Value flat = indexes.builder->constant(integers(), shape, {0});
  for (int64_t axis = 0; axis < indexes.size(-1); ++axis) {
    const Value coordinate = reshaped(sliced(indexes, -1, {axis, 1}), shape);
    flat = axis == 0 ? coordinate : flat * dims.at(axis) + coordinate;
  }
  return flat;
}

// Returns, for constant slots that do not repeat, the row that goes to each slot. `absent` stands
// for a slot that gets none.
std::optional<Dims> rowOfEachSlot(const Value& slots, int64_t slotCount, int64_t absent) {
  if (!slots.isConstant() || slotCount > kMaxConstantElements) return {};
  Dims rows(slotCount, absent);
  int64_t row = 0;
  for (const double slot : numbersOf(slots)) {
    if (slot < 0 || slot >= slotCount || rows[slot] != absent) return {};
    rows[slot] = row++;
  }
  return rows;
}

// Reduces the rows of `rows` into the slots that `slots` names. A slot without a row gets `unit`.
Value scattered(Op reduction, const Value& rows, const Value& slots, int64_t slotCount,
                const Value& unit) {
  const int64_t count = slots.count(), width = rows.count() / std::max<int64_t>(count, 1);
  NNSL_REQUIRE(slotCount >= 0, "has ", slotCount, " segments");
  const Value matrix = reshaped(rows, {count, width});
  if (const auto sources = rowOfEachSlot(slots, slotCount, count)) {
    return gathered(padded(matrix, {0, 0}, {1, 0}, unit), 0, *sources);
  }
  NNSL_REQUIRE(slotCount * rows.count() <= kMaxCompared, "would compare ", slotCount * rows.count(),
               " elements, above the limit of ", kMaxCompared);
  const Value matches =
      compared(Op::EQUAL, positionsAlong(rows, slotCount, 2), reshaped(slots, {count, 1}));
  return reduced(reduction, selected(matches, matrix, unit), {1}, false);
}

void scatter(Context& node) {
  const Value indexes = node.indexes(0), updates = node.input(1);
  const Dims dims = node.list(2);
  const int64_t slotCount = countOf(dims, 0, indexes.size(-1));
  node.write(reshaped(scattered(Op::REDUCE_SUM, updates, flatIndexes(indexes, dims), slotCount,
                                scalar(updates, updates.type.zeroPoint)),
                      dims));
}

void sparseToDense(Context& node) {
  const Dims dims = node.list(1);
  const Value given = node.indexes(0);
  const Value slots =
      flatIndexes(given.rank() < 2 ? reshaped(given, {given.count(), 1}) : given, dims);
  const Value values = broadcastTo(node.input(2), slots.dims), one = indexList(slots, {1});
  const auto spread = [&](const Value& rows) {
    return scattered(Op::REDUCE_SUM, rows, slots, countOf(dims), scalar(rows, rows.type.zeroPoint));
  };
  const Value isGiven = toBooleans(spread(broadcastTo(cast(one, floats()), slots.dims)));
  node.write(reshaped(selected(isGiven, spread(values), reshaped(node.input(3), {})), dims));
}

template <Op kReduction>
void reduceSegments(Context& node) {
  const Value x = node.input(), segments = node.indexes(1);
  // SEGMENT_SUM's are sorted, and it has as many as the last one says.
  const int64_t count = node.has(2) ? node.integer(2) : node.list(1).at(segments.count() - 1) + 1;
  const bool isInteger = x.type.is(kInt32);
  const double lowest = isInteger ? INT32_MIN : -std::numeric_limits<float>::max();
  const double unit = kReduction == Op::REDUCE_MAX   ? lowest
                      : kReduction == Op::REDUCE_MIN ? (isInteger ? INT32_MAX : -lowest)
                                                     : kReduction == Op::REDUCE_PROD;
  node.write(reshaped(scattered(kReduction, x, segments, count, scalar(x, unit)),
                      joined({count}, subrange(x.dims, segments.rank()))));
}

void oneHot(Context& node) {
  const Value indexes = node.indexes(0);
  const int axis = resolveAxis(node.option("axis"), indexes.rank() + 1);
  const Dims before = subrange(indexes.dims, 0, axis), after = subrange(indexes.dims, axis);
  const Value isHot = compared(Op::EQUAL, reshaped(indexes, joined(joined(before, {1}), after)),
                               positionsAlong(indexes, node.integer(1), after.size()));
  node.write(selected(isHot, reshaped(node.input(2), {}), reshaped(node.input(3), {})));
}

Value withDiagonal(const Value& matrices, int64_t rows, int64_t columns, const Value& diagonal) {
  const Value isOnIt =
      compared(Op::EQUAL, positionsAlong(diagonal, rows, 1), positionsAlong(diagonal, columns));
  const Dims& dims = diagonal.dims;
  return selected(isOnIt,
                  reshaped(diagonal, rows <= columns ? joined(dims, {1})
                                                     : joined(subrange(dims, 0, dims.size() - 1),
                                                              {1, columns})),
                  matrices);
}

void makeDiagonal(Context& node) {
  const Value diagonal = node.input();
  node.write(withDiagonal(scalar(diagonal, 0), diagonal.size(-1), diagonal.size(-1), diagonal));
}

void setDiagonal(Context& node) {
  const Value x = node.input();
  node.write(withDiagonal(x, x.size(-2), x.size(-1), node.input(1)));
}

void reverseSequences(Context& node) {
  const Value x = node.input();
  const int time = x.axis(node.option("seq_dim")), batch = x.axis(node.option("batch_dim"));
  Dims order{batch, time}, inverse(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != batch && axis != time) order.push_back(axis);
  }
  const Value leading = transposed(x, order);
  for (int axis = 0; axis < x.rank(); ++axis) inverse[order[axis]] = axis;
  const Value steps = positionsAlong(x, x.dims[time]),
              lengths = reshaped(node.indexes(1), {x.dims[batch], 1});
  const Value sources = selected(compared(Op::LESS, steps, lengths), lengths - (steps + 1), steps);
  node.write(transposed(gatheredByBatch(leading, 1, sources, 1), inverse));
}

void updateSlice(Context& node) {
  const Value x = node.input(), update = node.input(1);
  Values starts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool isWhole = update.size(axis) == x.dims[axis];
    starts.push_back(isWhole ? indexList(x, {0}) : sliced(node.limit(2), 0, {axis, 1}));
  }
  node.write(updatedAt(x, starts, update));
}

}  // namespace

Value gatheredSlices(const Value& value, const Value& indexes) {
  const int64_t depth = indexes.size(-1);
  const Value rows =
      reshaped(value, joined({countOf(value.dims, 0, depth)}, subrange(value.dims, depth)));
  return gathered(rows, 0, flatIndexes(indexes, value.dims));
}

Value slicedAt(const Value& value, const Values& starts, const Dims& sizes) {
  Value result = value;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const int64_t size = sizes.at(axis), slack = value.dims[axis] - size;
    NNSL_REQUIRE(slack >= 0, "takes the shape ", sizes, " from ", value.dims);
    if (slack == 0) continue;
    const Value start = clamped(reshaped(starts.at(axis), {1}), 0, slack);
    result = start.isConstant()
                 ? sliced(result, axis, {int64_t(numbersOf(start)[0]), size})
                 : gathered(result, axis, size == 1 ? start : positionsAlong(value, size) + start);
  }
  return result;
}

Value updatedAt(const Value& value, const Values& starts, const Value& update) {
  NNSL_REQUIRE(update.rank() == value.rank(), "writes the shape ", update.dims, " into ",
               value.dims);
  if (update.count() == 0) return value;
  // The update is widened along one axis after the other, with what the value has around it.
  Value result = update;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const int64_t size = update.dims[axis], extent = value.dims[axis];
    if (size == extent) continue;
    const Value around = slicedAt(value, starts, withSize(result.dims, axis, extent));
    const Value start = clamped(reshaped(starts.at(axis), {}), 0, extent - size);
    NNSL_REQUIRE(size < extent, "writes the shape ", update.dims, " into ", value.dims);
    if (start.isConstant()) {
      const int64_t first = numbersOf(start)[0], end = first + size;
      result = concatenated(
          {sliced(around, axis, {0, first}), result, sliced(around, axis, {end, extent - end})},
          axis);
      continue;
    }
    const Value offsets = positionsAlong(value, extent, value.rank() - axis - 1) - start;
    const Value inside = clamped(offsets, 0, size - 1);
    const Value spread = size == 1 ? result : gathered(result, axis, reshaped(inside, {extent}));
    result = selected(compared(Op::EQUAL, offsets, inside), spread, around);
  }
  return result;
}

Converters indexingConverters() {
  return {
      {"DYNAMIC_UPDATE_SLICE", updateSlice},
      {"EMBEDDING_LOOKUP", lookUpEmbeddings},
      {"GATHER", gather},
      {"GATHER_ND",
       [](Context& node) { node.write(gatheredSlices(node.input(), node.indexes(1))); }},
      {"HASHTABLE_LOOKUP", lookUpKeys},
      {"MATRIX_DIAG", makeDiagonal},
      {"MATRIX_SET_DIAG", setDiagonal},
      {"ONE_HOT", oneHot},
      {"REVERSE_SEQUENCE", reverseSequences},
      {"SCATTER_ND", scatter},
      {"SEGMENT_SUM", reduceSegments<Op::REDUCE_SUM>},
      {"SPARSE_TO_DENSE", sparseToDense},
      {"UNSORTED_SEGMENT_MAX", reduceSegments<Op::REDUCE_MAX>},
      {"UNSORTED_SEGMENT_MIN", reduceSegments<Op::REDUCE_MIN>},
      {"UNSORTED_SEGMENT_PROD", reduceSegments<Op::REDUCE_PROD>},
      {"UNSORTED_SEGMENT_SUM", reduceSegments<Op::REDUCE_SUM>},
  };
}

}  // namespace nnsl::tflite
