// One of QNN's libraries, opened: its log, back-end and device handles, which all of a device's
// compilations share.
#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "backends/qnn/library.h"
#include "backends/qnn/power.h"

namespace nnsl::qnn {

class Context;

// The rpcmem functions of libcdsprpc.so, which allocate memory that the DSP can map.
struct SharedMemoryApi {
  void* (*allocate)(int heap, uint32_t flags, int size);
  int (*descriptorOf)(void* memory);
  void (*free)(void* memory);
};

class Session {
 public:
  // Fails with the step that failed, after undoing the steps before it.
  static Result<std::unique_ptr<Session>> open(Backend backend);
  // Frees the handles in the reverse order of their creation.
  ~Session();

  // Whether the library is Qualcomm's emulator of a Hexagon processor.
  bool isEmulated() const;

  const Interface& functions;
  const Backend kind;
  Handle log = nullptr, backend = nullptr, device = nullptr;
  // Names the SDK's build, the chip and any compiler options. A context binary depends on all of
  // them.
  std::string description;
  // How hard the HTP's compiler optimizes, from 1 to 3. 0 leaves that to QNN.
  int optimizationLevel = 0;
  // QNN's number for the chip that was chosen, or 0 if QNN detects it.
  uint32_t socModel = 0;
  // Only the HTP has these two, and shared memory only where libcdsprpc.so loads.
  std::unique_ptr<PowerVote> power;
  std::optional<SharedMemoryApi> sharedMemory;
  // QNN promises little about thread safety, so every call after open() holds this mutex.
  mutable std::mutex mutex;
  // Every context that exists, so that all can be freed when the DSP restarts. The mutex guards it.
  mutable std::set<const Context*> contexts;

 private:
  Session(const Interface& table, Backend backend) : functions(table), kind(backend) {}
  Result<void> registerOpPackages();
  Result<void> createDevice();
  std::string describeChip() const;
};

}  // namespace nnsl::qnn
