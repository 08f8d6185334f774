// Lowers NNAPI's operations to the nodes of kind.h. A support query runs the same code as a
// compilation, on a graph that is then thrown away, so the two cannot disagree.
//
// Each file in this folder lowers one family of operations, with the building blocks of numbers.h,
// movement.h and elementwise.h.
#pragma once

#include <map>

#include "backends/npu/driver.h"
#include "backends/npu/elementwise.h"

namespace nnsl::npu {

// What a lowering function works with: the operation's operands, the graph, and the graph's tensor
// for each operand that has been lowered so far.
class LoweringContext : public Operands {
 public:
  LoweringContext(const Operands& op, LoweredGraph& graph, std::map<uint32_t, TensorRef>& values,
                  bool isResult)
      : Operands(op), graph(graph), values_(values), isResult_(isResult) {}

  // Returns the graph's tensor for one of the operation's inputs.
  TensorRef read(size_t position) const {
    return valueOf(operation().inputs[position], in(position));
  }
  // The same, for a tensor that a decoded form points to. It must be one of the inputs.
  TensorRef read(const Tensor& tensor) const {
    return valueOf(operation().inputs[0] + (&tensor - &in(0)), tensor);
  }
  // Makes `value` one of the operation's outputs, converted and reshaped to the output's type and
  // shape.
  void write(TensorRef value, size_t position = 0) const;

  // Whether the output is floats that leave the graph, from a driver that computes in float16. Such
  // scores are read as probabilities, so small ones must keep their digits. The HTP's own sigmoid
  // and softmax are exact only to about 0.001, and give 0 for less.
  bool needsSmallScores() const;

  LoweredGraph& graph;

 private:
  TensorRef valueOf(uint32_t operand, const Tensor& tensor) const;

  std::map<uint32_t, TensorRef>& values_;
  // Whether the operation's first output is one of the model's.
  bool isResult_;
};

// What an operation may leave unknown until an execution. If it does, that execution compiles it as
// a graph of its own (see deferred_program.cpp). A support query has to be answered earlier, so
// this also says how it is answered.
enum class Deferrable {
  // The shapes and the parameters must be known when the model is compiled.
  Nothing,
  // The weights and the bias, which are inputs 1 and 2. They are tried as zeros.
  Weights,
  // The shapes, on which support does not depend. The operation is tried on single elements.
  Shapes,
  // The shapes and parameters of an operation that can be composed from data movement, whatever
  // they are. A sample of such movement is tried.
  ShapesAndParameters,
  // The shapes, the parameters, and which inputs are omitted, as the recurrent operations may. What
  // is known of them is checked, and a small cell is tried.
  Everything,
};

// How one operation is lowered. `lower` fails only for reasons of its own, such as a size limit;
// the driver's refusals go to the graph's status.
struct Lowering {
  Result<void> (*lower)(const LoweringContext&);
  Deferrable deferrable = Deferrable::Nothing;
};

using Op = OperationType;
using Lowerings = std::map<OperationType, Lowering>;

// Each family returns its operations. A new family is also listed in lowering.cpp.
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

// Answers for a recurrent operation that is compiled at execution, from the shapes that the model
// declares and from a dry run of a small cell.
Support checkRecurrentOperation(const Operands& op, const Driver& driver);

// Returns input 2 as a bias with explicit scales. NNAPI leaves them implied for per-channel
// weights, but drivers need them.
TensorRef readBias(const LoweringContext& context);

// Checks that the indexes in an input are below `limit`: now if they are constant, and otherwise at
// each execution.
Result<void> limitIndexes(const LoweringContext& context, size_t position, uint32_t limit);

// Builds and finishes the graph of a model that has no operation that is compiled at execution.
Result<void> lowerModel(const Model& model, LoweredGraph& graph);
// Answers whether the driver supports an operation, by a dry run of its lowering.
Support checkOperation(const Model& model, uint32_t operation, const Driver& driver);

// Whether an input is not a constant, although its value is needed to compile the operation.
bool needsValue(const Model& model, uint32_t operation, size_t position);
// Whether an operation can be compiled only once an execution gives its shapes or such a value.
bool isCompiledAtExecution(const Model& model, uint32_t operation);

}  // namespace nnsl::npu
