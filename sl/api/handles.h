// The definitions of the handles that are opaque to callers. Each shares ownership of the objects
// that it uses, so a caller may free its handles in any order.
#pragma once

#include "model/builder.h"
#include "runtime/execution.h"

namespace nnsl::abi {

struct Model {
  // Model_finish removes the builder, and sets `model` if it succeeds.
  std::optional<ModelBuilder> builder{std::in_place};
  std::shared_ptr<const nnsl::Model> model;
  // nnsl_getRefusal() keeps its answers here, so that their text lives as long as the model.
  mutable std::mutex mutex;
  mutable std::map<const nnsl::Device*, runtime::Assignment> assignments;
};

// The extension attributes that a caller has added, each as its extension's name and its code. No
// device has an extension, so they are kept only to refuse a second one of the same kind.
using Attributes = std::vector<std::pair<std::string, uint16_t>>;

struct Compilation {
  // Compilation_finish removes the request, and sets `compilation` if it succeeds.
  std::optional<runtime::CompileRequest> request;
  std::shared_ptr<const runtime::Compilation> compilation;
  Attributes attributes = {};
};

struct Execution {
  std::shared_ptr<runtime::Execution> execution;
  Attributes attributes = {};
  // Whether this is the base of a PassedExecution, which only libneuralnetworks.so creates.
  bool isPassed = false;
};

struct Burst {
  std::shared_ptr<const runtime::Compilation> compilation;
  std::atomic<bool> isBusy{false};
};

struct Event {
  std::shared_ptr<runtime::Event> event;
};

// Exactly one member is set: `plain` for memory from a file descriptor or a hardware buffer, and
// `device` for memory from a descriptor.
struct Memory {
  std::shared_ptr<const nnsl::Memory> plain;
  std::shared_ptr<runtime::DeviceMemory> device;
};

struct MemoryDesc {
  runtime::MemoryDescription description;
  bool isFinished = false;
};

}  // namespace nnsl::abi

namespace nnsl::api {

// These check that device handles are ours, and return the devices.
Result<const Device*> findDevice(const abi::Device* handle);
Result<runtime::Devices> findDevices(const abi::Device* const* handles, uint32_t count);

// These return the object behind a handle, or BAD_STATE unless it was finished successfully.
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
