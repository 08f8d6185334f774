// Implements the Device interface for both CPU devices, which differ only in having a tuner.
#include "backends/cpu/devices.h"

#include "backends/cpu/program.h"

namespace nnsl::cpu {
namespace {

class CpuDevice : public Device {
 public:
  explicit CpuDevice(std::unique_ptr<Tuner> tuner) : tuner_(std::move(tuner)) {
    info_.name = tuner_ ? "nnsl-cpu" : "nnsl-ref";
    info_.version = concat(NNSL_VERSION, " ", tuner_ ? tuner_->describe() : "reference kernels");
    info_.type = DeviceType::Cpu;
    // Android's runtime uses a device only if its figure is below 1, so it never picks nnsl-ref by
    // itself.
    info_.performance = tuner_ ? abi::Performance{0.9f, 0.9f} : abi::Performance{10, 10};
    // Packing weights is quicker than reading and checking them from a file, so nnsl-cpu asks for
    // no cache. nnsl-ref saves nothing, and keeps its file so that a cache can be tested without an
    // NPU.
    if (tuner_) info_.modelCacheFiles = 0;
  }

  const DeviceInfo& info() const override { return info_; }

  Result<std::vector<Support>> supports(const Model& model) const override {
    return std::vector<Support>(model.operations().size());
  }

  Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                           const CompileOptions& options) const override {
    return std::make_unique<CpuProgram>(std::move(model), tuner_.get(), options);
  }

 private:
  std::unique_ptr<Tuner> tuner_;
  DeviceInfo info_;
};

}  // namespace

Result<std::unique_ptr<Device>> openTunedDevice() {
  NNSL_ASSIGN(auto tuner, createTuner());
  return std::make_unique<CpuDevice>(std::move(tuner));
}

Result<std::unique_ptr<Device>> openReferenceDevice() {
  return std::make_unique<CpuDevice>(nullptr);
}

}  // namespace nnsl::cpu
