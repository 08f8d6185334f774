// Workarounds for driver faults: nodes that a vendor's driver accepts, and then computes wrongly,
// aborts on or hangs on.
//
// Each back end has a table of its faults. Its Driver::check() refuses a node that would meet one,
// and the lowering then composes the operation in another way, or declines it.
#pragma once

#include "backends/npu/graph.h"
#include "ops/activation.h"

namespace nnsl::npu {

// A node in its unfinished graph, with the questions that faults ask about it.
struct NodeInGraph {
  const LoweredGraph& graph;
  const Node& node;

  const Tensor& in(size_t position = 0) const { return graph.tensor(node.inputs[position]); }
  const Tensor& out() const { return graph.tensor(node.output); }
  // Whether the node is of any of these kinds.
  bool is(std::initializer_list<Kind> kinds) const;
  // Whether the node's data has one of these types.
  bool reads(TypeSet types) const { return types.contains(in(firstDataInput(node.kind)).type); }
  // Whether a node of this kind writes the node's first input.
  bool follows(Kind kind) const;
  // Walks back from an input past nodes of these kinds, each time to the node's first input, and
  // returns the tensor at which that ends.
  TensorId sourcePast(std::initializer_list<Kind> kinds, size_t position = 0) const;
  // Returns the node that writes that tensor, or null if it is an input or a constant.
  const Node* producerPast(std::initializer_list<Kind> kinds, size_t position = 0) const;
  // Whether `matches` is true of a node that writes the first input, or does so through a few
  // element-wise nodes. Drivers move reshapes and slices past those, and so past a copy too.
  bool readsElementsOf(bool (*matches)(const NodeInGraph&)) const;
  // Like follows(), but looks past reshapes, transposes and conversions, which a driver may remove.
  bool comesFrom(Kind kind) const;
  // Returns the nearest node before this one that computes, past those that only move the elements
  // of their first input or convert them between int8 and uint8. It is null if there is none.
  const Node* computedBy(size_t position = 0) const;
  // Whether the node has two inputs, of which exactly one is a constant.
  bool hasConstantOperand() const;
  // Whether one of the node's two inputs is a constant, and a node of one of these kinds computes
  // the other, with or without an activation.
  bool appliesConstantTo(std::initializer_list<Kind> kinds) const;
  // Whether the node is a conversion to an 8-bit range that reaches beyond that of its 8-bit input.
  // If a driver merges it into the node before, that node's result is no longer clamped.
  bool widensRange() const;
  // Whether the node is a convolution or a pool with padding.
  bool isPaddedWindow() const;
  // Whether the node is a convolution or a pool with a stride above 1.
  bool isStridedWindow() const;
};

// Returns the lowest and the highest real value of an 8-bit tensor.
Range<float> realRangeOf(const Tensor& tensor);

// Whether a node is a matrix product that transposes both of its factors.
bool transposesBothFactors(const NodeInGraph& at);

// Whether a node is a power that may meet a base of 0 together with an exponent of 0.
bool mayRaiseZeroToZero(const NodeInGraph& at);

// Where a fault is assumed to exist.
enum class FaultScope { Everywhere, SimulatorOnly };

struct Fault {
  // The name by which the `faults` setting and the manual know it.
  const char* name;
  FaultScope scope;
  // What goes wrong, for the message with which a node is refused.
  const char* effect;
  bool (*affects)(const NodeInGraph&);
};

// The faults that one device avoids.
class Workarounds {
 public:
  // Selects from `table` the faults for which `isDefault` is true. The `faults` setting then
  // overrides that: `name` adds a fault, `-name` removes it, and `all` stands for every name.
  Workarounds(Span<const Fault> table, const std::function<bool(const Fault&)>& isDefault);

  // Fails, naming the fault, if a selected fault affects the node.
  Result<void> check(const LoweredGraph& graph, const Node& node) const;

  // Returns text such as " (faults: -htp-int8)" that says what the setting changed, or an empty
  // string. It belongs in the device's version, so that a binary that was cached with other
  // workarounds is compiled again.
  const std::string& overrides() const { return overrides_; }

 private:
  std::vector<Fault> active_;
  std::string overrides_;
};

}  // namespace nnsl::npu
