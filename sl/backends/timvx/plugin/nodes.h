#pragma once

#include <memory>

#include "abi.h"
#include "tim/vx/graph.h"
#include "tim/vx/operation.h"

namespace nnsl::timvx {

// Adds the node's operation to the graph, with no tensor bound yet.
std::shared_ptr<tim::vx::Operation> createOperation(tim::vx::Graph& graph, const NodeView& node,
                                                    const TensorView& output);

}  // namespace nnsl::timvx
