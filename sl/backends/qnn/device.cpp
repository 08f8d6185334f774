#include "backends/qnn/device.h"

#include "backends/qnn/executable.h"

namespace nnsl::qnn {
namespace {

class QnnDriver : public npu::Driver {
 public:
  explicit QnnDriver(std::unique_ptr<Session> session)
      : session_(std::move(session)), faults_(knownFaults(), session_->description) {}

  npu::Traits traits() const override {
    const bool hasFloat32 = session_->kind <= Backend::Gpu;
    return {false,
            hasFloat32 ? OperandType::TENSOR_FLOAT32 : OperandType::TENSOR_FLOAT16,
            {1, 2, 3, 0},
            {1, 2, 0, 3}};
  }

  Result<void> check(const npu::Graph& graph, const npu::Node& node) const override {
    NNSL_TRY(faults_.check(graph, node));
    Description alone(graph, true);
    NNSL_TRY(alone.add(node));
    const std::lock_guard lock(session_->mutex);
    const auto valid = NNSL_QNN_CALL(session_->functions, backendValidateOpConfig,
                                     session_->backend, alone.configOf(alone.operations[0]));
    if (valid.ok()) return {};
    const Tensor& input = graph.tensor(node.inputs[0]);
    return badData(alone.operations[0].type, " of ", input.type, " ", input.shape, ": ",
                   valid.error().message);
  }

  Result<std::unique_ptr<npu::Executable>> compile(const npu::Graph& graph,
                                                   const CompileOptions& options) const override {
    NNSL_ASSIGN(auto context, Context::create(*session_, graph, options));
    return std::unique_ptr<npu::Executable>(std::move(context));
  }

  Result<Files> exportGraph(const npu::Graph& graph, std::string_view format) const override {
    if (format == "qnn-cpp") {
      NNSL_ASSIGN(const Description description, Description::of(graph));
      return description.asFiles();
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
  std::unique_ptr<Session> session_;
  npu::Faults faults_;
};

}  // namespace

Result<std::unique_ptr<Device>> openDevice(const char* name, Backend backend) {
  NNSL_ASSIGN(auto session, Session::open(backend));
  const DeviceType type = backend == Backend::Cpu   ? DeviceType::Cpu
                          : backend == Backend::Gpu ? DeviceType::Gpu
                                                    : DeviceType::Accelerator;
  const DeviceInfo info{name, concat(NNSL_VERSION, " ", session->description), type};
  return npu::createDevice(info, std::make_unique<QnnDriver>(std::move(session)));
}

}  // namespace nnsl::qnn
