// The devices of libneuralnetworks.so: nnsl's own, or those of the support library that the
// NNSL_LIBRARY setting names, and after them nnapi-reference.
#include "backends/registry.h"
#include "base/settings.h"
#include "ndk/library_device.h"
#include "ndk/reference_device.h"
#include "runtime/assignment.h"
#include "runtime/log.h"

std::vector<nnsl::DeviceCandidate> nnsl::deviceCandidates() {
  const auto path = settings::kLibrary.text();
  auto candidates = path ? ndk::libraryCandidates(*path) : backEndCandidates();
  if (!candidates.ok()) {
    // With nnapi-reference alone, every program would go on to work, and nobody would notice that
    // the library under test took no part. So there is no device at all.
    const Error error =
        within(candidates.error(), settings::kLibrary.variable(), " cannot be used");
    runtime::log(error.message);
    return {{*path, [error] { return error; }}};
  }
  candidates->push_back(
      {runtime::kReferenceDeviceName, ndk::openReferenceDevice, AfterFork::Usable});
  return std::move(*candidates);
}
