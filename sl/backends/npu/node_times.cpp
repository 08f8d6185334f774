// Adds up the costs of each operation's nodes.
#include "backends/npu/node_times.h"

#include <numeric>

#include "base/settings.h"

namespace nnsl::npu {

bool isProfiling() {
  static const bool isOn = settings::kProfile.isOn();
  return isOn;
}

std::vector<StepTime> stepsFromCosts(const LoweredGraph& graph, const std::vector<uint64_t>& costs,
                                     Nanos runTime) {
  const double total = std::accumulate(costs.begin(), costs.end(), 0.0);
  std::vector<StepTime> steps;
  double spent = 0;
  // An operation's nodes follow each other, since operations are lowered one at a time.
  for (size_t node = 0; node < costs.size(); ++node) {
    if (costs[node] == 0) continue;
    const uint32_t operation = graph.nodes()[node].operation;
    if (steps.empty() || steps.back().operation != operation) steps.push_back({operation, 0});
    spent += costs[node];
    steps.back().end = Nanos(runTime * (spent / total));
  }
  return steps;
}

}  // namespace nnsl::npu
