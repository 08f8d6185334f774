#pragma once

#include "model/model.h"

namespace nnsl {

// The only way to a Model. Each step checks what it is given, and changes nothing if it fails.
class ModelBuilder {
 public:
  Result<void> addOperand(OperandType type, const Shape& shape, float scale, int32_t zeroPoint);
  Result<void> setChannels(int32_t index, uint32_t axis, Span<const float> scales);
  // A small or misaligned value is copied.
  Result<void> setValue(int32_t index, Bytes value);
  Result<void> omit(int32_t index);
  Result<void> setSubgraph(int32_t index, std::shared_ptr<const Model> subgraph);
  Result<void> addOperation(Operation operation);
  Result<void> identify(std::vector<uint32_t> inputs, std::vector<uint32_t> outputs);
  void relax(bool relaxed) { draft_.relaxed = relaxed; }

  void promiseAllInputs() { draft_.getsAllInputs = true; }

  // Uses up the builder.
  Result<std::shared_ptr<const Model>> finish();

 private:
  Result<Operand*> find(int64_t index);
  Result<const Form*> validate(const Operation& operation) const;
  void copyParameters();

  ModelDraft draft_;
  Model::Subgraphs subgraphs_;
  std::vector<const Form*> forms_;
};

}  // namespace nnsl
