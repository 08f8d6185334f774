#include "backends/timvx/plugin_loader.h"

#include <unistd.h>

#include <cstdlib>

#include "base/settings.h"
#include "base/shared_library.h"

namespace nnsl::timvx {
namespace {

constexpr const char* kPluginName = "libnnsl_timvx.so";
constexpr const char* kSimulatorFolder = "timvx-simulator";
// The NPU of NXP's i.MX 8M Plus.
constexpr const char* kDefaultChip = "VIP8000NANOSI_PLUS_PID0X9F";
// Without a limit, the simulator fills 4 GB as it starts.
constexpr const char* kSimulatorMemory = "268435456";

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// As nnsl.paths.cache_dir() finds it.
std::string cacheFolder() {
  if (const auto home = settings::kHome.text()) return *home + "/cache";
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  return cache && *cache ? concat(cache, "/nnsl") : concat(home ? home : "", "/.cache/nnsl");
}

// The simulator reads these as it loads. What the user has set stays.
std::string configureSimulator(const std::string& folder) {
  setenv("VIVANTE_SDK_DIR", folder.c_str(), false);
  setenv("VSIMULATOR_CONTIGUOUS_SIZE", kSimulatorMemory, false);
  setenv("VSIMULATOR_CONFIG", kDefaultChip, false);
  return concat("simulator of ", std::getenv("VSIMULATOR_CONFIG"));
}

}  // namespace

Result<Plugin> loadPlugin() {
  for (const std::string& folder : {ownFolder(), cacheFolder() + "/sdk/timvx"}) {
    const std::string path = concat(folder, "/", kPluginName),
                      simulator = concat(folder, "/", kSimulatorFolder);
    if (!exists(path)) continue;
    const std::string target = exists(simulator) ? configureSimulator(simulator) : "hardware";
    NNSL_ASSIGN(const SharedLibrary library, SharedLibrary::open(path));
    auto* entryPoint = library.find<const PluginApi*()>(kPluginEntryPoint);
    NNSL_CHECK(entryPoint && entryPoint()->version == kAbiVersion, path,
               " was built for another version of nnsl; run `nnsl sdk install timvx` again");
    return Plugin{entryPoint(), target};
  }
  return badData(kPluginName,
                 " is not installed; `nnsl sdk install timvx` builds it with the simulator");
}

}  // namespace nnsl::timvx
