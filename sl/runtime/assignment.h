#pragma once

#include <map>
#include <vector>

#include "backends/device.h"

namespace nnsl::runtime {

using Devices = std::vector<const Device*>;

// For each operation of a model and of its subgraphs, the fastest of some devices that supports
// it, or why none does. The device is null for an IF or a WHILE that the runtime sequences.
class Assignment {
 public:
  using Choice = Result<const Device*>;

  static Result<Assignment> create(const Model& model, Devices devices);

  const std::vector<Choice>& of(const Model& graph) const { return choices_.at(&graph); }
  // The first refusal of an operation of the graph.
  Result<void> check(const Model& graph) const;
  // The devices that get any work.
  Devices used() const;

 private:
  Result<void> assign(const Model& graph, const Devices& devices);
  Choice sequence(const Model& graph, size_t operation) const;

  std::map<const Model*, std::vector<Choice>> choices_;
};

}  // namespace nnsl::runtime
