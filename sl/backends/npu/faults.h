// What a driver accepts and then miscomputes, aborts on or hangs on.
#pragma once

#include "backends/npu/graph.h"

namespace nnsl::npu {

// A node with its tensors.
struct Site {
  const Graph& graph;
  const Node& node;

  const Tensor& in(size_t position = 0) const { return graph.tensor(node.inputs[position]); }
  const Tensor& out() const { return graph.tensor(node.output); }
  bool is(std::initializer_list<Kind> kinds) const {
    return std::count(kinds.begin(), kinds.end(), node.kind) > 0;
  }
  bool follows(Kind kind) const {
    const Node* before = graph.producer(node.inputs[0]);
    return before && before->kind == kind;
  }
  // As follows(), but past the nodes that a driver can drop or merge.
  bool comesFrom(Kind kind) const;
  bool isPaddedWindow() const;
  bool reads(TypeSet types) const { return types.contains(in(node.kind == Kind::Select).type); }
};

struct Fault {
  const char* name;
  // It holds where the device's version, which names the chip and the driver, contains this.
  const char* seenOn;
  const char* effect;
  bool (*isAt)(const Site&);
};

// Those of a table that hold for a device. The setting `faults` overrides that: `name` switches
// one on, `-name` off, and `all` stands for each.
class Faults {
 public:
  Faults(Span<const Fault> table, const std::string& version);
  Result<void> check(const Graph& graph, const Node& node) const;

 private:
  std::vector<Fault> active_;
};

}  // namespace nnsl::npu
