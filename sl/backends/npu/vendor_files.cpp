// Redirecting standard output, and loading a vendor's library without its start-up messages.
#include "backends/npu/vendor_files.h"

#include <cstdio>
#include <memory>

namespace nnsl::npu {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

RedirectedOutput::RedirectedOutput(int fd) {
  std::fflush(stdout);
  saved_ = UniqueFd::copyOf(STDOUT_FILENO);
  if (saved_.valid()) dup2(fd, STDOUT_FILENO);
}

RedirectedOutput::~RedirectedOutput() {
  std::fflush(stdout);
  if (saved_.valid()) dup2(saved_.get(), STDOUT_FILENO);
}

Result<SharedLibrary> openQuietly(const std::string& path) {
  // With the lock held, other threads that print through stdio wait, and do not lose their text.
  flockfile(stdout);
  const std::unique_ptr<FILE, void (*)(FILE*)> lock(stdout, funlockfile);
  const UniqueFd sink(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const RedirectedOutput quiet(sink.get());
  return SharedLibrary::open(path);
}

}  // namespace nnsl::npu
