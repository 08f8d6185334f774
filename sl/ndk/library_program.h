// Compiles and executes a model in any vendor's support library.
#pragma once

#include <mutex>

#include "backends/device.h"
#include "consumer/built_model.h"
#include "ndk/imported_memories.h"
#include "runtime/fork.h"
#include "runtime/reporter.h"

namespace nnsl::ndk {

// A model that a library has compiled. The runtime executes it through runners, as it does any
// program, and a PassedExecution may use the library's compilation directly.
class LibraryProgram final : public Program {
 public:
  // An input or output of the model, with the size of its tensor in bytes.
  struct Parameter {
    const Operand* operand;
    size_t size;
  };

  LibraryProgram(consumer::SupportLibrary library, std::shared_ptr<const Model> model,
                 consumer::BuiltModel built, consumer::Handle<abi::Compilation> compilation);

  Result<std::unique_ptr<Runner>> createRunner() const override;

  const consumer::SupportLibrary& library() const { return library_; }
  const Model& model() const { return *model_; }
  // The model as the library got it.
  const ModelDraft& draft() const { return built_.draft(); }
  abi::Compilation* compilation() const { return compilation_.get(); }

  // The inputs and then the outputs. It is empty unless the model declares all their shapes.
  const std::vector<Parameter>& fixedParameters() const { return fixedParameters_; }

  // Whether executions are traced. That cannot change, since the NDK has no diagnostic callbacks.
  bool isTraced() const { return isTraced_; }

  // Does what ImportedMemories::find() does, for any thread. It fails in a forked child.
  Result<const abi::Memory*> import(const std::shared_ptr<const Memory>& memory) const;

 private:
  consumer::SupportLibrary library_;
  std::shared_ptr<const Model> model_;
  consumer::BuiltModel built_;
  consumer::Handle<abi::Compilation> compilation_;
  std::vector<Parameter> fixedParameters_;
  const bool isTraced_ = runtime::Reporter::isEnabled();
  runtime::OwningProcess owner_;
  mutable std::mutex mutex_;
  mutable ImportedMemories imported_;
};

// Builds a model in a library. The result keeps the model alive.
Result<consumer::BuiltModel> buildInLibrary(const consumer::SupportLibrary& library,
                                            const Model& model);

Result<std::unique_ptr<Program>> compileInLibrary(const consumer::SupportLibrary& library,
                                                  const abi::Device* device,
                                                  std::shared_ptr<const Model> model,
                                                  const CompileOptions& options);

}  // namespace nnsl::ndk
