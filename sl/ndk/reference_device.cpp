// Gives nnsl-ref the name, the rating and the error codes of Android's CPU device.
#include "ndk/reference_device.h"

#include "backends/cpu/devices.h"
#include "ndk/table.h"
#include "runtime/assignment.h"

namespace nnsl::ndk {
namespace {

// Android's CPU code finds wrong shapes and parameters only while it computes, and reports them all
// as OP_FAILED. The runner is an error for a model that is known to have such a defect.
class ReferenceRunner : public Runner {
 public:
  explicit ReferenceRunner(Result<std::unique_ptr<Runner>> runner) : runner_(std::move(runner)) {}

  Result<void> run(const Request& request, Outcome& outcome) override {
    const auto result = runner_.ok() ? (*runner_)->run(request, outcome) : runner_.error();
    return result.code() == ResultCode::BAD_DATA ? opFailed(result.error().message) : result;
  }

 private:
  Result<std::unique_ptr<Runner>> runner_;
};

class ReferenceProgram : public Program {
 public:
  explicit ReferenceProgram(Result<std::unique_ptr<Program>> program)
      : program_(std::move(program)) {}

  Result<std::unique_ptr<Runner>> createRunner() const override {
    if (!program_.ok()) return std::make_unique<ReferenceRunner>(program_.error());
    NNSL_ASSIGN(auto runner, (*program_)->createRunner());
    return std::make_unique<ReferenceRunner>(std::move(runner));
  }

 private:
  Result<std::unique_ptr<Program>> program_;
};

class ReferenceDevice : public Device {
 public:
  explicit ReferenceDevice(std::unique_ptr<Device> kernels)
      : kernels_(std::move(kernels)), info_(kernels_->info()) {
    info_.name = runtime::kReferenceDeviceName;
    info_.featureLevel = kRuntimeFeatureLevel;
    // Every other device's figures are relative to this one.
    info_.performance = {1, 1};
  }

  const DeviceInfo& info() const override { return info_; }

  Result<std::vector<Support>> supports(const Model& model) const override {
    return kernels_->supports(model);
  }

  Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                           const CompileOptions&) const override {
    for (const uint32_t operation : model->runOrder()) {
      if (const auto& defect = model->node(operation).defect) {
        return std::make_unique<ReferenceProgram>(
            badData(model->operations()[operation].type, ": ", defect->message));
      }
    }
    NNSL_ASSIGN(auto program, kernels_->prepare(std::move(model), {}));
    return std::make_unique<ReferenceProgram>(std::move(program));
  }

 private:
  std::unique_ptr<Device> kernels_;
  DeviceInfo info_;
};

}  // namespace

Result<std::unique_ptr<Device>> openReferenceDevice() {
  NNSL_ASSIGN(auto kernels, cpu::openReferenceDevice());
  return std::make_unique<ReferenceDevice>(std::move(kernels));
}

}  // namespace nnsl::ndk
