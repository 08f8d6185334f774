// A compilation from a cache must be as right as a fresh one, whatever the files hold.
#include <linux/memfd.h>
#include <sys/syscall.h>

#include "conformance/groups/groups.h"

namespace nnsl::conformance {
namespace {

constexpr uint32_t kMostCacheFiles = 32;

class CachedRuns {
 public:
  CachedRuns(const Target& target, uint32_t modelFiles, uint32_t dataFiles)
      : target_(target), modelFiles_(modelFiles) {
    while (files_.size() < modelFiles + dataFiles) {
      fds_.push_back(files_.emplace_back(syscall(SYS_memfd_create, "cache", MFD_CLOEXEC)).get());
    }
  }

  Result<void> run(const Case& each, const char* stage) const {
    const uint8_t token[kCacheTokenSize] = {1};
    for (const int fd : fds_) lseek(fd, 0, SEEK_SET);
    const auto compiled = compile(target_, each.model, [&](abi::Compilation* compilation) {
      return NNSL_SL_CALL(target_.library, Compilation_setCachingFromFds, compilation, fds_.data(),
                          modelFiles_, fds_.data() + modelFiles_, fds_.size() - modelFiles_, token);
    });
    const auto ran =
        compiled.ok() ? runCase(target_, each, compiled->compilation.get()) : compiled.error();
    return ran.ok() ? ran : within(ran.error(), stage);
  }

  bool holdsAnything() const {
    return std::any_of(fds_.begin(), fds_.end(), [](int fd) { return lseek(fd, 0, SEEK_END) > 0; });
  }

  // An altered data cache may give wrong outputs, so only the model's files are damaged.
  Result<void> damage(bool cutsShort) const {
    for (const int fd : Span(fds_.data(), modelFiles_)) {
      const off_t middle = lseek(fd, 0, SEEK_END) / 2;
      uint8_t byte = 0;
      if (pread(fd, &byte, 1, middle) < 0) return systemError("cannot read a cache file");
      byte ^= 0x55;
      if ((cutsShort ? ftruncate(fd, middle) : pwrite(fd, &byte, 1, middle)) < 0)
        return systemError("cannot change a cache file");
    }
    return {};
  }

 private:
  const Target& target_;
  uint32_t modelFiles_;
  std::vector<UniqueFd> files_;
  std::vector<int> fds_;
};

template <bool kDamages>
Verdict caching(const Target& target, const Case& each) {
  uint32_t modelFiles = 0, dataFiles = 0;
  NNSL_TRY(NNSL_SL_CALL(target.library, Device_getNumberOfCacheFilesNeeded, target.device.handle,
                        &modelFiles, &dataFiles));
  NNSL_CHECK(std::max(modelFiles, dataFiles) <= kMostCacheFiles, "the device asks for more than ",
             kMostCacheFiles, " cache files");
  if (modelFiles + dataFiles == 0) return unsupported("it has no compilation cache");
  NNSL_ASSIGN(const auto refusal, findRefusal(target, each.model));
  if (refusal) return unsupported(*refusal);
  const CachedRuns runs(target, modelFiles, dataFiles);
  NNSL_TRY(runs.run(each, "with an empty cache"));
  NNSL_CHECK(runs.holdsAnything(), "the device asks for cache files, and leaves them empty");
  if (!kDamages) {
    NNSL_TRY(runs.run(each, "from the cache"));
    return passed();
  }
  for (const bool cutsShort : {false, true}) {
    NNSL_TRY(runs.damage(cutsShort));
    NNSL_TRY(runs.run(each, cutsShort ? "with a truncated cache" : "with an altered cache"));
  }
  return passed();
}

bool hasWeights(const Case& each) {
  return succeeds(each) &&
         (each.uses(OperationType::CONV_2D) || each.uses(OperationType::FULLY_CONNECTED));
}

}  // namespace

const Group kCacheRetrieval{"TestCompilationCaching/CompilationCachingTest",
                            "CacheSavingAndRetrieval", hasWeights, caching<false>};
const Group kCacheCorruption{"TestCompilationCaching/CompilationCachingSecurityTest",
                             "CorruptedModelCache", hasWeights, caching<true>};

}  // namespace nnsl::conformance
