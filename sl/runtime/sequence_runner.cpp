#include "base/aligned_buffer.h"
#include "ops/registry.h"
#include "runtime/sequence.h"

namespace nnsl::runtime {
namespace {

// A tensor between two steps. It has no data if it is omitted.
struct Value {
  uint8_t* data = nullptr;
  Shape shape;
};

// One place where a graph runs. Its outputs lie in its own storage until it runs again.
class GraphRun {
 public:
  explicit GraphRun(const Graph& graph)
      : graph_(graph), model_(*graph.model), steps_(graph.steps.size()) {
    for (const Tensor& tensor : model_.tensors())
      values_.push_back({tensor.write<uint8_t>(), tensor.shape});
  }

  Result<void> run(const std::vector<Value>& inputs, const Request& limits) {
    for (size_t position = 0; position < inputs.size(); ++position) {
      NNSL_TRY(assign(model_.inputs()[position], inputs[position]));
    }
    for (size_t position = 0; position < steps_.size(); ++position) {
      const Graph::Step& step = graph_.steps[position];
      StepState& state = steps_[position];
      state.inputs.clear();
      for (const uint32_t input : step.inputs) state.inputs.push_back(values_[input]);
      if (step.program) {
        NNSL_TRY(runPart(step, state, limits));
        continue;
      }
      const bool isIf = model_.operations()[step.operation].type == OperationType::IF;
      const auto done = isIf ? runIf(step, state, limits) : runWhile(step, state, limits);
      if (!done.ok()) return within(done.error(), describeOperation(model_, step.operation));
    }
    return {};
  }

  const Value& output(size_t position) const { return values_[model_.outputs()[position]]; }

 private:
  struct StepState {
    std::vector<Value> inputs;
    std::vector<AlignedBuffer> storage;
    std::unique_ptr<Runner> runner;
    Request request;
    Outcome outcome;
    std::unique_ptr<GraphRun> first, second;
  };

  static GraphRun& runOf(const Graph& graph, std::unique_ptr<GraphRun>& run) {
    if (!run) run = std::make_unique<GraphRun>(graph);
    return *run;
  }

  size_t byteSize(uint32_t operand, const Shape& shape) const {
    return shape.count() * elementSize(model_.tensors()[operand].type);
  }

  Result<void> assign(uint32_t operand, const Value& value) {
    const Shape& declared = model_.tensors()[operand].shape;
    NNSL_CHECK(!value.data || fits(declared, value.shape), "operand ", operand, " is declared as ",
               declared, ", but would be ", value.shape);
    values_[operand] = value;
    return {};
  }

  Result<void> startPart(const Graph::Step& step, StepState& state) const {
    state.storage.resize(step.outputs.size());
    state.request.inputs.resize(step.inputs.size());
    state.request.outputs.resize(step.outputs.size());
    state.outcome.outputs.resize(step.outputs.size());
    for (size_t position = 0; position < step.outputs.size(); ++position) {
      const Tensor& tensor = step.part->tensors()[step.part->outputs()[position]];
      const size_t size = std::max<size_t>(tensor.byteSize(), 1);
      state.request.outputs[position] = {state.storage[position].reserve(size), size, tensor.shape,
                                         nullptr};
      state.outcome.outputs[position].shape = tensor.shape;
    }
    NNSL_ASSIGN(state.runner, step.program->createRunner());
    return {};
  }

  // Returns whether any buffer was too small.
  bool growOutputs(const Graph::Step& step, StepState& state) const {
    bool grew = false;
    for (size_t position = 0; position < step.outputs.size(); ++position) {
      const size_t size = byteSize(step.outputs[position], state.outcome.outputs[position].shape);
      Argument& output = state.request.outputs[position];
      if (size <= output.length) continue;
      // With room to spare, since a loop may grow a tensor at each turn.
      const size_t length = size + size / 2;
      output.length = 0;
      output.data = state.storage[position].reserve(length);
      output.length = length;
      grew = true;
    }
    return grew;
  }

