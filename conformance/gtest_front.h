#pragma once

#include <vector>

#include "conformance/gtest_flags.h"
#include "conformance/test.h"

namespace nnsl::conformance {

// Lists or runs the tests that the flags select, and prints as GoogleTest does. A suite's tests are
// adjacent. Returns whether none failed.
Result<bool> runTests(const std::vector<Test>& tests, const GtestFlags& flags);

}  // namespace nnsl::conformance
