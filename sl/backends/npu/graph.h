// The graph of nodes that a model is lowered to, and that an NPU's driver compiles. Shapes list the
// outermost axis first, as in NNAPI.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "backends/npu/parameters.h"
#include "ops/operands.h"

namespace nnsl::npu {

class Driver;
class LoweredGraph;

// A tensor's index in its graph.
using TensorId = uint32_t;
using Integers = std::vector<int32_t>;

// Every driver accepts tensors up to this rank, so the lowering reshapes to stay within it.
constexpr uint32_t kPortableRank = 4;

enum class Role : uint32_t { Temporary, Constant, Input, Output };

// One operation for the NPU. It has at least one input and exactly one output, and at least one of
// its inputs is not a constant.
struct Node {
  Kind kind;
  std::vector<TensorId> inputs;
  TensorId output;
  NodeParameters parameters;
  // The model's operation that the node was made for, to which a profiler's time for it is added.
  uint32_t operation = 0;

  // Returns the parameters. `Parameters` must be the struct that kind.h lists for the node's kind.
  template <typename Parameters>
  const Parameters& get() const {
    return std::get<Parameters>(parameters);
  }
};

// A handle to one tensor of a graph. It is cheap to copy, and valid as long as the graph.
struct TensorRef {
  LoweredGraph* graph;
  TensorId id;

  const Tensor& tensor() const;
  const Shape& shape() const { return tensor().shape; }
  OperandType type() const { return tensor().type; }
  uint32_t rank() const { return shape().rank(); }
  bool isConstant() const { return tensor().data != nullptr; }
};
using TensorRefs = std::vector<TensorRef>;

// An input of the graph, and where an execution finds its data.
struct GraphInput {
  TensorId id;
  // The model's input that supplies the data. If this is empty, the data is the tensor's own: no
  // driver runs a node whose inputs are all constants, so one of them is passed as an input.
  std::optional<size_t> position;
  // If this is not 0, the input holds indexes, and each execution checks that they are below it.
  uint32_t indexLimit = 0;
};

// A graph is used in two phases. The lowering adds tensors and nodes, and calls finish(). A driver
// then reads the result through the const functions. The driver also sees the unfinished graph,
// since each node is passed to Driver::check() as it is added.
//
// Errors: the functions that build never fail, so lowerings can nest them like expressions. The
// first refusal is kept as status(), and nodes that are added after it are no longer checked.
// Nothing may be compiled from a graph whose status is an error.
//
// Threads: only one thread may build a graph. Once makeConstants() or finish() has been the last
// call to change it, any number of threads may read it.
//
// Lifetime: the driver, and the data of constants that the graph does not own, must outlive the
// graph. References to tensors stay valid as long as the graph. References and pointers to nodes
// stay valid only until the next node is added, or finish() is called.
class LoweredGraph {
 public:
  explicit LoweredGraph(const Driver& driver) : driver_(driver) {}
  LoweredGraph(const LoweredGraph&) = delete;

  const Driver& driver() const { return driver_; }
  // Success, or the first reason why the driver cannot run this graph.
  const Result<void>& status() const { return status_; }
  // Makes `error` the status, unless there is an earlier one.
  void refuse(const Error& error);

  // Says for which of the model's operations the following nodes are added.
  void beginOperation(uint32_t operation) { operation_ = operation; }

  // Adds an input, whose data is that of the model's input `position` in each execution.
  TensorRef input(const Tensor& tensor, size_t position);
  // Asks each execution to check that the int32 values of an input are from 0 to below `limit`.
  // `input` is an input of the graph, or a reshape of one.
  void limitIndexes(TensorRef input, uint32_t limit);

  // Adds a constant whose data the graph borrows. Per-channel scales are always copied.
  TensorRef constant(const Tensor& tensor);
  // Adds a constant whose data the graph owns.
  TensorRef constant(const Tensor& tensor, std::vector<uint8_t> bytes);
  // Adds an int32 constant of rank 1.
  TensorRef indexList(const Integers& indexes);
  // Adds a constant whose data is costly to compute, such as transposed weights. `make` is called
  // only by constantData() or makeConstants(), so support queries and cache hits skip it. Until
  // then, `tensor.data` is a placeholder that must not be null.
  TensorRef lazyConstant(const Tensor& tensor, std::function<std::vector<uint8_t>()> make);

