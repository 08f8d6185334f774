// Checks of a TFLite graph as a whole.
#pragma once

#include "base/result.h"
#include "tflite/graph.h"

namespace nnsl::tflite {

// Checks that each index names a tensor, and that each constant has the bytes for its shape. The
// converters rely on both.
Result<void> checkGraph(const Graph& graph);

// Says for each node whether it writes a tensor that is already in use, which no operand allows.
std::vector<bool> findOverwritingNodes(const Subgraph& subgraph);

// Whether the shape of a declined node's output may depend on the values that the node reads.
// `isFixed` says for each tensor whether its value is known before a run.
bool shapeDependsOnData(const Subgraph& subgraph, const Node& node, const Tensor& output,
                        const std::vector<bool>& isFixed);

// Whether a declined node, which TFLite will run, may use the subgraph's resource variables. The
// mapping must then leave all of them to TFLite, or there would be two copies of a variable.
bool sharesVariablesWithTflite(const Graph& graph, const Subgraph& subgraph,
                               const std::vector<std::string>& refusals);

}  // namespace nnsl::tflite
