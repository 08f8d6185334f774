// The plug-in, libnnsl_timvx.so, which implements PluginApi with TIM-VX. It is a library of its own
// because TIM-VX has a C++ API, so it must be built against the user's own TIM-VX.
#include <stdexcept>
#include <string>
#include <vector>

#include "driver_log.h"
#include "in_place.h"
#include "nodes.h"
#include "tim/vx/context.h"
#include "tim/vx/ops/nbg.h"
#include "tim/vx/tensor.h"
#ifdef ENABLE_PLATFORM
#include "tim/vx/compile_option.h"
#include "tim/vx/platform/native.h"
#endif

namespace vx = tim::vx;

namespace nnsl::timvx {

using Tensors = std::vector<std::shared_ptr<vx::Tensor>>;

struct Compiled {
  // The network binary that the graph was loaded from, if any. TIM-VX keeps pointing into it.
  std::shared_ptr<std::vector<char>> binary;
  uint32_t device;
  std::shared_ptr<vx::Graph> graph;
  Tensors inputs, outputs;
  // For each input and then each output, whether TIM-VX uses the caller's buffer directly.
  std::vector<bool> isInPlace;
};

namespace {

// When TIM-VX cannot create a tensor, it returns one with this id.
constexpr uint32_t kNoTensor = 0xffffffff;

// Checks a call of TIM-VX. It has also failed if it has logged an error, whatever it returned.
void require(bool condition, const char* failure) {
  const std::string logged = takeLoggedError();
  if (!logged.empty()) throw std::runtime_error(failure + (": " + logged));
  if (!condition) throw std::runtime_error(failure);
}

// Runs `work`, and returns null or the message of what it threw. No exception may cross the
// boundary.
template <typename Work>
const char* catchingErrors(Work work) noexcept {
  static char failure[256];
  try {
    // What was logged before, such as while a graph was freed, is no failure of this call.
    takeLoggedError();
    work();
    return nullptr;
  } catch (const std::exception& error) {
    failure[std::string_view(error.what()).copy(failure, sizeof failure - 1)] = 0;
    return failure;
  }
}

// All graphs share one context, since it caches compiled shaders. It is never destroyed, because
// the driver may already be gone when the process exits.
vx::Context& context() {
  static const auto& shared = *new std::shared_ptr<vx::Context>(vx::Context::Create());
  // A driver may log that it lacks a capability, and still work.
  takeLoggedError();
  require(shared != nullptr, "TIM-VX cannot create a context");
  return *shared;
}

// Without its platform API, TIM-VX cannot list devices and uses the driver's default one.
// libnnsl.so has checked that the driver opens before it asks.
const char* countDevices(uint32_t* count) {
  return catchingErrors([&] {
#ifdef ENABLE_PLATFORM
    *count = vx::platform::NativeDevice::Enumerate().size();
#else
    *count = 1;
#endif
  });
}

std::unique_ptr<Compiled> createGraph(uint32_t device, size_t ports) {
#ifdef ENABLE_PLATFORM
  vx::CompileOption options;
  options.setDeviceId(device);
  auto graph = context().CreateGraph(options);
#else
  auto graph = context().CreateGraph();
#endif
  require(graph != nullptr, "TIM-VX cannot create a graph");
  return std::make_unique<Compiled>(
      Compiled{nullptr, device, std::move(graph), {}, {}, std::vector<bool>(ports)});
}

void addBinary(Compiled& compiled, std::shared_ptr<std::vector<char>> binary) {
  compiled.binary = std::move(binary);
  compiled.graph
      ->CreateOperation<vx::ops::NBG>(compiled.binary->data(), compiled.inputs.size(),
                                      compiled.outputs.size())
      ->BindInputs(compiled.inputs)
      .BindOutputs(compiled.outputs);
}

std::shared_ptr<vx::Tensor> checkedTensor(std::shared_ptr<vx::Tensor> tensor) {
  require(tensor && tensor->GetId() != kNoTensor, "TIM-VX cannot create a tensor");
  return tensor;
}

std::shared_ptr<vx::Tensor> createTensor(vx::Graph& graph, const TensorView& view) {
  constexpr vx::DataType kTypes[]{vx::DataType::FLOAT32, vx::DataType::FLOAT16,
                                  vx::DataType::INT32,   vx::DataType::UINT8,
                                  vx::DataType::INT8,    vx::DataType::BOOL8};
  constexpr vx::TensorAttribute kAttributes[]{vx::TRANSIENT, vx::CONSTANT, vx::INPUT, vx::OUTPUT};
  const std::vector<float> scales(view.scales.begin(), view.scales.end());
  vx::Quantization quantization;
  if (scales.size() == 1) quantization = {vx::QuantType::ASYMMETRIC, scales[0], view.zeroPoint};
  if (scales.size() > 1) {
    quantization = {vx::QuantType::SYMMETRIC_PER_CHANNEL,
                    int32_t(view.dimensions.count) - 1 - view.channelAxis, scales,
                    std::vector<int32_t>(scales.size())};
  }
  const vx::TensorSpec spec(kTypes[static_cast<size_t>(view.element)], shapeOf(view),
                            kAttributes[static_cast<size_t>(view.role)], quantization);
  return checkedTensor(graph.CreateTensor(spec, view.data));
}

// Builds a graph that is not compiled yet. Its inputs and outputs are created first and in order,
// since that becomes their order in a network binary.
std::unique_ptr<Compiled> build(const GraphView& view, List<uint8_t> binary) {
  auto compiled = createGraph(view.device, view.inputs.count + view.outputs.count);
  vx::Graph& graph = *compiled->graph;
  Tensors tensors(view.tensors.count);
  const auto tensor = [&](uint32_t index) {
    if (!tensors.at(index)) tensors[index] = createTensor(graph, view.tensors.items[index]);
    return tensors[index];
  };
  for (const uint32_t index : view.inputs) compiled->inputs.push_back(tensor(index));
  for (const uint32_t index : view.outputs) compiled->outputs.push_back(tensor(index));
  if (binary.count > 0) {
    addBinary(*compiled, std::make_shared<std::vector<char>>(binary.begin(), binary.end()));
    return compiled;
  }
  for (const NodeView& node : view.nodes) {
    const auto operation = createOperation(graph, view, node);
    for (const uint32_t input : node.inputs) operation->BindInput(tensor(input));
    operation->BindOutput(tensor(node.output));
  }
  return compiled;
}

const char* compile(const GraphView* view, List<uint8_t> binary, Compiled** result) {
  return catchingErrors([&] {
    auto compiled = build(*view, binary);
    require(compiled->graph->Compile(), "TIM-VX cannot compile the graph");
    *result = compiled.release();
  });
}

const char* compileToBinary(const GraphView* view, List<uint8_t>* binary) {
  static std::vector<uint8_t> bytes;
  return catchingErrors([&] {
    const auto compiled = build(*view, {});
    // The first call compiles and gives the size, and the second copies the bytes out.
    size_t size = 0;
    require(compiled->graph->CompileToBinary(nullptr, &size),
            "TIM-VX cannot make a network binary");
    bytes.assign(size, 0);
    require(compiled->graph->CompileToBinary(bytes.data(), &size),
            "TIM-VX cannot write its network binary");
    *binary = {bytes.data(), bytes.size()};
  });
}

const char* bind(const Compiled* source, void* const* buffers, Compiled** result) {
  return catchingErrors([&] {
    require(source->binary != nullptr, "the graph has no network binary");
    auto compiled = createGraph(source->device, source->isInPlace.size());
    vx::Graph& graph = *compiled->graph;
    size_t port = 0;
    const auto createLike = [&](vx::Tensor& tensor) {
      void* buffer = buffers[port];
      compiled->isInPlace[port++] = buffer != nullptr;
      return checkedTensor(buffer ? InPlace<>::create(graph, tensor.GetSpec(), buffer)
                                  : graph.CreateTensor(tensor.GetSpec(), nullptr));
    };
    for (const auto& input : source->inputs) compiled->inputs.push_back(createLike(*input));
    for (const auto& output : source->outputs) compiled->outputs.push_back(createLike(*output));
    addBinary(*compiled, source->binary);
    require(graph.Compile(), "TIM-VX cannot load the network binary");
    *result = compiled.release();
  });
}

const char* run(Compiled* compiled, const void* const* inputs, void* const* outputs) {
  return catchingErrors([&] {
    const size_t inputCount = compiled->inputs.size();
    for (size_t index = 0; index < inputCount; ++index) {
      vx::Tensor& input = *compiled->inputs[index];
      // A buffer that is used in place needs no copy, but the CPU's cache must be flushed.
      const bool isReady = compiled->isInPlace[index] ? InPlace<>::flush(input)
                                                      : input.CopyDataToTensor(inputs[index]);
      require(isReady, "TIM-VX cannot take an input");
    }
    require(compiled->graph->Run(), "TIM-VX cannot run the graph");
    for (size_t index = 0; index < compiled->outputs.size(); ++index) {
      vx::Tensor& output = *compiled->outputs[index];
      const bool isReady = compiled->isInPlace[inputCount + index]
                               ? InPlace<>::invalidate(output)
                               : !outputs[index] || output.CopyDataFromTensor(outputs[index]);
      require(isReady, "TIM-VX cannot give an output");
    }
  });
}

void destroy(Compiled* compiled) { delete compiled; }

}  // namespace

extern "C" [[gnu::visibility("default")]] const PluginApi* nnsl_timvxPlugin() {
  static const PluginApi api{kAbiVersion, countDevices, compile, compileToBinary,
                             bind,        run,          destroy};
  return &api;
}

}  // namespace nnsl::timvx
