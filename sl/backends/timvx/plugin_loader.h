#pragma once

#include "backends/timvx/plugin/abi.h"
#include "base/result.h"

namespace nnsl::timvx {

struct Plugin {
  const PluginApi* api;
  // What runs the graphs. A network binary is good only for the same.
  std::string target;
};

// Loads the plug-in from beside this library, or else from where `nnsl sdk install` puts it.
Result<Plugin> loadPlugin();

}  // namespace nnsl::timvx
