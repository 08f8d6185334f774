// A graph of an NPU's operations. Shapes start at the slowest axis, as in NNAPI.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "backends/npu/kind.h"
#include "ops/operands.h"

namespace nnsl::npu {

class Driver;
class Graph;

using Id = uint32_t;
using Integers = std::vector<int32_t>;

// Every driver takes tensors of up to this rank.
constexpr uint32_t kUsualRank = 4;

enum class Role : uint32_t { Temporary, Constant, Input, Output };

struct Node {
  Kind kind;
  std::vector<Id> inputs;
  Id output;
  Integers integers;
  std::vector<float> reals;
};

// One of a graph's tensors.
struct Value {
  Graph* graph;
  Id id;

  const Tensor& tensor() const;
  const Shape& shape() const { return tensor().shape; }
  OperandType type() const { return tensor().type; }
  uint32_t rank() const { return shape().rank(); }
  bool isConstant() const { return tensor().data != nullptr; }
};
using Values = std::vector<Value>;

// What an execution gives an input: one of the model's, or else a constant's data, since no driver
// runs a node on constants alone.
struct Source {
  Id id;
  std::optional<size_t> position;
  // Unless 0, it holds indexes that must stay below this.
  uint32_t indexLimit = 0;
};

// Building never fails. The first node that the driver refuses is kept as the graph's status.
class Graph {
 public:
  explicit Graph(const Driver& driver) : driver_(driver) {}
  Graph(const Graph&) = delete;

  const Driver& driver() const { return driver_; }
  const Result<void>& status() const { return status_; }
  void refuse(const Error& error);

  Value input(const Tensor& tensor, size_t position);
  void limitIndexes(Value input, uint32_t limit);
  // Its data must outlive the graph.
  Value constant(const Tensor& tensor);
  Value constant(const Tensor& tensor, std::vector<uint8_t> bytes);
  // `make` is called only if the values are needed. Until then the data is that of `tensor`.
  Value laterConstant(const Tensor& tensor, std::function<std::vector<uint8_t>()> make);
  // A node that the driver refuses only for what comes before it gets copies of its inputs.
  Value add(Kind kind, const Values& inputs, const Tensor& output, Integers integers = {},
            std::vector<float> reals = {});

  // Builds the first way, or else the second. If both fail, the first gives the reason.
  Value firstOf(const std::function<Value()>& first, const std::function<Value()>& second);

  // Drops what the outputs do not need.
  void finish(const Values& outputs);
  void makeConstants();

  const Tensor& tensor(Id id) const { return entries_[id].tensor; }
  Role role(Id id) const { return entries_[id].role; }
  size_t tensorCount() const { return entries_.size(); }
  const void* constantData(Id id);
  // Until finish(), the node that writes a tensor, if any.
  const Node* producer(Id id) const;
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Source>& inputs() const { return inputs_; }
  const std::vector<Id>& outputs() const { return outputs_; }

 private:
  struct Entry {
    Tensor tensor;
    Role role;
    std::optional<size_t> producer;
    ChannelQuant channels;
    std::vector<uint8_t> bytes;
    std::function<std::vector<uint8_t>()> make;
  };

  Value addEntry(const Tensor& tensor, Role role);
  Value addNode(Kind kind, const Values& inputs, const Tensor& output, Integers integers,
                std::vector<float> reals);
  bool isDeepReshape(const Node& node) const;

  const Driver& driver_;
  Result<void> status_;
  std::deque<Entry> entries_;
  std::vector<Node> nodes_;
  std::vector<Source> inputs_;
  std::vector<Id> outputs_;
};

inline const Tensor& Value::tensor() const { return graph->tensor(id); }

}  // namespace nnsl::npu
