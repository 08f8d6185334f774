#pragma once

#include <map>
#include <vector>

#include "consumer/support_library.h"
#include "model/draft.h"

namespace nnsl::consumer {

// A draft, built and finished through a library's table in the order that AOSP's shim uses. It must
// outlive what is compiled from it, since a library may keep pointers to the constants.
class BuiltModel {
 public:
  static Result<BuiltModel> build(const SupportLibrary& library,
                                  std::shared_ptr<const ModelDraft> draft);

  BuiltModel(BuiltModel&&) = default;
  ~BuiltModel();

  abi::Model* handle() const { return models_.back().get(); }
  const ModelDraft& draft() const { return *draft_; }

  // One answer for each of the draft's operations.
  Result<std::vector<bool>> supportedOperations(const abi::Device* device) const;
  // The same with a reason for each refusal.
  Result<std::vector<Result<void>>> support(const abi::Device* device) const;
  // A compilation that is not yet finished.
  Result<Handle<abi::Compilation>> createCompilation(const abi::Device* device) const;

 private:
  BuiltModel(const SupportLibrary& library, std::shared_ptr<const ModelDraft> draft)
      : library_(library), draft_(std::move(draft)) {}
  Result<abi::Model*> buildGraph(const ModelDraft& graph, size_t nesting);
  Result<void> addOperand(abi::Model* model, int32_t index, const Operand& operand, size_t nesting);
  Result<void> setValue(abi::Model* model, int32_t index, const Bytes& value);

  SupportLibrary library_;
  std::shared_ptr<const ModelDraft> draft_;
  std::map<const Memory*, Handle<abi::Memory>> memories_;
  std::map<const ModelDraft*, abi::Model*> built_;
  std::vector<Handle<abi::Model>> models_;  // each after those that it refers to
};

// An operand's type as the table takes it, with `shape` for its own. It points into `shape`.
abi::OperandType describe(const Operand& operand, const Shape& shape);

}  // namespace nnsl::consumer
