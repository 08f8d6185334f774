// Loading the plug-in that is linked to TIM-VX, and calling it safely.
#pragma once

#include <mutex>

#include "backends/timvx/plugin/abi.h"
#include "base/result.h"

namespace nnsl::timvx {

struct Plugin {
  const PluginApi* api;
  // Names the driver and the chip. A network binary is valid only for the same target.
  std::string target;
  uint32_t deviceCount;
  // Whether the OpenVX driver runs on VeriSilicon's simulator.
  bool isSimulated;
  // This is null if the plug-in has every kind of node.
  LacksKind* lacksKind;
};

// Whether loadedPlugin() would load the simulator of `nnsl sdk install`. This loads nothing.
bool isInstalledSimulator();

// Returns the plug-in, or why it cannot be used. The first call loads it for the life of the
// process, from beside this library or else from the folder of `nnsl sdk install`.
Result<Plugin> loadedPlugin();

// Every call of the plug-in holds this. TIM-VX is not thread-safe, even with a context for each
// thread.
inline std::mutex driverMutex;

// Calls a function of PluginApi, and turns its message into an error.
template <typename Function, typename... Arguments>
Result<void> callDriver(Function function, Arguments... arguments) {
  const char* failure = function(arguments...);
  return failure ? opFailed(failure) : Result<void>();
}

}  // namespace nnsl::timvx
