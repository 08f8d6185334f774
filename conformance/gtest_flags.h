// GoogleTest's flags and variables, as far as they choose tests and output.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/result.h"

namespace nnsl::conformance {

struct GtestFlags {
  std::string filter = "*";
  std::string output;
  bool listsTests = false, usesColor = false;
  int repeat = 1;
  int shardCount = 1, shardIndex = 0;

  // Returns the arguments that are not GoogleTest's.
  Result<std::vector<std::string>> read(const std::vector<std::string>& arguments);

 private:
  Result<void> set(std::string_view argument, bool inFile);
};

// A filter, whose text must outlive it. A long list of plain names costs no more than a short one.
class Filter {
 public:
  explicit Filter(std::string_view text);
  bool selects(std::string_view name) const {
    return wanted_.match(name) && !unwanted_.match(name);
  }

 private:
  struct Patterns {
    std::unordered_set<std::string_view> names;
    std::vector<std::string_view> globs;

    void add(std::string_view list);
    bool match(std::string_view name) const;
  };
  Patterns wanted_, unwanted_;
};

}  // namespace nnsl::conformance
