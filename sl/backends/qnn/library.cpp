// Where QNN's libraries are looked for, how the DSP is told to find its part of them, and how QNN's
// errors are worded.
#include "backends/qnn/library.h"

#include <dirent.h>
#include <fnmatch.h>

#include <cstdio>
#include <memory>
#include <sstream>

#include "backends/npu/vendor_files.h"
#include "base/platform.h"
#include "base/sdk_folder.h"
#include "base/settings.h"

namespace nnsl::qnn {
namespace {

// Every slot that nnsl uses has existed since API 2.20. Only API 2.40 has been tested.
constexpr uint32_t kMajor = 2, kOldestMinor = 20, kTestedMinor = 40;
// The folders in which the DSP's loader looks if ADSP_LIBRARY_PATH is not set.
constexpr const char* kDspFolders[]{"/vendor/dsp/cdsp", "/vendor/lib/rfsa/adsp",
                                    "/system/lib/rfsa/adsp", "/dsp"};
// The libraries that QNN loads later by their bare names.
constexpr const char* kCompanions[]{"libQnnHtpPrepare.so", "libQnnSystem.so",
                                    "libQnnHtpV[0-9][0-9]Stub.so", "libQnnDspV[0-9][0-9]Stub.so"};
// The folders of an SDK's `lib` that can hold libraries for this system, the newest first.
#if defined(__ANDROID__)
constexpr const char* kSdkTargets[]{"aarch64-android"};
#elif defined(__aarch64__)
constexpr const char* kSdkTargets[]{"aarch64-oe-linux-gcc11.2", "aarch64-ubuntu-gcc9.4",
                                    "aarch64-oe-linux-gcc9.3", "aarch64-oe-linux-gcc8.2"};
#else
constexpr const char* kSdkTargets[]{"x86_64-linux-clang"};
#endif

thread_local char firstLoggedError[256];

const char* libraryName(Backend backend) {
  switch (backend) {
    case Backend::Cpu:
      return "libQnnCpu.so";
    case Backend::Gpu:
      return "libQnnGpu.so";
    case Backend::Dsp:
      return "libQnnDsp.so";
    case Backend::Htp:
      break;
  }
  return "libQnnHtp.so";
}

const char* adviceForMissing(Backend backend) {
  if (!npu::kCanInstallSimulators)
    return "deploy a bundle from `nnsl build --qnn-sdk DIR`, or name QNN's folder in NNSL_QNN_SDK";
  return backend == Backend::Htp ? "run `nnsl sdk install qnn`, or set QNN_SDK_ROOT"
                                 : "set QNN_SDK_ROOT";
}

// This is where `nnsl sdk install qnn` puts the emulator.
std::string emulatorFolder() { return sdkFolder("qnn") + "/onnxruntime_qnn"; }

// Returns the folder that holds a back end's library.
Result<std::string> findFolder(Backend backend) {
  const char* name = libraryName(backend);
  // A deploy puts QNN into the folder "nnsl" beside libnnsl.so, so that a phone keeps its own copy
  // in /vendor/lib64. Ours must therefore be tried first.
  std::vector<std::string> folders{
      ownFolder() + "/nnsl", ownFolder(), ownFolder() + "/onnxruntime_qnn", emulatorFolder(),
      "/vendor/lib64",       "/usr/lib",  "/usr/lib/aarch64-linux-gnu"};
#ifdef __aarch64__
  // nnsl's tools may run on the board itself, and have installed QNN there.
  folders.insert(folders.begin() + 3, sdkFolder("qnn-aarch64") + "/onnxruntime_qnn");
#endif
  const char* variable = std::getenv("QNN_SDK_ROOT");
  const std::string root = settings::kQnnSdk.text().value_or(variable ? variable : "");
  if (!root.empty()) {
    folders.clear();
    for (const char* target : kSdkTargets) folders.push_back(concat(root, "/lib/", target));
    folders.push_back(root);
  }
  for (const std::string& folder : folders) {
    if (npu::exists(concat(folder, "/", name))) return folder;
  }
  if (!root.empty()) return badData(name, " is not in ", folders[0], " or ", root);
  return badData(name, " is not installed; ", adviceForMissing(backend));
}

// The skeleton is the half of QNN that runs on the DSP. The DSP's loader ignores LD_LIBRARY_PATH.
// It searches DSP_LIBRARY_PATH if that is set, and otherwise ADSP_LIBRARY_PATH; their separator is
// the semicolon. This puts the user's own folders first, then `folder`, and the system's last,
// since those may hold another release's skeleton. On Linux the loader appends the system's itself.
void letDspFindSkeletons(const std::string& folder, const char* name) {
  const char* variable = std::getenv(name);
  const std::string before = variable ? variable : "";
  std::string given = before;
  std::replace(given.begin(), given.end(), ':', ';');
  std::istringstream entries(given);
  std::string path;
  for (std::string entry; std::getline(entries, entry, ';');) {
    const bool isSystem = std::count(std::begin(kDspFolders), std::end(kDspFolders), entry) > 0;
    if (!entry.empty() && entry != folder && !isSystem) path += entry + ";";
  }
  path += folder;
  for (const char* system : kDspFolders) path += concat(";", system);
  if (path != before) setenv(name, path.c_str(), true);
}

// A service that init starts ignores LD_LIBRARY_PATH. So when QNN asks for a companion by its bare
// name, it would get none, or the phone's own from another release. A library that is already
// loaded is matched by name first, so this loads those in `folder` by their full paths. One that
// does not load may be for another chip; if QNN needs it, QNN reports that.
void preloadCompanions(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return;
  while (const dirent* entry = readdir(listing.get())) {
    for (const char* pattern : kCompanions) {
      if (fnmatch(pattern, entry->d_name, 0) == 0)
        (void)SharedLibrary::open(concat(folder, "/", entry->d_name));
    }
  }
}

ResultCode resultCodeOf(uint32_t qnnCode) {
  constexpr uint32_t kOutOfMemory = 1002, kDspRestarted = 1007, kDspLost = 1011;
  if (qnnCode == kOutOfMemory) return ResultCode::OUT_OF_MEMORY;
  if (qnnCode == kDspRestarted || qnnCode == kDspLost) return ResultCode::UNAVAILABLE_DEVICE;
  return ResultCode::OP_FAILED;
}

}  // namespace

bool isInstalledEmulator(Backend backend) {
  const auto folder = findFolder(backend);
  return npu::kCanInstallSimulators && backend == Backend::Htp && folder.ok() &&
         *folder == emulatorFolder();
}

Result<const Provider*> loadProvider(Backend backend) {
  NNSL_CHECK(sizeof(void*) == 8, "the QNN back end needs a 64-bit process");
  NNSL_ASSIGN(const std::string folder, findFolder(backend));
  if (runsOnHexagon(backend)) {
    // Old releases of the loader know only the first variable, so both are kept right.
    letDspFindSkeletons(folder, "ADSP_LIBRARY_PATH");
    if (std::getenv("DSP_LIBRARY_PATH")) letDspFindSkeletons(folder, "DSP_LIBRARY_PATH");
    preloadCompanions(folder);
  }
  const std::string path = concat(folder, "/", libraryName(backend));
  NNSL_ASSIGN(const SharedLibrary library, npu::openQuietly(path));
  const Provider* const* providers = nullptr;
  uint32_t count = 0;
  NNSL_TRY(call({}, "QnnInterface_getProviders",
                library.find<GetProviders>("QnnInterface_getProviders"), &providers, &count));
  std::string offered;
  for (const Provider* provider : Span<const Provider* const>(providers, providers ? count : 0)) {
    const Version version = provider->core;
    offered += concat(" ", version.major, ".", version.minor);
    if (version.major != kMajor || version.minor < kOldestMinor) continue;
    if (version.minor != kTestedMinor)
      platform::log(concat(path, " has QNN's API ", kMajor, ".", version.minor,
                           ", and nnsl is tested only with ", kMajor, ".", kTestedMinor));
    return provider;
  }
  return badData(path, " has no provider of QNN's API ", kMajor, ".", kOldestMinor, " or a later ",
                 kMajor, ".x; it has", offered.empty() ? " none" : offered);
}

Result<void> checked(const Interface& functions, const char* step, Status status) {
  const bool hasLoggedError = firstLoggedError[0] != 0;
  const std::string logged = status && hasLoggedError ? concat("; ", firstLoggedError) : "";
  firstLoggedError[0] = 0;
  if (status == 0) return {};
  const char* name = nullptr;
  if (functions.errorGetMessage) functions.errorGetMessage(status, &name);
  const uint32_t code = status & 0xffff;
  return fail(resultCodeOf(code), "QNN's ", step, " failed with ", code,
              name ? concat(" (", name, ")") : "", logged);
}

void forwardLog(const char* format, uint32_t level, uint64_t, va_list arguments) {
  static const bool isWanted = settings::kQnnLog.text().has_value();
  char line[sizeof firstLoggedError];
  std::vsnprintf(line, sizeof line, format, arguments);
  line[std::strcspn(line, "\n")] = 0;
  // Level 1 is an error. The first one names the cause, and later ones only follow from it.
  if (level == 1 && !firstLoggedError[0]) std::memcpy(firstLoggedError, line, sizeof line);
  if (isWanted) platform::log(concat("QNN: ", line));
}

}  // namespace nnsl::qnn
