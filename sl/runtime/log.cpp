#include "runtime/log.h"

#include <atomic>

#include "base/platform.h"
#include "base/settings.h"

namespace nnsl::runtime {
namespace {

std::atomic<bool> wanted{true};

}  // namespace

void log(const std::string& line) {
  const auto setting = settings::kLog.text();
  if (setting ? *setting != "0" : wanted.load()) platform::log(line);
}

void setLogging(bool enabled) { wanted = enabled; }

}  // namespace nnsl::runtime
