// All that differs between Android and Linux.
#pragma once

#include <optional>
#include <string>

namespace nnsl::platform {

// A system property. Linux has none.
std::optional<std::string> property(const std::string& name);

// Writes a line to logcat, or to standard error on Linux.
void log(const std::string& line);

}  // namespace nnsl::platform
