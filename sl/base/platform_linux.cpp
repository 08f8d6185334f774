// The platform functions for Linux.
#include <cstdio>

#include "base/platform.h"

namespace nnsl::platform {

std::optional<std::string> property(const std::string&) { return std::nullopt; }

void log(const std::string& line) { std::fprintf(stderr, "nnsl: %s\n", line.c_str()); }

void logAndPrint(const std::string& line) { log(line); }

bool allowsUserSpaceFences() { return true; }

}  // namespace nnsl::platform
