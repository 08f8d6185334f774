// The bytes of constants: decoding those of a TFLite tensor, and making new ones.
#pragma once

#include "tflite/value.h"

namespace nnsl::tflite {

// Returns zeroed bytes for `count` elements, and sets `data` to where they can be written.
Bytes allocate(OperandType code, int64_t count, void*& data);
// Returns `count` elements with the given stored numbers. A single number fills them all. A number
// that an integer type cannot hold is refused.
Bytes encode(OperandType code, int64_t count, const std::vector<double>& numbers);
// Returns the stored numbers of a constant.
std::vector<double> numbersOf(const Value& constant);
// Returns the real numbers that a constant stands for, as float32. A large one becomes an
// Expansion.
Value dequantizedConstant(const Value& constant);

// Returns the type of an operand that holds a tensor at run time.
Type typeOf(const Tensor& tensor);

// Returns the value of a tensor that has data, made dense. Narrow integers become int8, and int64
// becomes int32. What NNAPI has no type for, such as weights with a scale for each block, becomes
// float32. With `saturates`, an int64 that does not fit becomes the nearest int32.
Value loadConstant(const Subgraph& subgraph, size_t tensor, bool saturates = false);

// Returns how many bytes a dense tensor has, or nothing for a type without a fixed size.
std::optional<uint64_t> denseByteSize(const Tensor& tensor);

}  // namespace nnsl::tflite
