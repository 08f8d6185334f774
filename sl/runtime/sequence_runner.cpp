// Executes a Sequence: runs its stages in order, passes tensors between them, and carries out IF
// and WHILE. Buffers are kept from one execution to the next, and only grow.
#include "base/aligned_buffer.h"
#include "ops/registry.h"
#include "runtime/sequence.h"

namespace nnsl::runtime {
namespace {

// The data and the actual shape of an operand during a run. The data is null if it is omitted.
struct TensorView {
  uint8_t* data = nullptr;
  Shape shape;
};

// The working memory for running a graph. A subgraph has one instance for each operation that
// refers to it. The outputs stay valid until the same instance runs again.
class GraphInstance {
 public:
  explicit GraphInstance(const StagedGraph& graph)
      : graph_(graph), model_(*graph.model), states_(graph.stages.size()) {
    for (const Tensor& tensor : model_.tensors())
      values_.push_back({tensor.write<uint8_t>(), tensor.shape});
  }

  Result<void> run(const std::vector<TensorView>& inputs, const Request& limits) {
    for (size_t position = 0; position < inputs.size(); ++position) {
      NNSL_TRY(assign(model_.inputs()[position], inputs[position]));
    }
    for (size_t position = 0; position < states_.size(); ++position) {
      const StagedGraph::Stage& stage = graph_.stages[position];
      StageState& state = states_[position];
      state.inputs.clear();
      for (const uint32_t input : stage.inputs) state.inputs.push_back(values_[input]);
      if (stage.program) {
        NNSL_TRY(runPart(stage, state, limits));
        continue;
      }
      const bool isIf = model_.operations()[stage.operation].type == OperationType::IF;
      const auto done = isIf ? runIf(stage, state, limits) : runWhile(stage, state, limits);
      if (!done.ok()) return within(done.error(), describeOperation(model_, stage.operation));
    }
    return {};
  }

  const TensorView& output(size_t position) const { return values_[model_.outputs()[position]]; }

 private:
  struct StageState {
    std::vector<TensorView> inputs;
    std::vector<AlignedBuffer> storage;
    std::unique_ptr<Runner> runner;
    Request request;
    Outcome outcome;
    std::unique_ptr<GraphInstance> firstSubgraph, secondSubgraph;
  };

  // Instances are made at first use, so a branch that is never taken costs no memory.
  static GraphInstance& instanceOf(const StagedGraph& graph,
                                   std::unique_ptr<GraphInstance>& instance) {
    if (!instance) instance = std::make_unique<GraphInstance>(graph);
    return *instance;
  }

  size_t byteSize(uint32_t operand, const Shape& shape) const {
    return shape.count() * elementSize(model_.tensors()[operand].type);
  }

  Result<void> assign(uint32_t operand, const TensorView& value) {
    const Shape& declared = model_.tensors()[operand].shape;
    if (value.data && !fits(declared, value.shape)) {
      return opFailed("operand ", operand, " is declared as ", declared, ", but would be ",
                      value.shape);
    }
    values_[operand] = value;
    return {};
  }

  Result<void> preparePart(const StagedGraph::Stage& stage, StageState& state) const {
    state.storage.resize(stage.outputs.size());
    state.request.inputs.resize(stage.inputs.size());
    state.request.outputs.resize(stage.outputs.size());
    state.outcome.outputs.resize(stage.outputs.size());
    for (size_t position = 0; position < stage.outputs.size(); ++position) {
      const Tensor& tensor = stage.part->tensors()[stage.part->outputs()[position]];
      const size_t size = std::max<size_t>(tensor.byteSize(), 1);
      state.request.outputs[position] = {state.storage[position].reserve(size), size, tensor.shape,
                                         nullptr};
      state.outcome.outputs[position].shape = tensor.shape;
    }
    NNSL_ASSIGN(state.runner, stage.program->createRunner());
    return {};
  }

  // Enlarges each output buffer that the last run found too small, and returns whether any was.
  Result<bool> growOutputs(const StagedGraph::Stage& stage, StageState& state) const {
    bool grew = false;
    for (size_t position = 0; position < stage.outputs.size(); ++position) {
      OutputShape& result = state.outcome.outputs[position];
      size_t size = byteSize(stage.outputs[position], result.shape);
      Argument& output = state.request.outputs[position];
      // A driver may call a buffer too small without knowing all dimensions yet.
      if (!std::exchange(result.isSufficient, true) && size <= output.length) {
        if (output.length > kMaxOperandBytes / 4)
          return opFailed(stage.device->info().name, " finds every buffer too small for a result");
        size = 2 * output.length;
      }
      if (size <= output.length) continue;
      // Leave room to spare, since a loop may make the tensor larger in every iteration.
      const size_t length = size + size / 2;
      output.length = 0;  // in case reserve() throws after it has freed the old buffer
      output.data = state.storage[position].reserve(length);
      output.length = length;
      grew = true;
    }
    return grew;
  }

