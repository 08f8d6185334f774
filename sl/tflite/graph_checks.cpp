// What makes a graph damaged, and which of its nodes reach resource variables.
#include "tflite/graph_checks.h"

#include "tflite/constants.h"

namespace nnsl::tflite {
namespace {

Result<void> checkIndexes(const Subgraph& subgraph, const std::vector<int32_t>& indexes,
                          int64_t lowest) {
  for (const int64_t index : indexes) {
    NNSL_CHECK(index >= lowest && index < static_cast<int64_t>(subgraph.tensors.size()),
               "it names tensor ", index, " of ", subgraph.tensors.size());
  }
  return {};
}

Result<void> checkConstant(const Tensor& tensor, size_t index) {
  if (tensor.data.size() == 0 || tensor.sparsity) return {};
  std::optional<uint64_t> size;
  try {
    size = denseByteSize(tensor);
  } catch (const Refusal&) {
    size = UINT64_MAX;
  }
  // TFLite too allows a buffer that is longer than its tensor.
  NNSL_CHECK(size.value_or(0) <= tensor.data.size(), "tensor ", index, " is ", tensor.type, " ",
             Text(tensor.dims).text, ", but has ", tensor.data.size(), " bytes");
  return {};
}

// `visited` marks the subgraphs that have been searched.
bool usesVariables(const Graph& graph, const Node& node, std::vector<bool>& visited) {
  const std::string name = nameOf(node);
  if (name == "VAR_HANDLE" || name == "READ_VARIABLE" || name == "ASSIGN_VARIABLE") return true;
  for (const auto& [option, numbers] : node.options.numbers) {
    if (option.find("subgraph_ind") == std::string::npos) continue;
    for (const double number : numbers) {
      // A subgraph that the caller cannot see may use anything.
      if (!(number >= 0 && number < graph.subgraphs.size())) return true;
      const size_t index = number;
      if (graph.subgraphs[index].tensors.empty()) return true;
      if (visited[index]) continue;
      visited[index] = true;
      for (const Node& inner : graph.subgraphs[index].nodes) {
        if (usesVariables(graph, inner, visited)) return true;
      }
    }
  }
  return false;
}

}  // namespace

Result<void> checkGraph(const Graph& graph) {
  for (const Subgraph& subgraph : graph.subgraphs) {
    NNSL_TRY(checkIndexes(subgraph, subgraph.inputs, 0));
    NNSL_TRY(checkIndexes(subgraph, subgraph.outputs, 0));
    for (const Node& node : subgraph.nodes) {
      NNSL_TRY(checkIndexes(subgraph, node.inputs, -1));
      NNSL_TRY(checkIndexes(subgraph, node.outputs, 0));
      NNSL_TRY(checkIndexes(subgraph, node.intermediates, -1));
    }
    for (size_t index = 0; index < subgraph.tensors.size(); ++index) {
      NNSL_TRY(checkConstant(subgraph.tensors[index], index));
    }
  }
  return {};
}

std::vector<bool> findOverwritingNodes(const Subgraph& subgraph) {
  std::vector<bool> overwrites, isUsed;
  for (const Tensor& tensor : subgraph.tensors) isUsed.push_back(tensor.data.size() > 0);
  for (const int32_t input : subgraph.inputs) isUsed[input] = true;
  for (const Node& node : subgraph.nodes) {
    for (const int32_t input : node.inputs) {
      if (input >= 0) isUsed[input] = true;
    }
    overwrites.push_back(false);
    for (const int32_t output : node.outputs) {
      if (isUsed[output]) overwrites.back() = true;
      isUsed[output] = true;
    }
  }
  return overwrites;
}

bool shapeDependsOnData(const Subgraph& subgraph, const Node& node, const Tensor& output,
                        const std::vector<bool>& isFixed) {
  const std::string name = nameOf(node);
  if (name == "WHERE" || name == "UNIQUE") return true;
  if (!output.isOpen) return false;
  if (node.code == kCustomCode || name == "IF" || name == "WHILE") return true;
  // Any integers that are computed at run time may be sizes.
  for (const int32_t input : node.inputs) {
    if (input < 0 || isFixed[input]) continue;
    const ElementType type = subgraph.tensors[input].type;
    if (type == ElementType::Int32 || type == ElementType::Int64) return true;
  }
  return false;
}

bool sharesVariablesWithTflite(const Graph& graph, const Subgraph& subgraph,
                               const std::vector<std::string>& refusals) {
  std::vector<bool> visited(graph.subgraphs.size());
  for (size_t position = 0; position < subgraph.nodes.size(); ++position) {
    const Node& node = subgraph.nodes[position];
    if (refusals[position].empty()) continue;
    if (usesVariables(graph, node, visited)) return true;
    for (const int32_t tensor : node.inputs) {
      if (tensor >= 0 && subgraph.tensors[tensor].type == ElementType::Resource) return true;
    }
  }
  return false;
}

}  // namespace nnsl::tflite
