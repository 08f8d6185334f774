// Functions that compute with values of any rank, and convert them between types.
#pragma once

#include "tflite/builder.h"

namespace nnsl::tflite {

// Returns a scalar of the type of `beside` that stores `number`.
Value scalar(const Value& beside, double number);

// Applies an element-wise operation of one tensor. `parameters` follow the tensor.
Value unary(Op type, const Value& x, std::optional<Type> output = {},
            const Inputs& parameters = {});
// Applies an element-wise operation of two tensors, which it broadcasts.
Value binary(Op type, const Value& a, const Value& b, const Type& output, int32_t activation = 0);
Value compared(Op type, const Value& a, const Value& b);
Value compared(Op type, const Value& a, double number);
// Broadcasts all three. The result is by default of the type of `ifTrue`.
Value selected(const Value& condition, const Value& ifTrue, const Value& ifFalse,
               std::optional<Type> output = {});

// These take floats or int32, and refuse a quantized value, whose result would need a scale. A
// division of integers rounds down.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator+(const Value& a, double number);
Value operator*(const Value& a, double number);
Value clamped(const Value& x, double low, double high);
// Returns -1, 0 or 1.
Value signOf(const Value& x);
// Divides and rounds toward zero, as C does.
Value truncatedQuotient(const Value& a, const Value& b);
// Applies one of TFLite's fused activations on its own.
Value activated(const Value& x, int64_t activation);

// Reduces some axes with MEAN or one of NNAPI's REDUCE operations, which here also take int32.
Value reduced(Op type, const Value& x, const Dims& axes, bool keepsDims,
              std::optional<Type> output = {});

// Returns the real numbers that a value stands for, as float32.
Value real(const Value& x);
// Returns the same real numbers in another float or quantized type.
Value converted(const Value& x, const Type& type);
// Returns the same stored numbers with another scale and zero point.
Value reinterpreted(const Value& x, const Type& type);
// Converts the stored numbers as a cast in C does, and ignores any scales.
Value cast(const Value& x, const Type& type);
// These convert between booleans and the stored numbers 0 and 1.
Value fromBooleans(const Value& x, const Type& type);
Value toBooleans(const Value& x);

}  // namespace nnsl::tflite
