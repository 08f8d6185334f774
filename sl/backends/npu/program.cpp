#include "backends/npu/program.h"

#include "backends/npu/lowering/lowering.h"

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
  GraphRunner(const Graph& graph, const Executable& executable)
      : graph_(graph), executable_(executable) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    inputs_.clear();
    outputs_.clear();
    for (const Source& source : graph_.inputs()) {
      const Tensor& tensor = graph_.tensor(source.id);
      const uint8_t* data =
          source.position ? request.inputs[*source.position].data : tensor.read<uint8_t>();
      NNSL_CHECK(data, "input ", *source.position, " cannot be omitted");
      if (source.indexLimit > 0) {
        // A copy, which the caller cannot change once it is checked.
        data = (indexes_[source.id] = {data, data + tensor.byteSize()}).data();
        NNSL_TRY(checkIndexes(data, tensor.count(), source.indexLimit));
      }
      inputs_.push_back(data);
    }
    for (const Argument& output : request.outputs) outputs_.push_back(output.data);
    return executable_.run(inputs_.data(), outputs_.data(), request, outcome);
  }

 private:
  const Graph& graph_;
  const Executable& executable_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::map<Id, std::vector<uint8_t>> indexes_;
};

struct GraphProgram : Program {
  GraphProgram(const Driver& driver, std::shared_ptr<const Model> model)
      : model(std::move(model)), graph(driver) {}

  Result<std::unique_ptr<Runner>> createRunner() const override {
    return std::make_unique<GraphRunner>(graph, *executable);
  }
  std::vector<uint8_t> save() const override { return executable->save(); }

  std::shared_ptr<const Model> model;
  Graph graph;
  std::unique_ptr<Executable> executable;
};

}  // namespace

Result<std::unique_ptr<Program>> prepareGraph(const Driver& driver,
                                              std::shared_ptr<const Model> model,
                                              const CompileOptions& options) {
  auto program = std::make_unique<GraphProgram>(driver, std::move(model));
  NNSL_TRY(lowerModel(*program->model, program->graph));
  if (options.saved.empty()) program->graph.makeConstants();
  NNSL_ASSIGN(program->executable, driver.compile(program->graph, options));
  return program;
}

}  // namespace nnsl::npu
