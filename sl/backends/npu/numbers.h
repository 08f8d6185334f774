// Building blocks for lowerings: constants, conversions between types, and adding a node in
// whichever type the driver accepts.
#pragma once

#include "backends/npu/graph.h"

namespace nnsl::npu {

// Returns a copy of a tensor's description with another shape.
Tensor withShape(Tensor tensor, const Shape& shape);
// Describes a tensor that has no quantization and no data.
Tensor unquantized(OperandType type, const Shape& shape);
// Whether two tensors have the same element type and, if they are 8-bit, the same quantization.
bool haveSameType(const Tensor& a, const Tensor& b);

// Adds a constant with the type and shape of `like`, from real values. If there is only one value,
// every element gets it.
TensorRef constantOf(LoweredGraph& graph, const Tensor& like, const std::vector<double>& values);
// Returns the dequantized values of a constant.
std::vector<double> realValues(TensorRef constant);

// Returns the same real values in the type of `like`. The shape of `like` is ignored.
TensorRef converted(TensorRef value, const Tensor& like);
// Converts to the driver's working float type. Booleans become 0 and 1.
TensorRef asFloat(TensorRef value);

// Like LoweredGraph::copy(), but goes through uint8 if the driver refuses int8.
TensorRef copied(TensorRef value);

// Adds a node. If the driver refuses it with int8 tensors, it is tried with the same real values as
// uint8.
TensorRef addWithUint8Fallback(Kind kind, const TensorRefs& inputs, const Tensor& output,
                               const NodeParameters& parameters = {});

// Like addWithUint8Fallback(). If the driver still refuses the node, it is computed in the working
// float type, with conversions before and after it.
TensorRef addWithFloatFallback(Kind kind, const TensorRefs& inputs, const Tensor& output,
                               const NodeParameters& parameters = {});

}  // namespace nnsl::npu
