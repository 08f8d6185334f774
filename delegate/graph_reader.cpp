// Copies TFLite's tensors and nodes into a tflite::Graph.
#include "graph_reader.h"

#include <algorithm>

#include "model_file.h"
#include "operator_options.h"

namespace nnsl::delegate {
namespace {

using tflite::ElementType;

ElementType elementType(tfl::Type type) {
  switch (type) {
    case tfl::Type::None:
      return ElementType::Variant;
    case tfl::Type::Float32:
      return ElementType::Float32;
    case tfl::Type::Float16:
      return ElementType::Float16;
    default:
      return static_cast<ElementType>(static_cast<int32_t>(type) - (type >= tfl::Type::Float64));
  }
}

tflite::Quantization readQuantization(const tfl::Tensor& tensor) {
  tflite::Quantization read;
  const auto [kind, parameters] = tensor.quantization;
  if (kind == tfl::QuantizationKind::None || !parameters) return read;
  if (kind == tfl::QuantizationKind::Affine) {
    const auto& affine = *static_cast<const tfl::AffineQuantization*>(parameters);
    const auto zeroPoints = tfl::elements(affine.zeroPoints);
    read.scales = tfl::copyOf(affine.scales);
    const bool areEqual = std::adjacent_find(zeroPoints.begin(), zeroPoints.end(),
                                             std::not_equal_to()) == zeroPoints.end();
    if (!areEqual) read.zeroPoints.assign(zeroPoints.begin(), zeroPoints.end());
    read.zeroPoints.resize(areEqual ? 1 : read.scales.size(),
                           zeroPoints.empty() ? 0 : zeroPoints[0]);
    read.axis = affine.axis;
  } else if (kind == tfl::QuantizationKind::Blockwise) {
    const auto& blocks = *static_cast<const tfl::BlockwiseQuantization*>(parameters);
    read.blockSize = blocks.blockSize;
    read.blockScales = blocks.scales;
    read.blockZeroPoints = blocks.zeroPoints;
  } else {
    read.isUnknown = true;
  }
  return read;
}

Bytes borrow(const tfl::IntArray* array) {
  const auto words = tfl::elements(array);
  return Bytes::borrow(words.data(), words.size() * sizeof(int32_t));
}

tflite::Sparsity readSparsity(const tfl::Sparsity& sparsity) {
  tflite::Sparsity read{tfl::copyOf(sparsity.traversalOrder), tfl::copyOf(sparsity.blockMap), {}};
  for (const auto& level : Span(sparsity.dimensions, std::max(sparsity.dimensionCount, 0))) {
    if (level.isCompressed) {
      read.levels.push_back({false, 0, borrow(level.segments), borrow(level.indices)});
    } else {
      read.levels.push_back({true, level.denseSize, {}, {}});
    }
  }
  return read;
}

tflite::Tensor readTensor(const tfl::Tensor& tensor) {
  const auto signature = tfl::elements(tensor.shapeSignature);
  tflite::Tensor read;
  read.type = elementType(tensor.type);
  read.dims = dimsOf(tensor);
  read.isOpen = tensor.allocation == tfl::Allocation::Dynamic ||
                std::count(signature.begin(), signature.end(), -1) > 0;
  read.quantization = readQuantization(tensor);
  read.isVariable = tensor.isVariable;
  if (tensor.allocation == tfl::Allocation::Constant && tensor.data) {
    read.data = Bytes::borrow(tensor.data, tensor.bytes);
    if (tensor.sparsity) read.sparsity = readSparsity(*tensor.sparsity);
  }
  return read;
}

tflite::Node readNode(const Host& host, const HostNode& found) {
  const auto& [node, registration] = found;
  tflite::Node read;
  read.code = registration->code;
  read.version = registration->version;
  read.inputs = tfl::copyOf(node->inputs);
  read.outputs = tfl::copyOf(node->outputs);
  read.intermediates = tfl::copyOf(node->intermediates);
  read.options = readOptions(host, found);
  if (read.code == tflite::kCustomCode) {
    const auto* bytes = static_cast<const uint8_t*>(node->customOptions);
    read.customName = registration->customName ? registration->customName : "";
    if (bytes) read.customOptions.assign(bytes, bytes + std::max(node->customOptionsSize, 0));
  }
  return read;
}

Result<tflite::Subgraph> readSubgraph(const Host& host, const std::vector<int32_t>& nodes,
                                      Ports ports) {
  tflite::Subgraph read{{}, {}, std::move(ports.inputs), std::move(ports.outputs)};
  read.tensors.reserve(host.tensors().size());
  read.nodes.reserve(nodes.size());
  for (const tfl::Tensor& tensor : host.tensors()) read.tensors.push_back(readTensor(tensor));
  for (const int32_t index : nodes) {
    const auto node = host.node(index);
    NNSL_CHECK(node, "TFLite's plan has a node ", index, " that does not exist");
    read.nodes.push_back(readNode(host, *node));
  }
  return read;
}

// The inputs and outputs of the one partition that all the nodes would form are the subgraph's.
Result<Ports> unorderedPorts(const Host& host, const std::vector<int32_t>& plan) {
  NNSL_ASSIGN(const auto partitions, host.partitions(plan));
  Ports ports;
  if (partitions.empty()) return ports;
  NNSL_CHECK(partitions.size() == 1, "TFLite is set to put each node in a partition of its own");
  ports.outputs = partitions[0].outputs;
  for (const int32_t index : partitions[0].inputs) {
    const tfl::Tensor& tensor = host.tensors()[index];
    if (tensor.allocation != tfl::Allocation::Constant && !tensor.isVariable)
      ports.inputs.push_back(index);
  }
  return ports;
}

bool opensVariables(const Host& host) {
  const auto indexes = host.originalNodes();
  return std::any_of(indexes.begin(), indexes.end(), [&](int32_t index) {
    return host.node(index)->registration->code == tfl::kVariableHandleCode;
  });
}

bool ownsVariables(const HostGraph& read, const std::vector<Host>& subgraphs) {
  if (subgraphs.empty() || !opensVariables(subgraphs[read.position])) return false;
  std::set<size_t> allowed{read.position};
  for (const tflite::Node& node : read.subgraph().nodes) {
    if (node.code != tfl::kCallOnceCode) continue;
    for (const size_t callee : calleesOf(node)) allowed.insert(callee);
  }
  for (size_t position = 0; position < subgraphs.size(); ++position) {
    if (allowed.count(position) == 0 && opensVariables(subgraphs[position])) return false;
  }
  return true;
}

Result<void> readCallees(HostGraph& read, const std::vector<Host>& subgraphs) {
  const Span<const uint8_t> file = findModelFile(subgraphs);
  for (std::vector<size_t> callers{read.position}; !callers.empty();) {
    const size_t caller = callers.back();
    callers.pop_back();
    for (const tflite::Node& node : read.graph->subgraphs[caller].nodes) {
      for (const size_t callee : calleesOf(node)) {
        if (callee >= subgraphs.size() || !read.graph->subgraphs[callee].tensors.empty()) continue;
        const Host& host = subgraphs[callee];
        const auto ports = readPorts(file, callee);
        if (!ports || host.tensors().empty()) continue;
        NNSL_ASSIGN(read.graph->subgraphs[callee],
                    readSubgraph(host, host.originalNodes(), *ports));
        callers.push_back(callee);
      }
    }
  }
  return {};
}

}  // namespace

Result<HostGraph> readGraph(const Host& host) {
  const Subgraphs opened(host);
  const std::vector<Host>& subgraphs = opened.all();
  HostGraph read;
  for (const Host& each : subgraphs) {
    if (each.context() == host.context()) read.position = read.contexts.size();
    read.contexts.push_back(each.context());
  }
  // Without the other subgraphs, this one goes where no node's index can mistake it for a callee:
  // position 0, which TFLite keeps for a model's entry point.
  read.graph->subgraphs.resize(std::max<size_t>(subgraphs.size(), 1));
  NNSL_ASSIGN(read.nodeIndexes, host.plan());
  NNSL_ASSIGN(Ports ports, unorderedPorts(host, read.nodeIndexes));
  NNSL_ASSIGN(read.graph->subgraphs[read.position],
              readSubgraph(host, read.nodeIndexes, std::move(ports)));
  NNSL_TRY(readCallees(read, subgraphs));
  read.ownsVariables = ownsVariables(read, subgraphs);
  return read;
}

std::vector<size_t> calleesOf(const tflite::Node& node) {
  std::vector<size_t> callees;
  for (const auto& [name, values] : node.options.numbers) {
    if (name.find("_subgraph_ind") == std::string::npos) continue;
    for (const double value : values) {
      if (value >= 0) callees.push_back(value);
    }
  }
  return callees;
}

std::set<size_t> allCalleesOf(const tflite::Graph& graph, std::vector<const tflite::Node*> nodes) {
  std::set<size_t> callees;
  while (!nodes.empty()) {
    const auto called = calleesOf(*nodes.back());
    nodes.pop_back();
    for (const size_t callee : called) {
      if (callee >= graph.subgraphs.size() || !callees.insert(callee).second) continue;
      for (const tflite::Node& node : graph.subgraphs[callee].nodes) nodes.push_back(&node);
    }
  }
  return callees;
}

tflite::Dims dimsOf(const tfl::Tensor& tensor) {
  const auto sizes = tfl::elements(tensor.dimensions);
  return {sizes.begin(), sizes.end()};
}

}  // namespace nnsl::delegate
