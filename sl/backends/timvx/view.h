#pragma once

#include "backends/npu/graph.h"
#include "backends/timvx/plugin/abi.h"

namespace nnsl::timvx {

// A graph as the plug-in takes it. It points into the graph.
class View : public GraphView {
 public:
  View(const npu::Graph& graph, uint32_t device);
  View(const View&) = delete;

 private:
  std::vector<TensorView> tensors_;
  std::vector<NodeView> nodes_;
  std::vector<uint32_t> inputs_;
};

}  // namespace nnsl::timvx