  Result<void> runPart(const StagedGraph::Stage& stage, StageState& state, const Request& limits) {
    if (!state.runner) NNSL_TRY(preparePart(stage, state));
    state.request.deadline = limits.deadline;
    for (size_t position = 0; position < stage.inputs.size(); ++position) {
      const TensorView& value = state.inputs[position];
      const size_t length = value.data ? byteSize(stage.inputs[position], value.shape) : 0;
      state.request.inputs[position] = {value.data, length, value.shape, nullptr};
    }
    for (bool mustRun = true; mustRun;) {
      NNSL_TRY(state.runner->run(state.request, state.outcome));
      NNSL_ASSIGN(mustRun, growOutputs(stage, state));
    }
    for (size_t position = 0; position < stage.outputs.size(); ++position) {
      values_[stage.outputs[position]] = {state.request.outputs[position].data,
                                          state.outcome.outputs[position].shape};
    }
    return {};
  }

  Result<void> runIf(const StagedGraph::Stage& stage, StageState& state, const Request& limits) {
    const uint8_t* condition = values_[model_.operations()[stage.operation].inputs[0]].data;
    NNSL_CHECK(condition, "the condition cannot be omitted");
    GraphInstance& branch = *condition ? instanceOf(*stage.firstSubgraph, state.firstSubgraph)
                                       : instanceOf(*stage.secondSubgraph, state.secondSubgraph);
    NNSL_TRY(branch.run(state.inputs, limits));
    for (size_t position = 0; position < stage.outputs.size(); ++position) {
      NNSL_TRY(assign(stage.outputs[position], branch.output(position)));
    }
    return {};
  }

  // The next iteration overwrites the body's outputs while it reads its inputs, so the values that
  // are carried from one iteration to the next must be copied.
  Result<void> keepLoopState(const StagedGraph::Stage& stage, StageState& state, size_t position,
                             TensorView value) const {
    NNSL_CHECK(value.data, "input ", position, " of the loop cannot be omitted");
    const size_t size = byteSize(stage.inputs[position], value.shape);
    uint8_t* copy = state.storage[position].reserve(size);
    std::memcpy(copy, value.data, size);
    state.inputs[position] = {copy, value.shape};
    return {};
  }

  Result<void> runWhile(const StagedGraph::Stage& stage, StageState& state, const Request& limits) {
    GraphInstance &condition = instanceOf(*stage.firstSubgraph, state.firstSubgraph),
                  &body = instanceOf(*stage.secondSubgraph, state.secondSubgraph);
    state.storage.resize(stage.secondSubgraph->model->outputs().size());
    for (size_t position = 0; position < stage.outputs.size(); ++position) {
      NNSL_TRY(keepLoopState(stage, state, position, state.inputs[position]));
    }
    const Nanos end = fromNow(limits.loopTimeout);
    while (true) {
      NNSL_TRY(condition.run(state.inputs, limits));
      if (!*condition.output(0).data) break;
      if (hasPassed(end)) {
        return fail(ResultCode::MISSED_DEADLINE_TRANSIENT, "the loop ran for more than ",
                    limits.loopTimeout / 1e9, " s");
      }
      NNSL_TRY(body.run(state.inputs, limits));
      for (size_t position = 0; position < state.storage.size(); ++position) {
        NNSL_TRY(keepLoopState(stage, state, position, body.output(position)));
      }
    }
    for (size_t position = 0; position < stage.outputs.size(); ++position) {
      NNSL_TRY(assign(stage.outputs[position], state.inputs[position]));
    }
    return {};
  }

  const StagedGraph& graph_;
  const Model& model_;
  std::vector<TensorView> values_;
  std::vector<StageState> states_;
};

class SequenceRunner : public Runner {
 public:
  explicit SequenceRunner(const StagedGraph& graph) : model_(*graph.model), main_(graph) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    inputs_.clear();
    for (const Argument& input : request.inputs) inputs_.push_back({input.data, input.shape});
    NNSL_TRY(main_.run(inputs_, request));
    for (size_t position = 0; position < request.outputs.size(); ++position) {
      const Argument& target = request.outputs[position];
      const TensorView& value = main_.output(position);
      NNSL_TRY(checkOutputShape(position, target.shape, value.shape));
      const size_t size =
          value.shape.count() * elementSize(model_.tensors()[model_.outputs()[position]].type);
      outcome.outputs[position] = {value.shape, target.omitted() || size <= target.length};
      if (!target.omitted() && size <= target.length) std::memmove(target.data, value.data, size);
    }
    return {};
  }

 private:
  const Model& model_;
  GraphInstance main_;
  std::vector<TensorView> inputs_;
};

}  // namespace

Result<std::unique_ptr<Runner>> Sequence::createRunner() const {
  return std::make_unique<SequenceRunner>(graphs_.at(model_.get()));
}

}  // namespace nnsl::runtime
