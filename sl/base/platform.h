// All that differs between Android and Linux.
#pragma once

#include <optional>
#include <string>

#include "base/unique_fd.h"

namespace nnsl::platform {

// A system property. Linux has none.
std::optional<std::string> property(const std::string& name);

// Writes a line to logcat, or to standard error on Linux.
void log(const std::string& line);

// An eventfd to hand out as a sync fence. Invalid on Android, where only kernel drivers can make a
// fence that all its users accept.
UniqueFd createFence();

}  // namespace nnsl::platform
