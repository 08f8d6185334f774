// Finds the elements of one of TFLite's sparse tensors.
#pragma once

#include "tflite/graph.h"

namespace nnsl::tflite {

// Returns the position in the dense tensor of each element that is stored, of which there are at
// most `stored`. It refuses a description that does not fit the shape.
std::vector<int32_t> densePositions(const Sparsity& sparsity, const Dims& dims, size_t stored);

}  // namespace nnsl::tflite
