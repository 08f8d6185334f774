// NNAPI's operations as TIM-VX's. The same code answers whether an operation is supported.
#pragma once

#include "backends/timvx/graph.h"
#include "ops/activation.h"

namespace nnsl::timvx {

// Adds an operation to the graph, or says why TIM-VX cannot run it.
Result<void> lower(const Model& model, uint32_t operation, Graph& graph);

using Op = OperationType;
using Lowerings = std::map<OperationType, Result<void> (*)(const Operands&, Graph&)>;

Lowerings elementwiseLowerings();
Lowerings layerLowerings();
Lowerings shapeLowerings();

// Where an operation with a fused activation writes, so that the activation then writes `output`.
// Call activate() after adding that operation.
class Fused {
 public:
  Fused(Graph& graph, Activation activation, Graph::Id output);

  Graph::Id target() const { return target_; }
  void activate() const;

 private:
  Graph& graph_;
  Activation activation_;
  Graph::Id output_, target_;
};

}  // namespace nnsl::timvx
