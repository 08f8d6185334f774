// One partition, compiled for the device with fixed shapes.
#pragma once

#include "plan.h"

namespace nnsl::delegate {

// The memory of one input or output of a run.
struct Buffer {
  void* data = nullptr;
  size_t size = 0;

  bool operator==(const Buffer& other) const { return data == other.data && size == other.size; }
};

class Program {
 public:
  // The partition must have a model.
  static Result<Program> compile(const Target& target, std::shared_ptr<const BuiltPartition> built);

  // Runs on the caller's buffers, without copying them. While they are the same as at the last run,
  // which is the rule in TFLite's arena, this allocates nothing.
  Result<void> run(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs);

 private:
  template <typename T>
  using Handle = consumer::Handle<T>;

  Program(const consumer::SupportLibrary& library, std::shared_ptr<const BuiltPartition> built,
          Handle<abi::Compilation> compilation)
      : library_(library), built_(std::move(built)), compilation_(std::move(compilation)) {}
  Result<void> bind(const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs);

  consumer::SupportLibrary library_;
  // The order of these four is the reverse of that in which they must be freed.
  std::shared_ptr<const BuiltPartition> built_;
  Handle<abi::Compilation> compilation_;
  Handle<abi::Burst> burst_{nullptr, nullptr};
  Handle<abi::Execution> execution_{nullptr, nullptr};
  std::vector<Buffer> boundInputs_;
  std::vector<Buffer> boundOutputs_;
};

}  // namespace nnsl::delegate
