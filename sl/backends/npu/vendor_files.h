// Finding and loading the vendors' libraries, and catching what they print.
#pragma once

#include "base/shared_library.h"
#include "base/unique_fd.h"

namespace nnsl::npu {

// The vendors' simulators, which `nnsl sdk install` fetches, exist only for x86-64 Linux. Anywhere
// else, a missing library has to come from a bundle.
#if defined(__x86_64__) && !defined(__ANDROID__)
constexpr bool kCanInstallSimulators = true;
#else
constexpr bool kCanInstallSimulators = false;
#endif

bool exists(const std::string& path);

// While this object lives, what any thread writes to standard output goes to another file.
class RedirectedOutput {
 public:
  explicit RedirectedOutput(int fd);
  RedirectedOutput(const RedirectedOutput&) = delete;
  ~RedirectedOutput();

 private:
  UniqueFd saved_;
};

// Loads a library, and discards what it prints to standard output while it loads, which would
// otherwise appear in the output of nnsl's caller. For that moment, what other threads write
// directly to file descriptor 1 is discarded too.
Result<SharedLibrary> openQuietly(const std::string& path);

}  // namespace nnsl::npu
