// NNAPI's operations as an NPU's. The same code answers whether an operation is supported.
#pragma once

#include <map>

#include "backends/npu/driver.h"
#include "backends/npu/elementwise.h"

namespace nnsl::npu {

// An operation that is being lowered.
class Step : public Operands {
 public:
  Step(const Operands& op, Graph& graph, std::map<uint32_t, Value>& values)
      : Operands(op), graph(graph), values_(values) {}

  Value read(size_t position) const { return valueOf(operation().inputs[position], in(position)); }
  // `tensor` is one of the inputs.
  Value read(const Tensor& tensor) const {
    return valueOf(operation().inputs[0] + (&tensor - &in(0)), tensor);
  }
  // Gives the value the output's type and shape.
  void write(Value value, size_t position = 0) const;

  Graph& graph;

 private:
  Value valueOf(uint32_t operand, const Tensor& tensor) const;

  std::map<uint32_t, Value>& values_;
};

// What may be left open until an execution, which then compiles the operation by itself.
enum class Late {
  Nothing,
  Weights,      // the inputs 1 and 2
  Elementwise,  // shapes, on which support does not depend
  Movement,     // shapes and parameters
  Recurrent,    // shapes, parameters, and which inputs are omitted
};

struct Lowering {
  Result<void> (*lower)(const Step&);
  Late late = Late::Nothing;
};

using Op = OperationType;
using Lowerings = std::map<OperationType, Lowering>;

Lowerings arithmeticLowerings();
Lowerings blockLowerings();
Lowerings boxLowerings();
Lowerings conversionLowerings();
Lowerings convolutionLowerings();
Lowerings matrixLowerings();
Lowerings normalizationLowerings();
Lowerings recurrentLowerings();
Lowerings reductionLowerings();
Lowerings resamplingLowerings();
Lowerings shapeLowerings();

// A bias that states the scales which NNAPI leaves implied.
Value readBias(const Step& step);

// Checks an input of indexes: now if it is a constant, and else at each execution.
Result<void> limitIndexes(const Step& step, size_t position, uint32_t limit);

// Builds the graph of a model in which nothing is late.
Result<void> lowerModel(const Model& model, Graph& graph);
Support checkOperation(const Model& model, uint32_t operation, const Driver& driver);

// Whether an execution must give an input's value before the operation can be compiled.
bool needsValue(const Model& model, uint32_t operation, size_t position);
bool isLate(const Model& model, uint32_t operation);

}  // namespace nnsl::npu
