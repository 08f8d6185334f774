#pragma once

#include <functional>
#include <string>

#include "base/result.h"

namespace nnsl::conformance {

// How a test that did not fail ends. Without a reason it passed; with one it is skipped.
struct Ending {
  std::string skipReason;
};

using Verdict = Result<Ending>;

inline Ending passed() { return {}; }

// The words by which VTS, and so its users' tools, tell an unsupported model from other skips.
inline Ending unsupported(const std::string& reason) {
  return {"Early termination of test because vendor service does not support it: " + reason};
}

struct Test {
  std::string suite, name;
  std::function<Verdict()> run;
};

}  // namespace nnsl::conformance
