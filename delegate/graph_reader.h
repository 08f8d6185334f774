// Describes what TFLite holds as the plain graph that the mapping takes.
#pragma once

#include <set>

#include "host.h"
#include "tflite/graph.h"

namespace nnsl::delegate {

struct HostGraph {
  // Its constants point into TFLite's memory. Of the other subgraphs, it has only those that this
  // one calls.
  std::shared_ptr<tflite::Graph> graph = std::make_shared<tflite::Graph>();
  // The position of the subgraph that the delegate is being applied to.
  size_t position = 0;
  // TFLite's index of each of that subgraph's nodes.
  std::vector<int32_t> nodeIndexes;
  // The context of each subgraph of the model, or null where TFLite does not tell.
  std::vector<tfl::Context*> contexts;
  // Whether it is certain that no other subgraph uses resource variables, but to initialize them.
  bool ownsVariables = false;

  const tflite::Subgraph& subgraph() const { return graph->subgraphs[position]; }
};

Result<HostGraph> readGraph(const Host& host);

// Returns the subgraphs that a node calls itself.
std::vector<size_t> calleesOf(const tflite::Node& node);
// Returns those that some nodes call, directly or through others.
std::set<size_t> allCalleesOf(const tflite::Graph& graph, std::vector<const tflite::Node*> nodes);

tflite::Dims dimsOf(const tfl::Tensor& tensor);

}  // namespace nnsl::delegate
