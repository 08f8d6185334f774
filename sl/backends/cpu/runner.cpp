// Executes a CPU program: it binds the caller's buffers, infers the shapes that were unknown, and
// calls each step's kernel.
#include "backends/cpu/late_kernel.h"
#include "backends/cpu/program.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

bool isAligned(const uint8_t* data, OperandType type) {
  return reinterpret_cast<uintptr_t>(data) % elementSize(type) == 0;
}

// Below this many elements, tuning a kernel during an execution takes longer than it saves.
constexpr size_t kFewestToTuneLate = 256;

// Whether a caller has given the same memory for an input and an output, as it may for a state.
bool overlapsInput(const Argument& output, const Request& request) {
  return std::any_of(request.inputs.begin(), request.inputs.end(), [&](const Argument& input) {
    const auto from = reinterpret_cast<uintptr_t>(input.data);
    const auto to = reinterpret_cast<uintptr_t>(output.data);
    return !input.omitted() && from < to + output.length && to < from + input.length;
  });
}

class CpuRunner : public Runner {
 public:
  explicit CpuRunner(const CpuProgram& program)
      : program_(program), model_(program.model()), targets_(model_.tensors().size()) {
    if (program.usualPlan()) adopt(program.usualPlan());
  }

  Result<void> run(const Request& request, Outcome& outcome) override {
    if (!plan_ || !plan_->suits(request)) adopt(program_.planFor(request));
    // Any other plan was made for the inputs that are omitted.
    const bool omitsInput = bindInputs(request) && plan_->isUniversal;
    NNSL_TRY(bindOutputs(request));
    for (const auto& [tensor, port, offset] : plan_->placement->portViews) {
      if (tensors_[port].data) tensors_[tensor].data = tensors_[port].write<uint8_t>() + offset;
    }
    const Nanos start = request.measureTiming ? now() : 0;
    outcome.steps.clear();
    for (const ScheduleStep& step : plan_->schedule.steps) {
      if (hasPassed(request.deadline)) {
        return fail(ResultCode::MISSED_DEADLINE_TRANSIENT, "the execution passed its deadline");
      }
      if (const auto done = runStep(step, omitsInput); !done.ok()) {
        return within(done.error(), describeOperation(model_, step.origin));
      }
      if (request.measureTiming) outcome.steps.push_back({step.origin, now() - start});
    }
    if (request.measureTiming) outcome.hardwareTime = now() - start;
    deliverOutputs(request, outcome);
    return {};
  }

 private:
  void adopt(std::shared_ptr<const Plan> plan) {
    // The kernels that were tuned late may point into the old plan's constants.
    lateKernels_.clear();
    plan_ = nullptr;
    tensors_ = plan->schedule.tensors;
    places_ = plan->placement->places;
    arena_.reserve(plan->placement->arenaSize);
    buffers_.resize(plan->placement->bufferCount);
    for (size_t index = 0; index < tensors_.size(); ++index) {
      const Place& place = places_[index];
      if (place.kind == Place::Arena) tensors_[index].data = arena_.data() + place.offset;
    }
    plan_ = std::move(plan);
  }

  uint8_t* ownBuffer(uint32_t operand) {
    return buffers_[places_[operand].offset].reserve(tensors_[operand].byteSize());
  }

  // Points the input tensors at the caller's data, and returns whether any input is omitted. An
  // input is copied if it is misaligned, or if shapes depend on it.
  bool bindInputs(const Request& request) {
    bool omitsInput = false;
    for (size_t position = 0; position < request.inputs.size(); ++position) {
      const Argument& argument = request.inputs[position];
      const uint32_t index = model_.inputs()[position];
      Tensor& tensor = tensors_[index];
      tensor.shape = argument.shape;
      tensor.data = argument.data;
      tensor.omitted = argument.omitted();
      omitsInput |= tensor.omitted;
      if (tensor.omitted) continue;
      if (places_[index].isParameter || !isAligned(argument.data, tensor.type)) {
        tensor.data = std::memcpy(ownBuffer(index), argument.data, tensor.byteSize());
      }
    }
    return omitsInput;
  }

  // Places the model's outputs whose shapes are fixed, since other tensors may lie within them.
  Result<void> bindOutputs(const Request& request) {
    for (size_t position = 0; position < request.outputs.size(); ++position) {
      const uint32_t index = model_.outputs()[position];
      const Argument& target = request.outputs[position];
      targets_[index] = {&target, overlapsInput(target, request)};
      if (!plan_->schedule.hasStaticShape(index)) continue;
      // The request has been checked only against what the model itself knows.
      if (!model_.hasStaticShape(index))
        NNSL_TRY(checkOutputShape(position, target.shape, tensors_[index].shape));
      placeOutput(index, false);
    }
    return {};
  }

