// Lets the plug-in's own code create each operation, on the graph of tim/vx/graph.h in this folder.
#include "backends/timvx/source/calls.h"

#include <cstdlib>
#include <set>

#include "backends/timvx/plugin/nodes.h"
#include "base/json.h"

namespace nnsl::timvx {
namespace {

// The variables that change what the driver computes, or which chip its simulator is.
constexpr const char* kDriverVariables[]{"VSIMULATOR_CONFIG", "VSIMULATOR_CONTIGUOUS_SIZE"};

template <typename Items>
JsonArray arrayOf(const Items& items) {
  JsonArray array;
  for (const auto& item : items) array.add(item);
  return array;
}

size_t byteSize(const TensorView& tensor) {
  size_t size = tensor.element == Element::Float32 || tensor.element == Element::Int32 ? 4
                : tensor.element == Element::Float16                                   ? 2
                                                                                       : 1;
  for (const uint32_t dimension : tensor.dimensions) size *= dimension;
  return size;
}

JsonObject describe(uint32_t id, const TensorView& tensor) {
  JsonArray scales;
  for (const float scale : tensor.scales) scales.add(tim::vx::literal(scale));
  return JsonObject()
      .add("id", id)
      .add("element", uint32_t(tensor.element))
      .add("role", uint32_t(tensor.role))
      .add("shape", arrayOf(shapeOf(tensor)))
      .add("scales", scales)
      .add("zero_point", tensor.zeroPoint)
      .add("axis", int32_t(tensor.dimensions.count) - 1 - tensor.channelAxis);
}

}  // namespace

Files describeCalls(const GraphView& view) {
  Files files;
  JsonArray tensors, nodes;
  std::set<uint32_t> described;
  const auto addTensor = [&](uint32_t id) {
    const TensorView& tensor = view.tensors.items[id];
    if (!described.insert(id).second) return;
    tensors.add(describe(id, tensor));
    if (tensor.data)
      files[concat("t", id, ".raw")].assign(static_cast<const char*>(tensor.data),
                                            byteSize(tensor));
  };
  // This is the order in which the plug-in creates the tensors.
  for (const uint32_t id : view.inputs) addTensor(id);
  for (const uint32_t id : view.outputs) addTensor(id);
  tim::vx::Graph graph;
  for (const NodeView& node : view.nodes) {
    for (const uint32_t id : node.inputs) addTensor(id);
    addTensor(node.output);
    const auto operation = createOperation(graph, view, node);
    nodes.add(JsonObject()
                  .add("type", operation->name)
                  .add("arguments", arrayOf(operation->arguments))
                  .add("inputs", arrayOf(node.inputs))
                  .add("output", node.output));
  }
  JsonObject variables;
  for (const char* name : kDriverVariables) {
    if (const char* value = std::getenv(name)) variables.add(name, value);
  }
  files["graph.json"] = JsonObject()
                            .add("tensors", tensors)
                            .add("nodes", nodes)
                            .add("inputs", arrayOf(view.inputs))
                            .add("outputs", arrayOf(view.outputs))
                            .add("variables", variables)
                            .text();
  return files;
}

}  // namespace nnsl::timvx
