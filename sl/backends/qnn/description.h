// Nodes in QNN's terms. One description serves validation, execution and both exports.
#pragma once

#include <map>

#include "backends/device.h"
#include "backends/npu/graph.h"
#include "backends/qnn/abi.h"

namespace nnsl::qnn {

constexpr const char* kGraphName = "nnsl";

struct Operation {
  const char* type;
  std::string name;
  // Tensors go by their index in the description.
  std::vector<size_t> inputs;
  size_t output;
  std::vector<std::pair<const char*, Scalar>> scalars;
  std::vector<std::pair<const char*, size_t>> lists;
};

class Description {
 public:
  // Alone, a node's inputs and output are the graph's.
  Description(const npu::Graph& graph, bool isOneNode) : graph_(graph), isOneNode_(isOneNode) {}
  // The inputs come first and then the outputs, so their ids are the same in each context.
  static Description ofPorts(const npu::Graph& graph);
  static Result<Description> of(const npu::Graph& graph);

  Result<void> add(const npu::Node& node);
  // It points into the description, until the next call.
  OpConfig configOf(const Operation& operation);

  // graph.json, and a file of raw values for each constant.
  Files asFiles() const;

  std::deque<TensorDescription> tensors;
  std::vector<Operation> operations;

 private:
  struct Storage {
    std::string name;
    Shape shape;
    std::vector<ScaleOffset> scales;
    npu::Integers list;
  };

  size_t addTensor(const Tensor& tensor, TensorRole role);
  size_t indexOf(npu::Id id, TensorRole whenAlone);
  void addList(const char* name, const Shape& shape, npu::Integers list,
               DataType type = DataType::Uint32);
  void addParameters(const npu::Node& node);

  const npu::Graph& graph_;
  bool isOneNode_;
  std::map<npu::Id, size_t> indexes_;
  std::deque<Storage> storage_;
  std::vector<Parameter> parameters_;
  std::vector<TensorDescription> ports_;
};

}  // namespace nnsl::qnn