  // Chooses the memory of an output that is not in the arena. A model's output is computed directly
  // in the caller's buffer where possible. That is not possible if its shape is only an upper bound
  // so far.
  void placeOutput(uint32_t index, bool hasUpperBoundShape) {
    const Place& place = places_[index];
    if (place.kind != Place::Buffer) return;
    Tensor& tensor = tensors_[index];
    const auto [target, overlaps] = targets_[index];
    const bool isDirect = target && !target->omitted() && !overlaps && !hasUpperBoundShape &&
                          !place.isParameter && tensor.byteSize() <= target->length &&
                          isAligned(target->data, tensor.type);
    tensor.data = isDirect ? target->data : ownBuffer(index);
  }

  // Checks the outputs' computed shapes against those that the caller or the model declared.
  Result<void> checkShapes(const Operation& operation) const {
    for (size_t position = 0; position < operation.outputs.size(); ++position) {
      const uint32_t index = operation.outputs[position];
      const Argument* const target = targets_[index].argument;
      const Shape& known = target ? target->shape : plan_->schedule.tensors[index].shape;
      NNSL_TRY(checkOutputShape(position, known, tensors_[index].shape));
    }
    return {};
  }

  // Returns the kernel of a step that the plan could not tune, or null for the reference kernel.
  const TunedKernel* tuneLate(const ScheduleStep& step, const Operands& op) {
    if (!program_.tuner()) return nullptr;
    const Operands planned = plan_->schedule.operandsOf(step);
    bool wasUnknown = step.isDynamic;
    size_t elements = op.out().count();
    for (size_t position = 0; position < op.inputCount(); ++position) {
      if (!op.has(position)) continue;
      elements += op.in(position).count();
      wasUnknown |= !planned.in(position).data && holdsWeights(op.type(), position);
    }
    if (!wasUnknown || elements < kFewestToTuneLate || hasEmptyTensor(op)) return nullptr;
    return lateKernels_[&step].find(*program_.tuner(), op, planned,
                                    step.isDynamic ? model_.node(step.origin).form : nullptr);
  }

  Result<void> runStep(const ScheduleStep& step, bool omitsInput) {
    const Operation& operation = *step.operation;
    const Operands op(tensors_, operation);
    if (step.isPlain && !omitsInput)
      return runKernel(step.tuned ? step.tuned.get() : tuneLate(step, op), op, workspace_);
    const bool hasUpperBoundShape = definitionOf(operation.type).outputsDependOnData;
    // An omitted input invalidates what was checked at compilation, so shape inference runs again.
    if (omitsInput || step.isDynamic) {
      shapes_.assign(operation.outputs.size(), {});
      NNSL_TRY(inferOutputShapes(op, *model_.node(step.origin).form, shapes_));
      for (size_t position = 0; position < shapes_.size(); ++position) {
        tensors_[operation.outputs[position]].shape = shapes_[position];
      }
      if (!hasUpperBoundShape) NNSL_TRY(checkShapes(operation));
    }
    bool hasWork = false;
    for (const uint32_t output : operation.outputs) {
      placeOutput(output, hasUpperBoundShape);
      hasWork = hasWork || tensors_[output].count() > 0;
    }
    workspace_.rows = 0;
    if (hasWork)
      NNSL_TRY(runKernel(hasUpperBoundShape ? nullptr : tuneLate(step, op), op, workspace_));
    if (!hasUpperBoundShape) return {};
    for (const uint32_t output : operation.outputs) tensors_[output].shape[0] = workspace_.rows;
    return checkShapes(operation);
  }

  // Reports each output's shape, and copies those that were not computed in the caller's buffer.
  void deliverOutputs(const Request& request, Outcome& outcome) const {
    for (size_t position = 0; position < request.outputs.size(); ++position) {
      const Argument& target = request.outputs[position];
      const Tensor& tensor = tensors_[model_.outputs()[position]];
      const bool fits = tensor.byteSize() <= target.length;
      outcome.outputs[position] = {tensor.shape, fits || target.omitted()};
      if (fits && !target.omitted() && tensor.data != target.data) {
        std::memmove(target.data, tensor.data, tensor.byteSize());
      }
    }
  }

  // The caller's buffer for an output of the model.
  struct Target {
    const Argument* argument = nullptr;
    bool overlapsInput = false;
  };

  const CpuProgram& program_;
  const Model& model_;
  std::shared_ptr<const Plan> plan_;
  Span<const Place> places_;
  std::vector<Tensor> tensors_;
  // There is one for each of the model's operands.
  std::vector<Target> targets_;
  std::unordered_map<const ScheduleStep*, LateKernel> lateKernels_;
  AlignedBuffer arena_;
  std::vector<AlignedBuffer> buffers_;
  std::vector<Shape> shapes_;
  Workspace workspace_;
};

}  // namespace

Result<std::unique_ptr<Runner>> CpuProgram::createRunner() const {
  return std::make_unique<CpuRunner>(*this);
}

}  // namespace nnsl::cpu
