// Builds a model step by step, as NNAPI's ANeuralNetworksModel functions do.
#pragma once

#include <set>

#include "model/model.h"

namespace nnsl {

// Every Model comes from a builder, so every Model has been validated. Each call checks its
// arguments, and if they are invalid it fails with BAD_DATA and leaves the builder unchanged.
class ModelBuilder {
 public:
  Result<void> addOperand(OperandType type, const Shape& shape, float scale, int32_t zeroPoint);
  // Gives a per-channel quantized operand one scale for each position along `axis`.
  Result<void> setChannels(int32_t index, uint32_t axis, Span<const float> scales);
  // Makes an operand a constant. A small or misaligned value is copied, and others are shared.
  Result<void> setValue(int32_t index, Bytes value);
  // Marks an optional operand as having no value.
  Result<void> omit(int32_t index);
  Result<void> setSubgraph(int32_t index, std::shared_ptr<const Model> subgraph);
  Result<void> addOperation(Operation operation);
  // Names the operands that are the model's inputs and outputs.
  Result<void> identify(std::vector<uint32_t> inputs, std::vector<uint32_t> outputs);
  // Allows float32 to be computed with float16's range and precision.
  void relax(bool relaxed) { draft_.relaxed = relaxed; }

  // Declares that no execution will omit an input. See ModelDraft::getsAllInputs.
  void promiseAllInputs() { draft_.getsAllInputs = true; }

  // Validates the graph as a whole and infers its shapes. The builder cannot be used afterwards.
  Result<std::shared_ptr<const Model>> finish();

 private:
  Result<Operand*> find(int64_t index);
  Result<const Form*> validate(const Operation& operation) const;
  void copyParameters();

  ModelDraft draft_;
  Model::Subgraphs subgraphs_;
  // For each operation, which of its type's signatures it matched.
  std::vector<const Form*> forms_;
  // The operands that were declared with an OEM type. The draft has an ordinary type in its place.
  std::set<uint32_t> oemOperands_;
};

}  // namespace nnsl
