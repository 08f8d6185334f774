#include "backends/npu/faults.h"

#include "base/settings.h"

namespace nnsl::npu {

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
