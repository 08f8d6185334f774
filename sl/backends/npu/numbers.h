// Constants, and changes of type.
#pragma once

#include "backends/npu/graph.h"

namespace nnsl::npu {

Tensor withShape(Tensor tensor, const Shape& shape);
Tensor plain(OperandType type, const Shape& shape);
bool haveSameType(const Tensor& a, const Tensor& b);

// A constant of real values, in a type. A single value fills all of it.
Value constantOf(Graph& graph, const Tensor& like, const std::vector<double>& values);

// The same values in the type of `like`, whose shape does not count.
Value converted(Value value, const Tensor& like);
// In the driver's working float. Booleans become 0 and 1.
Value floating(Value value);

// Adds a node. If the driver refuses int8, it gets the same values as uint8.
Value natively(Kind kind, const Values& inputs, const Tensor& output, const Integers& integers = {},
               const std::vector<float>& reals = {});

// As natively(). If the driver refuses it in these types, it is computed in the working float.
Value compute(Kind kind, const Values& inputs, const Tensor& output, const Integers& integers = {},
              const std::vector<float>& reals = {});

}  // namespace nnsl::npu