  // Adds a node, and returns its output, which has the type and shape of `output`. If the driver
  // refuses the node, it is tried again on copies of its inputs, and then on a gather of all of its
  // first input. That avoids faults in which a driver wrongly merges a node with those before it.
  TensorRef add(Kind kind, const TensorRefs& inputs, const Tensor& output,
                const NodeParameters& parameters = {});

  // Adds a copy that the driver neither removes nor merges with another node.
  TensorRef copy(TensorRef value);
  // Copies a tensor of any type, by a gather of everything along an axis. Unlike copy(), that makes
  // a driver lay the elements out afresh, unless the axis has a size of 1.
  TensorRef gatheredWhole(TensorRef value, uint32_t axis = 0);

  // Calls the first of several ways to build something. If the driver refuses any of its nodes, the
  // refusal is forgotten and the next way is called instead. If all are refused, the status is the
  // reason for refusing the first, which says more to a user.
  TensorRef firstAccepted(std::initializer_list<std::function<TensorRef()>> ways);
  // The same for two ways. Long lambdas read better as arguments than in a list.
  TensorRef firstAccepted(const std::function<TensorRef()>& first,
                          const std::function<TensorRef()>& second) {
    return firstAccepted({std::cref(first), std::cref(second)});
  }

  // Names the graph's outputs, and removes the nodes and inputs that they do not depend on. Each
  // must be written by a node of its own. Call it once, after the last node. It may still change
  // the status.
  void finish(const TensorRefs& outputs);
  // Computes the data of every lazy constant that a node reads.
  void makeConstants();
  // Returns a constant's data, computing it first if the constant is lazy.
  const void* constantData(TensorId id);

  const Tensor& tensor(TensorId id) const { return entries_[id].tensor; }
  Role role(TensorId id) const { return entries_[id].role; }
  // Ids run from 0 to below this count. Some of these tensors are not used by any node.
  size_t tensorCount() const { return entries_.size(); }
  // Returns the node that writes a tensor, or null for an input or a constant. It must not be
  // called after finish(), so a driver may use it in check() but not in compile().
  const Node* producer(TensorId id) const;
  // Returns the nodes that read a tensor, with the same limit as producer().
  std::vector<const Node*> readers(TensorId id) const;
  // Each node comes after the nodes whose outputs it reads.
  const std::vector<Node>& nodes() const { return nodes_; }
  // These are in the order of the pointers that Executable::run() receives.
  const std::vector<GraphInput>& inputs() const { return inputs_; }
  const std::vector<TensorId>& outputs() const { return outputs_; }

 private:
  // A tensor, and the storage that it points to.
  struct Entry {
    Tensor tensor;
    Role role;
    // These three are positions among the nodes. `copier` made the copy that add() last read.
    std::optional<size_t> producer, copier;
    std::vector<size_t> readers;
    ChannelQuant channels;
    std::vector<uint8_t> bytes;
    std::function<std::vector<uint8_t>()> make;
  };

  TensorRef addEntry(const Tensor& tensor, Role role);
  TensorRef addNode(Kind kind, const TensorRefs& inputs, const Tensor& output,
                    const NodeParameters& parameters);
  // Returns the output of an earlier node for another use, if the driver accepts that node.
  TensorRef reused(size_t position);
  // Like copy(), but copies each tensor only once.
  TensorRef sharedCopy(TensorRef value);
  bool isHighRankReshape(const Node& node) const;

  const Driver& driver_;
  Result<void> status_;
  uint32_t operation_ = 0;
  // A deque keeps references to its entries valid as it grows.
  std::deque<Entry> entries_;
  std::vector<Node> nodes_;
  // A node's kind, input and parameters, and the type, scale and zero point of its output.
  using Variant = std::tuple<Kind, TensorId, Integers, OperandType, float, int32_t>;
  // The position of each transpose, conversion and pool among the nodes.
  std::map<Variant, size_t> variants_;
  std::vector<GraphInput> inputs_;
  std::vector<TensorId> outputs_;
};

inline const Tensor& TensorRef::tensor() const { return graph->tensor(id); }

}  // namespace nnsl::npu
