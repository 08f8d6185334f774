// Building blocks that compute. Inputs are broadcast against each other.
#pragma once

#include "backends/npu/movement.h"
#include "ops/activation.h"

namespace nnsl::npu {

// Runs an element-wise `work` at a usual rank, and ahead of any transpose that all inputs have
// been through, so that this meets the transpose back and both go.
Value withoutTransposes(const Values& inputs, const Tensor& output,
                        const std::function<Value(const Values&, const Tensor&)>& work);

// The result has the type of `like`, or else of the last input.
Value mapped(Kind kind, const Values& inputs, const Tensor& like,
             const std::vector<float>& reals = {});
Value mapped(Kind kind, const Values& inputs);
Value compared(Kind kind, Value left, Value right);
Value clipped(Value value, float low, float high);
Value activated(Value value, Activation activation);

// The axes are kept, with a size of 1.
Value reduced(Kind kind, Value value, AxisSet axes, const Tensor& like);
Value reduced(Kind kind, Value value, uint32_t axis);

// [rows, depth] times the transpose of [units, depth], in floats.
Value dense(Value input, Value weights, std::optional<Value> bias = std::nullopt);

Value scalar(Value like, double number);

inline Value operator+(Value a, Value b) { return mapped(Kind::Add, {a, b}); }
inline Value operator-(Value a, Value b) { return mapped(Kind::Sub, {a, b}); }
inline Value operator*(Value a, Value b) { return mapped(Kind::Mul, {a, b}); }
inline Value operator/(Value a, Value b) { return mapped(Kind::Div, {a, b}); }
inline Value operator+(Value a, double b) { return b == 0 ? a : a + scalar(a, b); }
inline Value operator*(Value a, double b) { return b == 1 ? a : a * scalar(a, b); }
inline Value atLeast(Value a, double b) { return mapped(Kind::Max, {a, scalar(a, b)}); }
inline Value atMost(Value a, double b) { return mapped(Kind::Min, {a, scalar(a, b)}); }

}  // namespace nnsl::npu
