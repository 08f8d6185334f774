// Finds the elements of one of TFLite's sparse tensors.
#pragma once

#include "tflite/graph.h"

namespace nnsl::tflite {

// Returns, for each element of the dense tensor, its index among the `stored` elements, or -1 if it
// is zero. It refuses a description that does not fit the shape.
std::vector<int32_t> storedIndexes(const Sparsity& sparsity, const Dims& dims, size_t stored);

}  // namespace nnsl::tflite
