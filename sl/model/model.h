#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "model/draft.h"
#include "ops/definition.h"

namespace nnsl {

// A validated model that never changes. Shapes are inferred as far as constants allow.
class Model : public std::enable_shared_from_this<Model> {
 public:
  // What is known of an operation before any execution.
  struct Node {
    const Form* form = nullptr;
    // Its inputs' shapes and its parameters are fixed and checked, so it can be decoded now.
    bool isStatic = false;
    // Why no device can run it, such as shapes that contradict each other. NNAPI lets such a model
    // be finished, and TFLite can only work around a refusal that comes later.
    std::optional<Error> defect;
  };

  using Subgraphs = std::map<uint32_t, std::shared_ptr<const Model>>;

  // As the caller declared it, in the caller's order of operations.
  const ModelDraft& draft() const { return draft_; }
  const std::vector<Operation>& operations() const { return draft_.operations; }
  const std::vector<uint32_t>& inputs() const { return draft_.inputs; }
  const std::vector<uint32_t>& outputs() const { return draft_.outputs; }

  // Indexes of operations, each after those that it reads from.
  const std::vector<uint32_t>& runOrder() const { return runOrder_; }
  const Node& node(size_t operation) const { return nodes_[operation]; }

  // One for each operand, with its inferred shape and, for a constant, its data.
  const std::vector<Tensor>& tensors() const { return tensors_; }
  bool hasStaticShape(size_t operand) const { return hasStaticShape_[operand]; }
  Operands operandsOf(size_t operation) const { return {tensors_, draft_.operations[operation]}; }

  // The model that an operand of type MODEL stands for.
  const std::shared_ptr<const Model>& subgraph(uint32_t operand) const {
    return subgraphs_.at(operand);
  }
  const Subgraphs& subgraphs() const { return subgraphs_; }

  // Some operations as a model of their own. `inputs` and `outputs` index this model's operands.
  struct Part {
    std::shared_ptr<const Model> model;
    std::vector<uint32_t> inputs, outputs;
  };
  // One part for each list of operations, none of which may be IF or WHILE. A part's outputs are
  // what the rest reads, what the model gives, and what nothing reads.
  Result<std::vector<Part>> split(const std::vector<std::vector<uint32_t>>& lists) const;

 private:
  friend class ModelBuilder;

  // Each operand and operation of the draft is valid in itself; this checks the graph.
  static Result<std::shared_ptr<const Model>> create(ModelDraft draft, Subgraphs subgraphs);
  Model(ModelDraft draft, Subgraphs subgraphs);
  Result<void> analyse(uint32_t operation);
  Result<void> inferShapes(uint32_t operation);

  ModelDraft draft_;
  Subgraphs subgraphs_;
  size_t nesting_ = 0;
  std::vector<uint32_t> runOrder_;
  std::vector<Node> nodes_;
  std::vector<Tensor> tensors_;
  std::vector<bool> hasStaticShape_;
};

inline bool isControlFlow(OperationType type) {
  return type == OperationType::IF || type == OperationType::WHILE;
}

// "operation 3 (CONV_2D)", for messages.
std::string describeOperation(const Model& model, size_t operation);

}  // namespace nnsl
