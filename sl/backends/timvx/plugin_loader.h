#pragma once

#include <mutex>

#include "backends/timvx/plugin/abi.h"
#include "base/result.h"

namespace nnsl::timvx {

struct Plugin {
  const PluginApi* api;
  // What runs the graphs. A network binary is good only for the same.
  std::string target;
  uint32_t deviceCount;
};

// Loads the plug-in once, from beside this library, or else from where `nnsl sdk install` puts it.
Result<Plugin> loadedPlugin();

// TIM-VX is not safe from two threads, even with a context each.
inline std::mutex driverMutex;

template <typename Function, typename... Arguments>
Result<void> callDriver(Function function, Arguments... arguments) {
  const char* failure = function(arguments...);
  return failure ? opFailed(failure) : Result<void>();
}

}  // namespace nnsl::timvx
