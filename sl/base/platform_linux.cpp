#include <sys/eventfd.h>

#include <cstdio>

#include "base/platform.h"

namespace nnsl::platform {

std::optional<std::string> property(const std::string&) { return std::nullopt; }

void log(const std::string& line) { std::fprintf(stderr, "nnsl: %s\n", line.c_str()); }

UniqueFd createFence() { return UniqueFd(eventfd(0, EFD_CLOEXEC)); }

}  // namespace nnsl::platform
