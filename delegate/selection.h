// Decides which nodes the delegate takes. nnsl/analysis/placement.py follows the same rules, so
// that `nnsl explain` can tell the outcome with no TFLite at hand.
#pragma once

#include "plan.h"

namespace nnsl::delegate {

struct Selection {
  // For each node of the plan, why it stays in TFLite, or an empty string if the delegate takes it.
  std::vector<std::string> refusals;
  // TFLite's indexes of the nodes that are taken, and the partitions that they form.
  std::vector<int32_t> taken;
  size_t partitionCount = 0;
};

Result<Selection> selectNodes(Plan& plan, const Host& host);

// Logs how much is taken, and the reason for each node that is not.
void logSelection(const Plan& plan, const Selection& selection);

}  // namespace nnsl::delegate
