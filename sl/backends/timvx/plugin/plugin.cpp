#include <stdexcept>
#include <string>
#include <vector>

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
  // TIM-VX points into it.
  std::shared_ptr<std::vector<char>> binary;
  uint32_t device;
  std::shared_ptr<vx::Graph> graph;
  Tensors inputs, outputs;
  // For each input and then each output, whether it lies in the caller's buffer.
  std::vector<bool> isInPlace;
};

namespace {

constexpr uint32_t kNoTensor = 0xffffffff;

void require(bool condition, const char* failure) {
  if (!condition) throw std::runtime_error(failure);
}

template <typename Work>
const char* attempt(Work work) noexcept {
  static char failure[256];
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    failure[std::string_view(error.what()).copy(failure, sizeof failure - 1)] = 0;
    return failure;
  }
}

// One context keeps the shaders that it has compiled. It is never destroyed, since the driver may
// be gone first as the process exits.
vx::Context& context() {
  static const auto& shared = *new std::shared_ptr<vx::Context>(vx::Context::Create());
  require(shared != nullptr, "TIM-VX cannot create a context");
  return *shared;
}

const char* countDevices(uint32_t* count) {
  return attempt([&] {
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

std::shared_ptr<vx::Tensor> created(std::shared_ptr<vx::Tensor> tensor) {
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
  return created(graph.CreateTensor(spec, view.data));
}

// Inputs and outputs are created first and in order, which is their order in a network binary.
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
  return attempt([&] {
    auto compiled = build(*view, binary);
    require(compiled->graph->Compile(), "TIM-VX cannot compile the graph");
    *result = compiled.release();
  });
}

const char* compileToBinary(const GraphView* view, List<uint8_t>* binary) {
  static std::vector<uint8_t> bytes;
  return attempt([&] {
    const auto compiled = build(*view, {});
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
  return attempt([&] {
    require(source->binary != nullptr, "the graph has no network binary");
    auto compiled = createGraph(source->device, source->isInPlace.size());
    vx::Graph& graph = *compiled->graph;
    size_t port = 0;
    const auto like = [&](vx::Tensor& tensor) {
      void* buffer = buffers[port];
      compiled->isInPlace[port++] = buffer != nullptr;
      return created(buffer ? graph.CreateIOTensor(tensor.GetSpec(), buffer)
                            : graph.CreateTensor(tensor.GetSpec(), nullptr));
    };
    for (const auto& input : source->inputs) compiled->inputs.push_back(like(*input));
    for (const auto& output : source->outputs) compiled->outputs.push_back(like(*output));
    addBinary(*compiled, source->binary);
    require(graph.Compile(), "TIM-VX cannot load the network binary");
    *result = compiled.release();
  });
}

const char* run(Compiled* compiled, const void* const* inputs, void* const* outputs) {
  return attempt([&] {
    auto isInPlace = compiled->isInPlace.begin();
    for (const auto& input : compiled->inputs) {
      const void* source = *inputs++;
      require(*isInPlace++ ? input->FlushCacheForHandle()
                           : input->CopyDataToTensor(source, input->GetSpec().GetByteSize()),
              "TIM-VX cannot take an input");
    }
    require(compiled->graph->Run(), "TIM-VX cannot run the graph");
    for (const auto& output : compiled->outputs) {
      void* target = *outputs++;
      require(*isInPlace++ ? output->InvalidateCacheForHandle()
                           : !target || output->CopyDataFromTensor(target),
              "TIM-VX cannot give an output");
    }
  });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PluginApi* nnsl_timvxPlugin() {
  static const PluginApi api{
      kAbiVersion, countDevices, compile, compileToBinary, bind, run, [](Compiled* compiled) {
        delete compiled;
      }};
  return &api;
}

}  // namespace nnsl::timvx
