// Building blocks that move elements. Each keeps the ranks that it uses at 4 or below if it can.
#pragma once

#include "backends/npu/numbers.h"

namespace nnsl::npu {

Shape permuted(const Shape& shape, const Shape& permutation);
Shape inverse(const Shape& permutation);
// A shape as [before the axis, the axis, after it].
Shape around(const Shape& shape, uint32_t axis);
Shape resized(Shape shape, uint32_t axis, uint32_t size);

Value reshaped(Value value, const Shape& shape);
// Transposes in a row become one, or none.
Value transposed(Value value, const Shape& permutation);
// If the inputs that are not constants all come from transposes by one permutation, that.
std::optional<Shape> sharedPermutation(const Values& inputs);

Value joined(const Values& parts, uint32_t axis);
Value sliced(Value value, uint32_t axis, uint32_t start, uint32_t size);
// Along an axis, the elements that some indexes name.
Value picked(Value value, uint32_t axis, const Integers& indexes);
Value gathered(Value value, uint32_t axis, Value indexes);
Value padded(Value value, const Shape& before, const Shape& after, float real = 0);

// Calls `work` with an axis moved to the end, and moves it back.
Value alongLastAxis(Value value, uint32_t axis, const std::function<Value(Value)>& work);

}  // namespace nnsl::npu
