#include "backends/npu/faults.h"

#include "base/settings.h"

namespace nnsl::npu {

bool Site::comesFrom(Kind kind) const {
  const Node* before = graph.producer(node.inputs[0]);
  while (before && Site{graph, *before}.is({Kind::Reshape, Kind::Transpose, Kind::Convert}))
    before = graph.producer(before->inputs[0]);
  return before && before->kind == kind;
}

bool Site::isPaddedWindow() const {
  return node.kind >= Kind::Convolution && node.kind <= Kind::MaxPool &&
         std::any_of(&node.integers[0], &node.integers[4], [](int32_t each) { return each != 0; });
}

Faults::Faults(Span<const Fault> table, const std::string& version) {
  for (const Fault& fault : table) {
    bool holds = version.find(fault.seenOn) != std::string::npos;
    for (const std::string& word : settings::kFaults.list()) {
      const std::string name = word.substr(word[0] == '-');
      if (name == fault.name || name == "all") holds = word[0] != '-';
    }
    if (holds) active_.push_back(fault);
  }
}

Result<void> Faults::check(const Graph& graph, const Node& node) const {
  for (const Fault& fault : active_) {
    NNSL_CHECK(!fault.isAt({graph, node}), fault.effect, " (driver fault ", fault.name, ")");
  }
  return {};
}

}  // namespace nnsl::npu
