// The list of operations that a CPU program runs, and the means by which passes rewrite it.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>

#include "backends/cpu/kernel.h"
#include "model/model.h"

namespace nnsl::cpu {

// One operation in a schedule, with the kernel that runs it.
struct ScheduleStep {
  // The index of the model's operation that this step comes from.
  uint32_t origin;
  // The model's operation, or one that a pass has made.
  const Operation* operation;
  // Its outputs' shapes are known only at execution.
  bool isDynamic = false;
  // It is not dynamic, and none of its tensors is empty. Only such steps are rewritten.
  bool isPlain = true;
  // If the step is a chain, these are its element-wise operations in order. `operation` then lists
  // what they read from outside the chain, and what is read of their results.
  std::vector<const Operation*> members = {};
  // If this is set, it runs instead of the reference kernel.
  std::unique_ptr<TunedKernel> tuned = nullptr;
  // Whether that kernel also runs a chain, whose inputs and output `operation` then has.
  bool hasOutputChain = false;
};

// What an execution gives for one of the model's inputs. Nothing stands for an omitted input.
using InputShape = std::optional<Shape>;

// A model's operations in execution order, with a copy of its tensors that passes may change. The
// model must outlive it.
class Schedule {
 public:
  // With `inputs`, the schedule is only for executions that have those.
  Schedule(const Model& model, const std::vector<InputShape>* inputs);

  const Model& model() const { return model_; }
  // The result is valid only until a tensor is added.
  Operands operandsOf(const ScheduleStep& step) const { return {tensors, *step.operation}; }
  bool isModelInputOrOutput(uint32_t operand) const;
  bool hasStaticShape(uint32_t operand) const { return hasStaticShape_[operand]; }
  // Returns how many times each tensor is read. A model's output counts as read once more.
  std::vector<uint32_t> countReaders() const;

  // Infers the shapes that have become known, and computes the operations whose inputs are all
  // constants. Weights that only layers read are left for computeWeights().
  void foldConstants(const Tuner& tuner);
  // Computes the weights of a step that foldConstants() has left. If each layer's are released once
  // they are packed, they are never all in memory at once.
  void computeWeights(const ScheduleStep& step, const Tuner& tuner);
  // Frees a constant that foldConstants() has computed. Any other tensor is left as it is.
  void releaseConstant(uint32_t operand);

  // Calls `isRemoved` once for each step, in order, and removes those for which it returns true.
  void removeSteps(const std::function<bool(ScheduleStep&)>& isRemoved);
  // Calls `visit` for each plain step in order. It may change the step, and put others around it
  // with the two functions below.
  void rewriteSteps(const std::function<void(ScheduleStep&)>& visit);
  void insertBefore(Operation operation);
  void insertAfter(Operation operation);

  // Gives a step its own copy of its operation, and returns that for changing.
  Operation& rewrite(ScheduleStep& step);
  // Adds a tensor like `model`, but without data, and returns its index.
  uint32_t addTensor(Tensor model);
  uint32_t addScalar(OperandType type, int32_t value);
  uint32_t addIntegers(const Shape& shape, std::vector<int32_t> values);

  // These are the model's tensors, followed by those that passes have added. A constant has data.
  std::vector<Tensor> tensors;
  std::vector<ScheduleStep> steps;

 private:
  void inferShapes(ScheduleStep& step);
  bool isFoldable(const Operands& op) const;
  bool fold(const Operands& op, const Tuner& tuner);

  const Model& model_;
  // Whether the inputs' shapes, and which of them are omitted, are known.
  bool knowsInputs_;
  std::vector<bool> hasStaticShape_;
  // During rewriteSteps(), these hold the operations to insert around the current step.
  std::vector<const Operation*> before_, after_;
  // These own what `tensors` and `steps` point to.
  std::unordered_map<uint32_t, AlignedBuffer> folded_;
  // The operations that are left for computeWeights(), by their outputs.
  std::unordered_map<uint32_t, const Operation*> postponed_;
  std::map<std::pair<OperandType, int32_t>, uint32_t> scalars_;
  std::deque<Operation> rewritten_;
  std::deque<std::vector<int32_t>> integers_;
};

// Whether any of an operation's inputs or outputs has no elements.
bool hasEmptyTensor(const Operands& op);

}  // namespace nnsl::cpu
