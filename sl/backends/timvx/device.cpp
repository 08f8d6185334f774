// The npu::Driver for TIM-VX. TIM-VX has no validator, and crashes on some bad graphs, so nodes are
// judged by its known limits and faults.
#include "backends/timvx/device.h"

#include "backends/timvx/executable.h"
#include "backends/timvx/faults.h"
#include "backends/timvx/plugin_loader.h"
#include "backends/timvx/source/calls.h"
#include "backends/timvx/view.h"
#include "base/settings.h"

namespace nnsl::timvx {
namespace {

constexpr const char* kNamePrefix = "vsi-device-";
// The driver stores each dimension in 16 bits.
constexpr uint32_t kMaxDimension = 65535, kMaxRankOnDevice = 6;

Result<void> checkShape(const Shape& shape) {
  NNSL_CHECK(shape.rank() <= kMaxRankOnDevice, "rank ", shape.rank(), " is above TIM-VX's ",
             kMaxRankOnDevice);
  NNSL_CHECK(*std::max_element(shape.begin(), shape.end()) <= kMaxDimension, "a dimension of ",
             shape, " is above TIM-VX's ", kMaxDimension);
  return {};
}

class VsiDriver : public npu::Driver {
 public:
  VsiDriver(const Plugin& plugin, uint32_t device)
      : api_(*plugin.api),
        lacksKind_(plugin.lacksKind),
        device_(device),
        workarounds_(knownFaults(), [&](const npu::Fault& fault) {
          return plugin.isSimulated || fault.scope == npu::FaultScope::Everywhere;
        }) {}

  const npu::Workarounds& workarounds() const { return workarounds_; }

  npu::DriverTraits traits() const override {
    npu::DriverTraits traits;
    traits.hasChannelsFirst = true;
    // Filters are channels-first too.
    traits.filterOrder = traits.depthwiseOrder = {0, 3, 1, 2};
    return traits;
  }

  Result<void> check(const npu::LoweredGraph& graph, const npu::Node& node) const override {
    NNSL_CHECK(!lacksKind_ || !lacksKind_(node.kind),
               "this release of TIM-VX lacks an operation for it");
    for (const npu::TensorId input : node.inputs) NNSL_TRY(checkShape(graph.tensor(input).shape));
    NNSL_TRY(checkShape(graph.tensor(node.output).shape));
    return workarounds_.check(graph, node);
  }

  Result<std::unique_ptr<npu::Executable>> compile(const npu::LoweredGraph& graph,
                                                   const CompileOptions& options) const override {
    return compileGraph(api_, graph, device_, options);
  }

  Result<Files> exportGraph(const npu::LoweredGraph& graph,
                            std::string_view format) const override {
    const OwnedGraphView view(graph, device_);
    if (format == "timvx-calls") return describeCalls(view);
    NNSL_CHECK(format == "nbg", "a VeriSilicon device exports nbg, not ", format);
    const std::lock_guard lock(driverMutex);
    List<uint8_t> binary{};
    NNSL_TRY(callDriver(api_.compileToBinary, &view, &binary));
    return Files{{"binary", {binary.begin(), binary.end()}}};
  }

 private:
  const PluginApi& api_;
  LacksKind* const lacksKind_;
  const uint32_t device_;
  npu::Workarounds workarounds_;
};

DeviceInfo describe(uint32_t index) {
  DeviceInfo info;
  info.name = concat(kNamePrefix, index);
  info.type = DeviceType::Accelerator;
  info.performance = npu::kAcceleratorPerformance;
  return info;
}

Result<std::unique_ptr<Device>> openDevice(uint32_t index) {
  NNSL_ASSIGN(const Plugin plugin, loadedPlugin());
  auto driver = std::make_unique<VsiDriver>(plugin, index);
  DeviceInfo info = describe(index);
  info.version = concat(NNSL_VERSION, " ", plugin.target, driver->workarounds().overrides());
  info.isSimulated = plugin.isSimulated;
  return npu::createDevice(std::move(info), std::move(driver));
}

DeviceCandidate candidate(uint32_t index) {
  return {describe(index).name, [=] { return openDevice(index); }};
}

// Counting devices loads the driver. That is skipped if the `devices` setting names none of them.
uint32_t deviceCount() {
  const auto names = settings::kDevices.list();
  const auto isOurs = [](const std::string& name) { return name.rfind(kNamePrefix, 0) == 0; };
  if (!names.empty() && std::none_of(names.begin(), names.end(), isOurs)) return 1;
  const auto plugin = loadedPlugin();
  return plugin.ok() ? plugin->deviceCount : 1;
}

}  // namespace

std::vector<DeviceCandidate> candidates() {
  // Only opening it shows whether a board's NPU works, but the simulator is known to be one device.
  if (isInstalledSimulator()) {
    DeviceCandidate simulator = candidate(0);
    simulator.knownInAdvance = describe(0);
    simulator.knownInAdvance->isSimulated = true;
    return {simulator};
  }
  std::vector<DeviceCandidate> found;
  for (uint32_t index = 0, count = deviceCount(); index < count; ++index)
    found.push_back(candidate(index));
  return found;
}

}  // namespace nnsl::timvx
