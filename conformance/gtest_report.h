#pragma once

#include <vector>

#include "base/clock.h"
#include "conformance/test.h"

namespace nnsl::conformance {

struct Finished {
  const Test* test;
  Verdict verdict;
  Nanos duration;

  bool isSkipped() const { return verdict.ok() && !verdict->skipReason.empty(); }
};

// Writes what `--gtest_output=xml[:PATH]` or `json[:PATH]` asks for. A suite's results are
// adjacent.
Result<void> writeReport(const std::string& request, const std::vector<Finished>& results);

}  // namespace nnsl::conformance
