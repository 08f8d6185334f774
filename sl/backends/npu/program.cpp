// A model that is compiled once, as one graph.
#include "backends/npu/program.h"

#include "backends/npu/build_id.h"
#include "backends/npu/lowering/lowering.h"
#include "backends/npu/verification.h"
#include "base/settings.h"

namespace nnsl::npu {
namespace {

Result<void> checkIndexes(const uint8_t* data, size_t count, uint32_t limit) {
  for (size_t position = 0; position < count; ++position) {
    int32_t index;
    std::memcpy(&index, data + position * sizeof index, sizeof index);
    NNSL_CHECK(index >= 0 && uint32_t(index) < limit, "index ", index, " is outside an axis of ",
               limit);
  }
  return {};
}

class GraphRunner : public Runner {
 public:
  GraphRunner(const LoweredGraph& graph, const Executable& executable)
      : graph_(graph), executable_(executable) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    inputs_.clear();
    outputs_.clear();
    for (const GraphInput& input : graph_.inputs()) {
      const Tensor& tensor = graph_.tensor(input.id);
      const uint8_t* data =
          input.position ? request.inputs[*input.position].data : tensor.read<uint8_t>();
      NNSL_CHECK(data, "input ", *input.position, " cannot be omitted");
      if (input.indexLimit > 0) {
        // The indexes may lie in shared memory. Checking and using a copy means that the caller
        // cannot change them after the check.
        std::vector<uint8_t>& copy = indexCopies_[input.id];
        copy.assign(data, data + tensor.byteSize());
        data = copy.data();
        NNSL_TRY(checkIndexes(data, tensor.count(), input.indexLimit));
      }
      inputs_.push_back(data);
    }
    for (const Argument& output : request.outputs) outputs_.push_back(output.data);
    return executable_.run(inputs_.data(), outputs_.data(), request, outcome);
  }

 private:
  const LoweredGraph& graph_;
  const Executable& executable_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::map<TensorId, std::vector<uint8_t>> indexCopies_;
};

struct GraphProgram : Program {
  GraphProgram(const Driver& driver, std::shared_ptr<const Model> model)
      : model(std::move(model)), graph(driver) {}

  Result<std::unique_ptr<Runner>> createRunner() const override {
    return std::make_unique<GraphRunner>(graph, *executable);
  }
  // Another build may lower the model differently, for example to avoid a fault that this one does
  // not know. So the driver's bytes are followed by the id of the build that they are valid for.
  std::vector<uint8_t> save() const override {
    std::vector<uint8_t> bytes = executable->save();
    const Span<const uint8_t> id = buildId();
    if (!bytes.empty()) bytes.insert(bytes.end(), id.begin(), id.end());
    return bytes;
  }

  // Each of these may point into the one before it, so they are destroyed in reverse.
  std::shared_ptr<const Model> model;
  LoweredGraph graph;
  std::unique_ptr<Executable> executable;
};

// Returns the driver's part of what GraphProgram::save() gave.
Result<Span<const uint8_t>> withoutBuildId(Span<const uint8_t> saved) {
  const Span<const uint8_t> id = buildId();
  NNSL_CHECK(saved.size() > id.size() && std::equal(id.begin(), id.end(), saved.end() - id.size()),
             "another build of nnsl compiled it");
  return Span<const uint8_t>(saved.data(), saved.size() - id.size());
}

}  // namespace

Result<std::unique_ptr<Program>> prepareGraph(const Driver& driver,
                                              std::shared_ptr<const Model> model,
                                              const CompileOptions& options) {
  CompileOptions forDriver = options;
  if (!options.saved.empty()) {
    NNSL_ASSIGN(forDriver.saved, withoutBuildId(options.saved));
  }
  auto program = std::make_unique<GraphProgram>(driver, std::move(model));
  NNSL_TRY(lowerModel(*program->model, program->graph));
  if (options.saved.empty()) program->graph.makeConstants();
  NNSL_ASSIGN(program->executable, driver.compile(program->graph, forDriver));
  if (settings::kVerify.isOn()) NNSL_TRY(verify(program->model, program->graph, *program));
  return program;
}

}  // namespace nnsl::npu
