// Loads a support library, describes its devices, and asks them what they support.
#include "ndk/library_device.h"

#include <cctype>

#include "consumer/device_info.h"
#include "ndk/library_program.h"
#include "ndk/table.h"
#include "runtime/assignment.h"

namespace nnsl::ndk {
namespace {

using consumer::DeviceEntry;
using consumer::SupportLibrary;

constexpr uint32_t kMaxCacheFiles = 32;

// Many support libraries export their functions under the NDK's names. On Linux the dynamic linker
// then fills their table with our functions of the same names, which would call the table again.
// This returns a copy of the table with the library's own functions in those slots.
Result<SupportLibrary> openUninterposed(const std::string& path) {
  NNSL_ASSIGN(const auto opened, SupportLibrary::open(path));
  NNSL_ASSIGN(const auto file, SharedLibrary::open(path));
  // The table of Android 12 ends before the diagnostic functions, which are not needed here.
  auto table = std::make_unique<abi::Table>();
  std::memcpy(table.get(), &opened.table(), offsetof(abi::Table, CompilationInfo_getSessionId));
  const std::string ownFile = fileHolding(&kTable);
  bool isInterposed = false;
  const auto restore = [&](auto*& function, const char* slot) {
    if (!function || fileHolding(reinterpret_cast<const void*>(function)) != ownFile) return;
    const std::string name = concat("ANeuralNetworks", std::islower(slot[0]) ? "_" : "", slot);
    function = file.find<std::remove_reference_t<decltype(*function)>>(name.c_str());
    isInterposed = true;
  };
#define NNSL_RESTORE(result, name, parameters) restore(table->name, #name);
  NNSL_SL_FUNCTIONS(NNSL_RESTORE)
#undef NNSL_RESTORE
  // Like the library, its table is never freed.
  return isInterposed ? SupportLibrary::of(*table.release()) : opened;
}

Result<DeviceInfo> describe(const SupportLibrary& library, const DeviceEntry& entry) {
  NNSL_ASSIGN(DeviceInfo info, consumer::readDeviceInfo(library, entry));
  info.featureLevel = std::min(info.featureLevel, kRuntimeFeatureLevel);
  NNSL_CHECK(std::max(info.modelCacheFiles, info.dataCacheFiles) <= kMaxCacheFiles,
             "it asks for more cache files than NNAPI's limit of ", kMaxCacheFiles);
  info.isSimulated = entry.isSimulated;
  info.runsControlFlow = true;
  info.keepsOwnCache = true;
  // Only a library of nnsl's that does the work itself knows about simulators. It traces too.
  info.isTracedElsewhere = entry.isSimulated.has_value();
  return info;
}

// Whether an error is the library's verdict on a model, rather than on its own health.
bool rejectsModel(const Error& error) {
  return error.code == ResultCode::BAD_DATA || error.code == ResultCode::OP_FAILED ||
         error.code == ResultCode::BAD_STATE;
}

class LibraryDevice : public Device {
 public:
  LibraryDevice(SupportLibrary library, const abi::Device* handle, DeviceInfo info)
      : library_(library), handle_(handle), info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }

  Result<void> wait() const override { return NNSL_SL_CALL(library_, Device_wait, handle_); }

  Result<std::vector<Support>> supports(const Model& model) const override {
    auto answers = ask(model);
    return answers.ok() || !rejectsModel(answers.error()) ? answers
                                                          : askOneByOne(model, answers.error());
  }

  Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                           const CompileOptions& options) const override {
    return compileInLibrary(library_, handle_, std::move(model), options);
  }

 private:
  Result<std::vector<Support>> ask(const Model& model) const {
    NNSL_ASSIGN(const auto built, buildInLibrary(library_, model));
    return built.support(handle_);
  }

  // A library refuses to build a model with an operation that is newer than itself. Android's
  // runtime cuts those out before it asks, so the library must still get the other operations.
  Result<std::vector<Support>> askOneByOne(const Model& model, const Error& refusal) const {
    std::vector<Support> answers(model.operations().size(), refusal);
    std::vector<std::vector<uint32_t>> lists;
    for (uint32_t operation = 0; operation < answers.size(); ++operation) {
      if (!isControlFlow(model.operations()[operation].type) && !model.node(operation).defect)
        lists.push_back({operation});
    }
    NNSL_ASSIGN(const auto parts, model.split(lists));
    for (size_t index = 0; index < parts.size(); ++index) {
      const auto answer = ask(*parts[index].model);
      if (!answer.ok() && !rejectsModel(answer.error())) return answer.error();
      answers[lists[index][0]] = answer.ok() ? (*answer)[0] : answer.error();
    }
    return answers;
  }

  SupportLibrary library_;
  const abi::Device* handle_;
  DeviceInfo info_;
};

}  // namespace

Result<std::vector<DeviceCandidate>> libraryCandidates(const std::string& path) {
  NNSL_ASSIGN(const SupportLibrary library, openUninterposed(path));
  NNSL_ASSIGN(const auto entries, library.devices());
  std::vector<DeviceCandidate> candidates;
  for (const DeviceEntry& entry : entries) {
    // The oracle must be independent of the library under test.
    if (entry.name == runtime::kReferenceDeviceName) continue;
    const auto info = describe(library, entry);
    if (!info.ok()) return within(info.error(), entry.name);
    // What a forked child can use is for the library to decide.
    candidates.push_back({entry.name,
                          [library, handle = entry.handle, info = *info] {
                            return std::make_unique<LibraryDevice>(library, handle, info);
                          },
                          AfterFork::Usable});
  }
  std::string reasons;
  for (const consumer::AbsentDevice& absent : library.absentDevices())
    reasons += concat("; ", absent.name, ": ", absent.reason);
  NNSL_CHECK(!candidates.empty(), path, " has no device", reasons);
  return candidates;
}

}  // namespace nnsl::ndk