  Result<void> runPart(const Graph::Step& step, StepState& state, const Request& limits) {
    if (!state.runner) NNSL_TRY(startPart(step, state));
    state.request.deadline = limits.deadline;
    for (size_t position = 0; position < step.inputs.size(); ++position) {
      const Value& value = state.inputs[position];
      const size_t length = value.data ? byteSize(step.inputs[position], value.shape) : 0;
      state.request.inputs[position] = {value.data, length, value.shape, nullptr};
    }
    do {
      NNSL_TRY(state.runner->run(state.request, state.outcome));
    } while (growOutputs(step, state));
    for (size_t position = 0; position < step.outputs.size(); ++position) {
      values_[step.outputs[position]] = {state.request.outputs[position].data,
                                         state.outcome.outputs[position].shape};
    }
    return {};
  }

  Result<void> runIf(const Graph::Step& step, StepState& state, const Request& limits) {
    const uint8_t* condition = values_[model_.operations()[step.operation].inputs[0]].data;
    NNSL_CHECK(condition, "the condition cannot be omitted");
    GraphRun& branch =
        *condition ? runOf(*step.first, state.first) : runOf(*step.second, state.second);
    NNSL_TRY(branch.run(state.inputs, limits));
    for (size_t position = 0; position < step.outputs.size(); ++position) {
      NNSL_TRY(assign(step.outputs[position], branch.output(position)));
    }
    return {};
  }

  // The body will write over its outputs, so the loop's state is a copy.
  Result<void> keep(const Graph::Step& step, StepState& state, size_t position, Value value) const {
    NNSL_CHECK(value.data, "input ", position, " of the loop cannot be omitted");
    const size_t size = byteSize(step.inputs[position], value.shape);
    uint8_t* copy = state.storage[position].reserve(size);
    std::memcpy(copy, value.data, size);
    state.inputs[position] = {copy, value.shape};
    return {};
  }

  Result<void> runWhile(const Graph::Step& step, StepState& state, const Request& limits) {
    GraphRun &condition = runOf(*step.first, state.first),
             &body = runOf(*step.second, state.second);
    state.storage.resize(step.second->model->outputs().size());
    for (size_t position = 0; position < step.outputs.size(); ++position) {
      NNSL_TRY(keep(step, state, position, state.inputs[position]));
    }
    for (const Nanos end = fromNow(limits.loopTimeout);;) {
      NNSL_TRY(condition.run(state.inputs, limits));
      if (!*condition.output(0).data) break;
      if (hasPassed(end)) {
        return fail(ResultCode::MISSED_DEADLINE_TRANSIENT, "the loop ran for more than ",
                    limits.loopTimeout / 1e9, " s");
      }
      NNSL_TRY(body.run(state.inputs, limits));
      for (size_t position = 0; position < state.storage.size(); ++position) {
        NNSL_TRY(keep(step, state, position, body.output(position)));
      }
    }
    for (size_t position = 0; position < step.outputs.size(); ++position) {
      NNSL_TRY(assign(step.outputs[position], state.inputs[position]));
    }
    return {};
  }

  const Graph& graph_;
  const Model& model_;
  std::vector<Value> values_;
  std::vector<StepState> steps_;
};

class SequenceRunner : public Runner {
 public:
  explicit SequenceRunner(const Graph& graph) : model_(*graph.model), run_(graph) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    inputs_.clear();
    for (const Argument& input : request.inputs) inputs_.push_back({input.data, input.shape});
    NNSL_TRY(run_.run(inputs_, request));
    for (size_t position = 0; position < request.outputs.size(); ++position) {
      const Argument& target = request.outputs[position];
      const Value& value = run_.output(position);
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
  GraphRun run_;
  std::vector<Value> inputs_;
};

}  // namespace

Result<std::unique_ptr<Runner>> Sequence::createRunner() const {
  return std::make_unique<SequenceRunner>(graphs_.at(model_.get()));
}

}  // namespace nnsl::runtime
