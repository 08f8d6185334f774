// The library's settings. Setting `name` is read from the variable NNSL_<NAME>, or else from the
// Android property vendor.nnsl.<name>. docs/library.md describes each.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace nnsl {

struct Setting {
  const char* name;

  // Nothing if it is unset or empty.
  std::optional<std::string> text() const;
  // Fails, naming the setting, unless it is unset or a whole number from `low` to `high`.
  Result<int> number(int fallback, int low, int high) const;
  std::string variable() const;
};

namespace settings {

constexpr Setting kDevices{"devices"};
constexpr Setting kIsa{"isa"};
constexpr Setting kHome{"home"};
constexpr Setting kLog{"log"};
constexpr Setting kShimFolder{"shim_dir"};
constexpr Setting kSocket{"socket"};
constexpr Setting kThreads{"threads"};
constexpr Setting kTrace{"trace"};

}  // namespace settings
}  // namespace nnsl
