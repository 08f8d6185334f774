#include "backends/qnn/session.h"

#include "base/settings.h"
#include "base/shared_library.h"

namespace nnsl::qnn {
namespace {

struct Soc {
  const char* name;
  uint32_t model, architecture;
};

constexpr Soc kSocs[]{{"SM8350", 30, 68}, {"SA8295", 39, 68},   {"SM8450", 36, 69},
                      {"SM8475", 42, 69}, {"SXR2230P", 53, 69}, {"SM8550", 43, 73},
                      {"SA8255", 52, 73}, {"SC8380XP", 60, 73}, {"QCS9100", 77, 73},
                      {"SM8650", 57, 75}, {"SM8750", 69, 79},   {"SXR2330P", 75, 79},
                      {"SM8850", 87, 81}};
constexpr const char* kEmulatedSoc = "SM8650";
// Qualcomm builds its HTP library for x86-64 only as an emulator.
#ifdef __x86_64__
constexpr bool kIsEmulator = true;
#else
constexpr bool kIsEmulator = false;
#endif

Result<const Soc*> findSoc(const std::string& name) {
  std::string known;
  for (const Soc& soc : kSocs) {
    if (strcasecmp(soc.name, name.c_str()) == 0) return &soc;
    known += concat(" ", soc.name);
  }
  return badData("there is no SoC '", name, "'; there are", known);
}

std::optional<SharedMemoryApi> findSharedMemory() {
  const auto library = SharedLibrary::open("libcdsprpc.so");
  if (!library.ok()) return std::nullopt;
  const SharedMemoryApi api{library->find<void*(int, uint32_t, int)>("rpcmem_alloc"),
                            library->find<int(void*)>("rpcmem_to_fd"),
                            library->find<void(void*)>("rpcmem_free")};
  return api.allocate && api.descriptorOf && api.free ? std::optional(api) : std::nullopt;
}

}  // namespace

Result<std::unique_ptr<Session>> Session::open(Backend kind) {
  NNSL_ASSIGN(const Provider* provider, loadProvider(kind));
  std::unique_ptr<Session> session(new Session(provider->functions, kind));
  const Interface& functions = provider->functions;
  NNSL_ASSIGN(const int level, settings::kQnnLog.number(1, 1, 5));
  NNSL_TRY(NNSL_QNN_CALL(functions, logCreate, forwardLog, level, &session->log));
  NNSL_TRY(NNSL_QNN_CALL(functions, backendCreate, session->log, nullptr, &session->backend));
  const char* build = nullptr;
  NNSL_TRY(NNSL_QNN_CALL(functions, backendGetBuildId, &build));
  session->description = concat("QNN ", build ? build : "");
  NNSL_TRY(session->registerOpPackages());
  if (kind == Backend::Htp) {
    NNSL_TRY(session->createDevice());
    NNSL_ASSIGN(session->power, PowerVote::create(functions));
    session->sharedMemory = findSharedMemory();
  }
  return session;
}

Session::~Session() {
  power.reset();
  if (device && functions.deviceFree) functions.deviceFree(device);
  if (backend && functions.backendFree) functions.backendFree(backend);
  if (log && functions.logFree) functions.logFree(log);
}

Result<void> Session::registerOpPackages() {
  for (const std::string& package : settings::kQnnOpPackages.list()) {
    const size_t first = package.find(':'), second = package.find(':', first + 1);
    NNSL_CHECK(first != std::string::npos, settings::kQnnOpPackages.variable(),
               " takes PATH:PROVIDER[:TARGET], not ", package);
    const std::string path = package.substr(0, first),
                      provider = package.substr(first + 1, second - first - 1);
    const char* target = second == std::string::npos ? nullptr : &package[second + 1];
    const auto done = NNSL_QNN_CALL(functions, backendRegisterOpPackage, backend, path.c_str(),
                                    provider.c_str(), target);
    if (!done.ok()) return within(done.error(), path);
  }
  return {};
}

Result<void> Session::createDevice() {
  const auto chosen = settings::kQnnSoc.text();
  if (chosen.value_or(kIsEmulator ? kEmulatedSoc : "auto") == "auto") {
    NNSL_TRY(NNSL_QNN_CALL(functions, deviceCreate, log, nullptr, &device));
    description += concat(kIsEmulator ? " emulator" : "", describeChip());
    return {};
  }
  NNSL_ASSIGN(const Soc* soc, findSoc(chosen.value_or(kEmulatedSoc)));
  // Older SDKs read the model from the second word, and newer ones from the third.
  const uint32_t option[8]{0, soc->model, soc->model};
  const Config config{0, reinterpret_cast<uintptr_t>(option), {}};
  const Config* configs[]{&config, nullptr};
  NNSL_TRY(NNSL_QNN_CALL(functions, deviceCreate, log, configs, &device));
  description += concat(kIsEmulator ? " emulator of " : " for ", soc->name, " (Hexagon v",
                        soc->architecture, ")");
  return {};
}

std::string Session::describeChip() const {
  const Platform* platform = nullptr;
  if (!NNSL_QNN_CALL(functions, deviceGetPlatformInfo, log, &platform).ok() || !platform) return "";
  std::string text;
  if (const HtpChip* chip = platform->deviceCount > 0 ? platform->devices[0].chip : nullptr) {
    const auto soc = std::find_if(std::begin(kSocs), std::end(kSocs),
                                  [&](const Soc& each) { return each.model == chip->socModel; });
    text = concat(" on ", soc == std::end(kSocs) ? concat("SoC ", chip->socModel) : soc->name,
                  " (Hexagon v", chip->architecture, ", ", chip->vtcmMegabytes, " MB of VTCM)");
  }
  if (functions.deviceFreePlatformInfo) functions.deviceFreePlatformInfo(log, platform);
  return text;
}

}  // namespace nnsl::qnn
