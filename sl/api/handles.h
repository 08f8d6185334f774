// What a caller's handles hold. Each shares what it uses, so they may be freed in any order.
#pragma once

#include "model/builder.h"
#include "runtime/execution.h"

namespace nnsl::abi {

struct Model {
  // Gone once finish() has been called; `model` is there if that succeeded.
  std::optional<ModelBuilder> builder{std::in_place};
  std::shared_ptr<const nnsl::Model> model;
  // For nnsl_getRefusal().
  mutable std::mutex mutex;
  mutable std::map<const nnsl::Device*, runtime::Assignment> assignments;
};

struct Compilation {
  // Gone once finish() has been called; `compilation` is there if that succeeded.
  std::optional<runtime::CompileRequest> request;
  std::shared_ptr<const runtime::Compilation> compilation;
};

struct Execution {
  std::shared_ptr<runtime::Execution> execution;
};

struct Burst {
  std::shared_ptr<const runtime::Compilation> compilation;
  std::atomic<bool> isBusy{false};
};

struct Event {
  std::shared_ptr<runtime::Event> event;
};

// One of the two.
struct Memory {
  std::shared_ptr<const nnsl::Memory> plain;
  std::shared_ptr<runtime::DeviceMemory> described;
};

struct MemoryDesc {
  runtime::MemoryDescription description;
  bool isFinished = false;
};

}  // namespace nnsl::abi

namespace nnsl::api {

Result<const Device*> findDevice(const abi::Device* handle);
Result<runtime::Devices> findDevices(const abi::Device* const* handles, uint32_t count);

inline Result<std::shared_ptr<const Model>> finished(const abi::Model& handle) {
  if (!handle.model) return badState("the model has not been finished, or is invalid");
  return handle.model;
}

inline Result<std::shared_ptr<const runtime::Compilation>> finished(
    const abi::Compilation& handle) {
  if (!handle.compilation) return badState("the compilation has not been finished, or has failed");
  return handle.compilation;
}

}  // namespace nnsl::api
