// The few functions that differ between Android and Linux. The build links either
// platform_android.cpp or platform_linux.cpp.
#pragma once

#include <optional>
#include <string>

#include "base/unique_fd.h"

namespace nnsl::platform {

// Returns the value of a system property, or nothing if it is unset or empty. Linux has none.
std::optional<std::string> property(const std::string& name);

// Writes a line to logcat, or to standard error on Linux.
void log(const std::string& line);
// Writes a line there, and on Android to standard error too, for a program that a shell may run.
void logAndPrint(const std::string& line);

// Whether an ordinary pollable descriptor may be handed out as a sync fence. On Android it may not:
// clients pass fences on to GPU and display drivers, which accept only the kernel's sync files.
bool allowsUserSpaceFences();

}  // namespace nnsl::platform
