// One of QNN's libraries with its log, back end and device.
#pragma once

#include <memory>
#include <mutex>

#include "backends/qnn/library.h"
#include "backends/qnn/power.h"

namespace nnsl::qnn {

// libcdsprpc's allocator of memory that the DSP maps.
struct SharedMemoryApi {
  void* (*allocate)(int heap, uint32_t flags, int size);
  int (*descriptorOf)(void* memory);
  void (*free)(void* memory);
};

class Session {
 public:
  static Result<std::unique_ptr<Session>> open(Backend backend);
  // Frees what there is, last first.
  ~Session();

  const Interface& functions;
  const Backend kind;
  Handle log = nullptr, backend = nullptr, device = nullptr;
  // The SDK's build and the chip, on both of which a context binary depends.
  std::string description;
  std::unique_ptr<PowerVote> power;
  std::optional<SharedMemoryApi> sharedMemory;
  // QNN promises little about threads, so one call runs at a time.
  mutable std::mutex mutex;

 private:
  Session(const Interface& table, Backend backend) : functions(table), kind(backend) {}
  Result<void> registerOpPackages();
  Result<void> createDevice();
  std::string describeChip() const;
};

}  // namespace nnsl::qnn
