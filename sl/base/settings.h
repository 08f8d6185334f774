// The library's settings. Setting `name` is read from the variable NNSL_<NAME>, or else from the
// Android property vendor.nnsl.<name>. docs/library.md describes each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace nnsl {

struct Setting {
  const char* name;

  // The value, or nothing if the setting is unset or empty.
  std::optional<std::string> text() const;
  // Whether the setting is set to anything but 0.
  bool isOn() const { return text().value_or("0") != "0"; }
  // The value split at commas and spaces.
  std::vector<std::string> list() const;
  // Fails, naming the setting, unless it is unset or a whole number from `low` to `high`.
  Result<int> number(int fallback, int low, int high) const;
  // The name of the environment variable, for messages.
  std::string variable() const;
};

namespace settings {

constexpr Setting kBinderLibrary{"binder_library"};
constexpr Setting kDevices{"devices"};
constexpr Setting kFaults{"faults"};
constexpr Setting kIsa{"isa"};
constexpr Setting kHome{"home"};
constexpr Setting kLibrary{"library"};
constexpr Setting kLog{"log"};
constexpr Setting kProfile{"profile"};
constexpr Setting kQnnLog{"qnn_log"};
constexpr Setting kQnnOpPackages{"qnn_op_packages"};
constexpr Setting kQnnOptimization{"qnn_optimization"};
constexpr Setting kQnnSdk{"qnn_sdk"};
constexpr Setting kQnnSoc{"qnn_soc"};
constexpr Setting kShimFolder{"shim_dir"};
constexpr Setting kSocket{"socket"};
constexpr Setting kThreads{"threads"};
constexpr Setting kTrace{"trace"};
constexpr Setting kVerify{"verify"};
constexpr Setting kVsiChip{"vsi_chip"};

}  // namespace settings
}  // namespace nnsl
