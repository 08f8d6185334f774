// GoogleTest's flags and variables, as far as they choose tests and output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace nnsl::conformance {

struct GtestFlags {
  std::string filter = "*";
  std::string output;
  bool listsTests = false;
  int repeat = 1;
  int shardCount = 1, shardIndex = 0;

  // Returns the arguments that are not GoogleTest's.
  Result<std::vector<std::string>> read(const std::vector<std::string>& arguments);
  bool selects(std::string_view name) const;

 private:
  Result<void> set(std::string_view argument, bool inFile);
};

}  // namespace nnsl::conformance
