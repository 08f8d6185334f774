// The platform functions for Android. They need API level 29 or later.
#include <android/log.h>
#include <sys/system_properties.h>

#include <cstdio>

#include "base/platform.h"

namespace nnsl::platform {

std::optional<std::string> property(const std::string& name) {
  char value[PROP_VALUE_MAX];
  if (__system_property_get(name.c_str(), value) <= 0) return std::nullopt;
  return value;
}

void log(const std::string& line) { __android_log_write(ANDROID_LOG_WARN, "nnsl", line.c_str()); }

void logAndPrint(const std::string& line) {
  log(line);
  std::fprintf(stderr, "nnsl: %s\n", line.c_str());
}

bool allowsUserSpaceFences() { return false; }

}  // namespace nnsl::platform
