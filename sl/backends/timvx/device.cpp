#include "backends/timvx/device.h"

#include <mutex>

#include "backends/npu/driver.h"
#include "backends/timvx/plugin_loader.h"
#include "backends/timvx/view.h"

namespace nnsl::timvx {
namespace {

// The driver holds a dimension in 16 bits.
constexpr uint32_t kMaxDimension = 65535, kMaxRankOnDevice = 6;

// TIM-VX is not safe from two threads, even with a context each.
std::mutex driverMutex;

template <typename Function, typename... Arguments>
Result<void> callDriver(Function function, Arguments... arguments) {
  const char* failure = function(arguments...);
  return failure ? opFailed(failure) : Result<void>();
}

Result<void> checkShape(const Shape& shape) {
  NNSL_CHECK(shape.rank() <= kMaxRankOnDevice, "rank ", shape.rank(), " is above TIM-VX's ",
             kMaxRankOnDevice);
  NNSL_CHECK(*std::max_element(shape.begin(), shape.end()) <= kMaxDimension, "a dimension of ",
             shape, " is above TIM-VX's ", kMaxDimension);
  return {};
}

struct VsiExecutable : npu::Executable {
  explicit VsiExecutable(const PluginApi& api) : api(api) {}

  ~VsiExecutable() override {
    const std::lock_guard lock(driverMutex);
    api.free(compiled);
  }

  Result<void> run(const void* const* inputs, void* const* outputs, const Request& request,
                   Outcome& outcome) const override {
    const std::lock_guard lock(driverMutex);
    const Nanos start = now();
    if (start > request.deadline)
      return fail(ResultCode::MISSED_DEADLINE_TRANSIENT,
                  "the deadline passed while the NPU was busy");
    NNSL_TRY(callDriver(api.run, compiled, inputs, outputs));
    outcome.hardwareTime = now() - start;
    return {};
  }

  std::vector<uint8_t> save() const override { return binary; }

  const PluginApi& api;
  std::vector<uint8_t> binary;
  Compiled* compiled = nullptr;
};

class VsiDriver : public npu::Driver {
 public:
  explicit VsiDriver(const Plugin& plugin)
      : api_(*plugin.api), faults_(knownFaults(), plugin.target) {}

  npu::Traits traits() const override {
    return {true, OperandType::TENSOR_FLOAT32, {0, 3, 1, 2}, {0, 3, 1, 2}};
  }

  Result<void> check(const npu::Graph& graph, const npu::Node& node) const override {
    for (const npu::Id input : node.inputs) NNSL_TRY(checkShape(graph.tensor(input).shape));
    NNSL_TRY(checkShape(graph.tensor(node.output).shape));
    return faults_.check(graph, node);
  }

  Result<std::unique_ptr<npu::Executable>> compile(const npu::Graph& graph,
                                                   const CompileOptions& options) const override {
    auto executable = std::make_unique<VsiExecutable>(api_);
    const View view(graph);
    const std::lock_guard lock(driverMutex);
    List<uint8_t> binary{options.saved.data(), options.saved.size()};
    // A graph that has no binary form may still run.
    if (options.willSave && callDriver(api_.compileToBinary, &view, &binary).ok())
      executable->binary.assign(binary.begin(), binary.end());
    NNSL_TRY(callDriver(api_.compile, &view, binary, &executable->compiled));
    return executable;
  }

  Result<Files> exportGraph(const npu::Graph& graph, std::string_view format) const override {
    NNSL_CHECK(format == "nbg", "a VeriSilicon device exports nbg, not ", format);
    const View view(graph);
    const std::lock_guard lock(driverMutex);
    List<uint8_t> binary{};
    NNSL_TRY(callDriver(api_.compileToBinary, &view, &binary));
    return Files{{"binary", {binary.begin(), binary.end()}}};
  }

 private:
  const PluginApi& api_;
  npu::Faults faults_;
};

}  // namespace

Result<std::unique_ptr<Device>> openDevice() {
  NNSL_ASSIGN(const Plugin plugin, loadPlugin());
  const DeviceInfo info{"vsi-device-0", concat(NNSL_VERSION, " TIM-VX on ", plugin.target),
                        DeviceType::Accelerator};
  return npu::createDevice(info, std::make_unique<VsiDriver>(plugin));
}

}  // namespace nnsl::timvx
