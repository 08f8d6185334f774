// Finds the plug-in, sets the variables that its driver reads, and checks that an NPU is really
// there.
#include "backends/timvx/plugin_loader.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdlib>

#include "backends/npu/node_times.h"
#include "backends/npu/vendor_files.h"
#include "backends/timvx/profile.h"
#include "base/fingerprint.h"
#include "base/guard.h"
#include "base/sdk_folder.h"
#include "base/settings.h"
#include "model/memory.h"

namespace nnsl::timvx {
namespace {

constexpr const char* kPluginName = "libnnsl_timvx.so";
constexpr const char* kSimulatorFolder = "timvx-simulator";
// This is the NPU of NXP's i.MX 8M Plus.
constexpr const char* kDefaultChip = "VIP8000NANOSI_PLUS_PID0X9F";
// Without a limit, the simulator fills 4 GB of memory as it starts.
constexpr const char* kSimulatorMemory = "268435456";
// Each compiled matrix product takes one of the driver's kernel slots for the life of the process.
// Once the default 1,024 are used up, every new kind of kernel fails to compile, or crashes.
constexpr const char* kKernelSlots = "262144";

// The simulator reads these variables as it loads. Values that the user has set are kept.
void configureSimulator(const std::string& folder) {
  setenv("VIVANTE_SDK_DIR", folder.c_str(), false);
  setenv("VSIMULATOR_CONTIGUOUS_SIZE", kSimulatorMemory, false);
  const auto chip = settings::kVsiChip.text();
  setenv("VSIMULATOR_CONFIG", chip.value_or(kDefaultChip).c_str(), chip.has_value());
}

Result<std::shared_ptr<Memory>> mappedFile(const std::string& path, const char* failure) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status;
  NNSL_CHECK(fstat(file.get(), &status) == 0, failure);
  return Memory::map(status.st_size, PROT_READ, file.get(), 0);
}

// For a name that it does not know, the simulator only prints a warning and takes another chip. It
// has no call that lists its chips, so the name is looked for among the strings of its library.
Result<void> checkSimulatedChip(const std::string& folder) {
  const auto chip = settings::kVsiChip.text();
  if (!chip) return {};
  const std::string path = folder + "/lib/libEmulator.so";
  NNSL_ASSIGN(const auto library, mappedFile(path, "the simulator has no libEmulator.so"));
  const std::string_view bytes(reinterpret_cast<const char*>(library->data()), library->size());
  NNSL_CHECK(chip->find("_PID") != std::string::npos && bytes.find(*chip + '\0') != bytes.npos,
             "the simulator has no chip ", *chip, "; `strings ", path, " | grep _PID` lists them");
  return {};
}

// The simulator's build of the driver is linked to the emulator library, and a board's is not.
bool isEmulatorLoaded() { return dlopen("libEmulator.so", RTLD_NOW | RTLD_NOLOAD) != nullptr; }

std::string simulatedChip() {
  const char* chip = std::getenv("VSIMULATOR_CONFIG");
  return concat("simulator of ", chip ? chip : "its default chip");
}

// VeriSilicon's user-space driver (libGAL) calls exit() if it cannot open its kernel driver at one
// of these two paths. So they are tried here first.
Result<void> checkKernelDriver() {
  for (const char* node : {"/dev/galcore", "/dev/graphics/galcore"}) {
    if (UniqueFd(open(node, O_RDWR | O_CLOEXEC)).valid()) return {};
    if (errno != ENOENT) return systemError("cannot open the NPU's kernel driver ", node);
  }
  return opFailed("the NPU's kernel driver is not loaded: there is no /dev/galcore");
}

// TIM-VX does not report a driver that fails to start, and crashes later instead. So this opens an
// OpenVX context itself. The driver shares one context among its callers, and it stays open.
Result<void> openHardware(const SharedLibrary& plugin) {
  if (plugin.find<void>("gcoOS_Construct")) NNSL_TRY(checkKernelDriver());
  auto* createContext = plugin.find<void*()>("vxCreateContext");
  auto* getStatus = plugin.find<int32_t(void*)>("vxGetStatus");
  if (!createContext || !getStatus) return {};
  const int32_t status = getStatus(createContext());
  if (status != 0)
    return opFailed("the OpenVX driver cannot open the NPU: vxCreateContext failed with status ",
                    status);
  return {};
}

const char* howToBuildPlugin() {
  return npu::kCanInstallSimulators
             ? "`nnsl sdk install timvx` builds it with the simulator"
             : "`nnsl build` builds it into a bundle, from --viv-sdk or a sysroot with TIM-VX";
}

// The driver reports no version, so a digest of its file stands in for one.
Result<uint32_t> driverDigest(const SharedLibrary& plugin) {
  const std::string path = fileHolding(plugin.find<void>("vxCreateContext"));
  NNSL_ASSIGN(const auto bytes,
              mappedFile(path, "TIM-VX has no OpenVX driver whose file can be read"));
  return static_cast<uint32_t>(fingerprint({bytes->data(), bytes->size()}));
}

Result<Plugin> loadPlugin() {
  for (const std::string& folder : {ownFolder(), sdkFolder("timvx")}) {
    const std::string path = concat(folder, "/", kPluginName),
                      simulator = concat(folder, "/", kSimulatorFolder);
    if (!npu::exists(path)) continue;
    if (npu::exists(simulator)) {
      NNSL_TRY(checkSimulatedChip(simulator));
      configureSimulator(simulator);
    }
    setenv("VIV_VX_DYNAMIC_KERNEL_COUNT", kKernelSlots, false);
    if (npu::isProfiling()) enableProfiler();
    NNSL_ASSIGN(const SharedLibrary library, SharedLibrary::open(path));
    auto* entryPoint = library.find<const PluginApi*()>(kPluginEntryPoint);
    NNSL_CHECK(entryPoint && entryPoint()->version == kAbiVersion, path,
               " was built for another version of nnsl, so rebuild it: ", howToBuildPlugin());
    NNSL_ASSIGN(const uint32_t digest, driverDigest(library));
    Plugin plugin{};
    plugin.api = entryPoint();
    plugin.lacksKind = library.find<LacksKind>(kLacksKindEntryPoint);
    plugin.isSimulated = isEmulatorLoaded();
    plugin.target = concat("TIM-VX with driver ", digest, " on ",
                           plugin.isSimulated ? simulatedChip() : "hardware");
    if (!plugin.isSimulated) NNSL_TRY(openHardware(library));
    NNSL_TRY(callDriver(plugin.api->countDevices, &plugin.deviceCount));
    NNSL_CHECK(plugin.deviceCount > 0, "TIM-VX lists no device");
    return plugin;
  }
  return badData(kPluginName, " is not installed; ", howToBuildPlugin());
}

}  // namespace

bool isInstalledSimulator() {
  const std::string folder = sdkFolder("timvx");
  return npu::kCanInstallSimulators && !npu::exists(concat(ownFolder(), "/", kPluginName)) &&
         npu::exists(concat(folder, "/", kPluginName)) &&
         npu::exists(concat(folder, "/", kSimulatorFolder));
}

Result<Plugin> loadedPlugin() {
  static const auto& plugin = *new Result<Plugin>(guarded(loadPlugin));
  return plugin;
}

}  // namespace nnsl::timvx
