#include "backends/timvx/device.h"

#include <mutex>

#include "backends/timvx/lowering/lowering.h"
#include "backends/timvx/plugin_loader.h"

namespace nnsl::timvx {
namespace {

// TIM-VX is not safe from two threads, even with a context each.
std::mutex driverMutex;

template <typename Function, typename... Arguments>
Result<void> callDriver(Function function, Arguments... arguments) {
  const char* failure = function(arguments...);
  return failure ? opFailed(failure) : Result<void>();
}

class VsiProgram : public Program {
 public:
  VsiProgram(const PluginApi& api, std::shared_ptr<const Model> model)
      : api_(api), model_(std::move(model)), graph_(*model_) {}

  ~VsiProgram() override {
    const std::lock_guard lock(driverMutex);
    api_.free(compiled_);
  }

  Result<void> compile(const CompileOptions& options) {
    for (const uint32_t operation : model_->runOrder()) NNSL_TRY(lower(*model_, operation, graph_));
    const GraphView& view = graph_.finish();
    const std::lock_guard lock(driverMutex);
    List<uint8_t> binary{options.saved.data(), options.saved.size()};
    // A graph that has no binary form may still run.
    if (options.willSave && callDriver(api_.compileToBinary, &view, &binary).ok()) {
      binary_.assign(binary.begin(), binary.end());
    }
    return callDriver(api_.compile, &view, binary, &compiled_);
  }

  std::vector<uint8_t> save() const override { return binary_; }

  Result<std::unique_ptr<Runner>> createRunner() const override {
    return std::make_unique<VsiRunner>(*this);
  }

 private:
  class VsiRunner : public Runner {
   public:
    explicit VsiRunner(const VsiProgram& program) : program_(program) {}

    Result<void> run(const Request& request, Outcome& outcome) override {
      inputs_.clear();
      outputs_.clear();
      for (const size_t position : program_.graph_.usedInputs()) {
        NNSL_CHECK(!request.inputs[position].omitted(), "input ", position, " cannot be omitted");
        inputs_.push_back(request.inputs[position].data);
      }
      for (const Argument& output : request.outputs) outputs_.push_back(output.data);
      const std::lock_guard lock(driverMutex);
      const Nanos start = now();
      if (start > request.deadline) {
        return fail(ResultCode::MISSED_DEADLINE_TRANSIENT,
                    "the deadline passed while the NPU was busy");
      }
      NNSL_TRY(callDriver(program_.api_.run, program_.compiled_, inputs_.data(), outputs_.data()));
      outcome.hardwareTime = now() - start;
      return {};
    }

   private:
    const VsiProgram& program_;
    std::vector<const void*> inputs_;
    std::vector<void*> outputs_;
  };

  const PluginApi& api_;
  std::shared_ptr<const Model> model_;
  Graph graph_;
  std::vector<uint8_t> binary_;
  Compiled* compiled_ = nullptr;
};

class VsiDevice : public Device {
 public:
  explicit VsiDevice(const Plugin& plugin) : api_(*plugin.api) {
    info_.name = "vsi-device-0";
    info_.version = concat(NNSL_VERSION, " TIM-VX on ", plugin.target);
    info_.type = DeviceType::Accelerator;
    info_.performance = {0.5f, 0.5f};
  }

  const DeviceInfo& info() const override { return info_; }

  Result<std::vector<Support>> supports(const Model& model) const override {
    std::vector<Support> answers;
    for (uint32_t operation = 0; operation < model.operations().size(); ++operation) {
      Graph scratch(model);
      answers.push_back(lower(model, operation, scratch));
    }
    return answers;
  }

  Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                           const CompileOptions& options) const override {
    auto program = std::make_unique<VsiProgram>(api_, std::move(model));
    NNSL_TRY(program->compile(options));
    return program;
  }

 private:
  const PluginApi& api_;
  DeviceInfo info_;
};

}  // namespace

Result<std::unique_ptr<Device>> openDevice() {
  NNSL_ASSIGN(const Plugin plugin, loadPlugin());
  return std::make_unique<VsiDevice>(plugin);
}

}  // namespace nnsl::timvx
