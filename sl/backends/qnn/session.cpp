// Opening one of QNN's libraries, and choosing or detecting the chip.
#include "backends/qnn/session.h"

#include "backends/qnn/socs.h"
#include "base/settings.h"
#include "base/shared_library.h"

namespace nnsl::qnn {
namespace {

constexpr const char* kEmulatedSoc = "SM8650";

// No x86 machine has a Hexagon processor, so Qualcomm's x86 builds of those libraries emulate one.
#ifdef __x86_64__
constexpr bool kIsX86 = true;
#else
constexpr bool kIsX86 = false;
#endif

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
    NNSL_ASSIGN(session->optimizationLevel, settings::kQnnOptimization.number(0, 1, 3));
    if (session->optimizationLevel > 0)
      session->description += concat(" at optimization level ", session->optimizationLevel);
    NNSL_ASSIGN(session->power, PowerVote::create(functions, session->mutex));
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

bool Session::isEmulated() const { return kIsX86 && runsOnHexagon(kind); }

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
  const std::string chosen =
      settings::kQnnSoc.text().value_or(isEmulated() ? kEmulatedSoc : "auto");
  if (chosen == "auto") {
    NNSL_TRY(NNSL_QNN_CALL(functions, deviceCreate, log, nullptr, &device));
    description += concat(isEmulated() ? " emulator" : "", describeChip());
    return {};
  }
  NNSL_ASSIGN(const Soc* soc, findSoc(chosen));
  socModel = soc->model;
  // This is the HTP's device option 0, the SoC model. Older SDKs read the model from the second
  // word and newer ones from the third, so it is written to both.
  const uint32_t option[8]{0, soc->model, soc->model};
  const Config config{0, reinterpret_cast<uintptr_t>(option), {}};
  const Config* configs[]{&config, nullptr};
  NNSL_TRY(NNSL_QNN_CALL(functions, deviceCreate, log, configs, &device));
  description += concat(isEmulated() ? " emulator of " : " for ", soc->name, " (Hexagon v",
                        soc->architecture, ")");
  return {};
}

// Returns what QNN says about the board's chip, or an empty string if it says nothing.
std::string Session::describeChip() const {
  const Platform* platform = nullptr;
  if (!NNSL_QNN_CALL(functions, deviceGetPlatformInfo, log, &platform).ok() || !platform) return "";
  std::string text;
  if (const HtpChip* chip = platform->deviceCount > 0 ? platform->devices[0].chip : nullptr) {
    text = concat(" on ", socName(chip->socModel), " (Hexagon v", chip->architecture, ", ",
                  chip->vtcmMegabytes, " MB of VTCM)");
  }
  if (functions.deviceFreePlatformInfo) functions.deviceFreePlatformInfo(log, platform);
  return text;
}

}  // namespace nnsl::qnn
