// Functions that move the elements of a value. They take any rank and any type, which NNAPI's
// operations do not, and add no operation where nothing would move.
#pragma once

#include "tflite/builder.h"

namespace nnsl::tflite {

// Some positions along an axis. The step may be negative.
struct Range {
  int64_t start, size, step = 1;
};

// Takes one range for each axis.
Value sliced(const Value& value, const std::vector<Range>& ranges);
Value sliced(const Value& value, int axis, Range range);
Value reversed(const Value& value, int axis);
Value transposed(const Value& value, const Dims& permutation);
// Joins values. If their quantizations differ, `type` must give that of the result.
Value concatenated(const Values& parts, int axis, std::optional<Type> type = {});
Value tiled(const Value& value, const Dims& multiples);
Value broadcastTo(const Value& value, const Dims& dims);
// Surrounds a value with a scalar, which is real zero by default. A negative amount removes cells.
Value padded(const Value& value, const Dims& before, const Dims& after,
             std::optional<Value> fill = {});
// Puts `factor` - 1 cells of a scalar between each two along an axis.
Value dilated(const Value& value, int axis, int64_t factor, std::optional<Value> fill = {});
// Replaces an axis with the axes of `indexes`.
Value gathered(const Value& value, int axis, const Value& indexes);
Value gathered(const Value& value, int axis, const Dims& indexes);

// Returns an int32 constant with the given numbers, in the builder of `beside`.
Value indexList(const Value& beside, const Dims& numbers);
// Returns the positions along an axis of size `size`, with `trailing` axes of size 1 after it.
Value positionsAlong(const Value& beside, int64_t size, int trailing = 0);
// Returns the amounts of a padding as the tensor that NNAPI's operations take.
Value paddingList(const Value& beside, const Dims& before, const Dims& after);

}  // namespace nnsl::tflite
