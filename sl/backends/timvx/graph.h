// A graph of TIM-VX's operations, put together in NNAPI's terms: shapes start at the slowest axis.
#pragma once

#include <deque>
#include <map>

#include "backends/timvx/plugin/abi.h"
#include "model/model.h"

namespace nnsl::timvx {

// TIM-VX convolves, pools and resizes only with the channels before the rows. A tensor stays that
// way from one such operation to the next, and is transposed only where another needs it.
enum class Layout { AsDeclared, ChannelsFirst };

class Graph {
 public:
  // Which tensor of the graph.
  using Id = uint32_t;

  explicit Graph(const Model& model) : model_(model) {}

  // An input or the output of an operation, in a layout. ChannelsFirst needs rank 4.
  Id read(const Operands& op, size_t position, Layout layout = Layout::AsDeclared);
  Id write(const Operands& op, Layout layout = Layout::AsDeclared);
  // The layout that spares an operation on `count` inputs a transpose.
  Layout cheapestLayout(const Operands& op, size_t count) const;

  // A tensor that is no operand. A constant's data must outlive the graph, unless it is transposed.
  Id add(const Tensor& tensor);
  // With the axes in the order that `permutation` lists.
  Id transposed(Id tensor, const Shape& permutation);
  Id reshaped(Id tensor, const Shape& shape);
  const Tensor& tensor(Id id) const { return entries_[id].tensor; }

  void node(Kind kind, std::vector<Id> inputs, Id output, std::vector<int32_t> integers = {},
            float real = 0);

  // Completes the graph. The view lasts as long as the graph does.
  const GraphView& finish();
  // For each of the view's inputs, its position among the model's.
  const std::vector<size_t>& usedInputs() const { return usedInputs_; }

 private:
  struct Entry {
    Tensor tensor;
    Role role;
    std::vector<uint8_t> ownData;
    ChannelQuant ownChannels;
    std::vector<uint32_t> reversedShape;
  };
  struct Node {
    Kind kind;
    std::vector<Id> inputs;
    Id output;
    std::vector<int32_t> integers;
    float real;
  };

  Id readOperand(uint32_t operand, Layout layout);
  TensorView viewOf(Entry& entry);

  const Model& model_;
  std::deque<Entry> entries_;
  std::vector<Node> nodes_;
  std::map<std::pair<uint32_t, Layout>, Id> operands_;
  std::vector<size_t> usedInputs_;
  std::vector<Id> inputs_, outputs_;
  std::vector<TensorView> tensorViews_;
  std::vector<NodeView> nodeViews_;
  GraphView view_{};
};

// An axis of a tensor of some rank, as TIM-VX counts it in a layout.
int32_t axisIn(Layout layout, uint32_t axis, uint32_t rank);

}  // namespace nnsl::timvx
