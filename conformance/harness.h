// Compiles and runs cases on a device, with the calls that AOSP's shim makes.
#pragma once

#include "conformance/case.h"
#include "conformance/test.h"
#include "consumer/execution.h"

namespace nnsl::conformance {

using consumer::Handle;

struct Target {
  consumer::SupportLibrary library;
  consumer::DeviceEntry device;
};

struct Compiled {
  consumer::BuiltModel model;
  Handle<abi::Compilation> compilation;
};

using Configure = std::function<Result<void>(abi::Compilation*)>;

// Does not ask whether the model is supported.
Result<Compiled> compile(const Target& target, std::shared_ptr<const ModelDraft> model,
                         const Configure& configure = {});

// Why the device does not support all of a model, if it does not.
Result<std::optional<std::string>> findRefusal(const Target& target,
                                               std::shared_ptr<const ModelDraft> model);

// Runs a test on the compiled model, or ends as unsupported.
Verdict withCompiled(const Target& target, std::shared_ptr<const ModelDraft> model,
                     const std::function<Verdict(abi::Compilation*)>& test);

// One execution of a case, with its arguments padded and in shared memory.
class Trial {
 public:
  struct Region {
    size_t offset, length;
  };

  // Only lays the arguments out, so that a test can change them before bind().
  static Result<Trial> create(const Target& target, const Case& each,
                              abi::Compilation* compilation);

  Region& input(size_t position) { return regions_[position]; }
  Region& output(size_t position) { return regions_[case_.inputs.size() + position]; }
  uint8_t* data(const Region& region) const { return memory_->data() + region.offset; }
  size_t memorySize() const { return memory_->size(); }
  abi::Execution* execution() const { return execution_.get(); }

  Result<void> bindInput(size_t position);
  Result<void> bindOutput(size_t position);
  Result<void> bind();

  // Fills the outputs with a pattern, so that an earlier result cannot pass for a new one.
  void scramble();
  Result<void> compute() const;
  Result<std::vector<OutputShape>> shapes(const Result<void>& computed) const;
  // The computation succeeded with the expected outputs, and wrote nothing past them.
  Result<void> check(const Result<void>& computed);

 private:
  Trial(const Target& target, const Case& each) : library_(target.library), case_(each) {}

  consumer::SupportLibrary library_;
  const Case& case_;
  std::vector<Region> regions_;
  std::shared_ptr<Memory> memory_;
  Handle<abi::Memory> handle_{nullptr, nullptr};
  Handle<abi::Execution> execution_{nullptr, nullptr};
};

// Binds, computes and checks.
Result<void> runCase(const Target& target, const Case& each, abi::Compilation* compilation);

}  // namespace nnsl::conformance
