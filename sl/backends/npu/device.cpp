#include "backends/npu/lowering/lowering.h"
#include "backends/npu/program.h"

namespace nnsl::npu {
namespace {

class NpuDevice : public Device {
 public:
  NpuDevice(DeviceInfo info, std::unique_ptr<Driver> driver)
      : info_(std::move(info)), driver_(std::move(driver)) {}

  const DeviceInfo& info() const override { return info_; }

  Result<std::vector<Support>> supports(const Model& model) const override {
    std::vector<Support> answers;
    for (uint32_t operation = 0; operation < model.operations().size(); ++operation)
      answers.push_back(checkOperation(model, operation, *driver_));
    return answers;
  }

  // Indexes are checked before a driver sees them, so they must come from outside the graph.
  bool needsOwnPart(const Model& model, uint32_t operation) const override {
    const Operands op = model.operandsOf(operation);
    return isLate(model, operation) ||
           ((op.type() == Op::GATHER || op.type() == Op::AXIS_ALIGNED_BBOX_TRANSFORM) &&
            !op.in(2).data) ||
           (op.type() == Op::EMBEDDING_LOOKUP && !op.in(0).data);
  }

  Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                           const CompileOptions& options) const override {
    if (isLate(*model, 0)) return prepareLate(*driver_, std::move(model), options);
    return prepareGraph(*driver_, std::move(model), options);
  }

  Result<Files> exportModel(const Model& model, std::string_view format) const override {
    for (uint32_t operation = 0; operation < model.operations().size(); ++operation) {
      NNSL_CHECK(!isLate(model, operation), describeOperation(model, operation),
                 " has weights, parameters or shapes that only an execution gives");
    }
    Graph graph(*driver_);
    NNSL_TRY(lowerModel(model, graph));
    graph.makeConstants();
    NNSL_ASSIGN(Files files, driver_->exportGraph(graph, format));
    std::string sources;
    for (const Source& source : graph.inputs()) {
      NNSL_CHECK(
          source.position,
          "the model computes on constants alone, such as an LSTM's fixed first state, which "
          "an export cannot hold; make them an input");
      sources += concat(sources.empty() ? "" : ",", *source.position);
    }
    files["inputs.json"] = concat("[", sources, "]");
    // A model may leave them to be inferred.
    std::string shapes;
    for (const Id output : graph.outputs())
      shapes += concat(shapes.empty() ? "" : ",", graph.tensor(output).shape);
    files["output_shapes.json"] = concat("[", shapes, "]");
    return files;
  }

 private:
  DeviceInfo info_;
  std::unique_ptr<Driver> driver_;
};

}  // namespace

std::unique_ptr<Device> createDevice(DeviceInfo info, std::unique_ptr<Driver> driver) {
  info.performance = {0.5f, 0.5f};
  return std::make_unique<NpuDevice>(std::move(info), std::move(driver));
}

}  // namespace nnsl::npu
