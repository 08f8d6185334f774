// The npu::Driver for QNN. It asks QNN's own validator about each node.
#include "backends/qnn/device.h"

#include "backends/npu/numbers.h"
#include "backends/qnn/emulator_exit.h"
#include "backends/qnn/executable.h"
#include "backends/qnn/faults.h"
#include "base/json.h"

namespace nnsl::qnn {
namespace {

class QnnDriver : public npu::Driver {
 public:
  explicit QnnDriver(std::unique_ptr<Session> session)
      : session_(std::move(session)), workarounds_(htpFaults(), [&](const npu::Fault&) {
          return session_->kind == Backend::Htp;
        }) {
    // QNN's filters are [height, width, inputs, outputs], and [height, width, 1, outputs] if
    // depthwise.
    traits_.filterOrder = {1, 2, 3, 0};
    traits_.depthwiseOrder = {1, 2, 0, 3};
    // The HTP's 8-bit maximum of a tensor and itself can be wrong before a padding.
    traits_.copiesQuantizedBySubtracting = true;
    if (runsOnHexagon(session_->kind)) {
      traits_.workingFloat = OperandType::TENSOR_FLOAT16;
      traits_.hasFloatArithmetic = acceptsFloat16();
    }
  }

  // Names everything that a compiled graph depends on.
  std::string version() const {
    return concat(NNSL_VERSION, " ", session_->description,
                  traits_.hasFloatArithmetic ? "" : " without float16", workarounds_.overrides());
  }

  npu::DriverTraits traits() const override { return traits_; }

  Result<void> check(const npu::LoweredGraph& graph, const npu::Node& node) const override {
    NNSL_TRY(workarounds_.check(graph, node));
    GraphDescription single(graph, true);
    NNSL_TRY(single.add(node));
    const std::lock_guard lock(session_->mutex);
    const auto valid = NNSL_QNN_CALL(session_->functions, backendValidateOpConfig,
                                     session_->backend, single.configOf(single.operations[0]));
    if (valid.ok()) return {};
    const Tensor& input = graph.tensor(node.inputs[0]);
    return badData(single.operations[0].type, " of ", input.type, " ", input.shape, ": ",
                   valid.error().message);
  }

  Result<std::unique_ptr<npu::Executable>> compile(const npu::LoweredGraph& graph,
                                                   const CompileOptions& options) const override {
    NNSL_ASSIGN(auto context, Context::create(*session_, graph, options));
    return std::unique_ptr<npu::Executable>(std::move(context));
  }

  Result<Files> exportGraph(const npu::LoweredGraph& graph,
                            std::string_view format) const override {
    if (format == "qnn-cpp") {
      NNSL_ASSIGN(const GraphDescription description, GraphDescription::of(graph));
      Files files = description.asFiles();
      files["session.json"] = JsonObject()
                                  .add("soc_model", session_->socModel)
                                  .add("optimization_level", session_->optimizationLevel)
                                  .text();
      return files;
    }
    NNSL_CHECK(format == "qnn-context", "a QNN device exports qnn-context and qnn-cpp, not ",
               format);
    NNSL_ASSIGN(const auto context, Context::create(*session_, graph, {}));
    NNSL_ASSIGN(const auto bytes, context->binary());
    Files files = context->ports().asFiles();
    files["binary"].assign(bytes.begin(), bytes.end());
    return files;
  }

 private:
  // Many mid-range chips have no float16, whatever their Hexagon version, so QNN is asked.
  bool acceptsFloat16() const {
    npu::LoweredGraph graph(*this);
    const Tensor tensor = npu::unquantized(OperandType::TENSOR_FLOAT16, {1});
    graph.add(npu::Kind::Add, {graph.input(tensor, 0), graph.input(tensor, 1)}, tensor);
    return graph.status().ok();
  }

  std::unique_ptr<Session> session_;
  npu::Workarounds workarounds_;
  npu::DriverTraits traits_;
};

// QNN's CPU library is a reference implementation, so it ranks after nnsl-cpu.
constexpr abi::Performance kCpuPerformance{0.95f, 0.95f};

Result<std::unique_ptr<Device>> openDevice(DeviceInfo info, Backend backend) {
  NNSL_ASSIGN(auto session, Session::open(backend));
  info.isSimulated = session->isEmulated();
  if (session->isEmulated()) skipEmulatorExitInChildren();
  auto driver = std::make_unique<QnnDriver>(std::move(session));
  info.version = driver->version();
  return npu::createDevice(std::move(info), std::move(driver));
}

DeviceCandidate candidate(const char* name, Backend backend, DeviceType type) {
  DeviceInfo info;
  info.name = name;
  info.type = type;
  info.performance = type == DeviceType::Cpu ? kCpuPerformance : npu::kAcceleratorPerformance;
  info.isSimulated = isInstalledEmulator(backend);
  DeviceCandidate found{name, [=] { return openDevice(info, backend); }};
  // Only opening it shows whether a chip's NPU works, but the emulator is known to.
  if (*info.isSimulated) found.knownInAdvance = info;
  return found;
}

}  // namespace

std::vector<DeviceCandidate> candidates() {
  return {candidate("qnn-htp", Backend::Htp, DeviceType::Accelerator),
          candidate("qnn-gpu", Backend::Gpu, DeviceType::Gpu),
          candidate("qnn-dsp", Backend::Dsp, DeviceType::Accelerator),
          candidate("qnn-cpu", Backend::Cpu, DeviceType::Cpu)};
}

}  // namespace nnsl::qnn
