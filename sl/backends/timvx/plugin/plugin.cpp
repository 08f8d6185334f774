#include <stdexcept>
#include <string>
#include <vector>

#include "nodes.h"
#include "tim/vx/context.h"
#include "tim/vx/ops/nbg.h"
#include "tim/vx/tensor.h"

namespace vx = tim::vx;

namespace nnsl::timvx {

using Tensors = std::vector<std::shared_ptr<vx::Tensor>>;

struct Compiled {
  // TIM-VX points into it.
  std::vector<char> binary;
  std::shared_ptr<vx::Graph> graph;
  Tensors inputs, outputs;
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
  auto tensor = graph.CreateTensor(spec, view.data);
  require(tensor && tensor->GetId() != kNoTensor, "TIM-VX cannot create a tensor");
  return tensor;
}

// Inputs and outputs are created first and in order, which is their order in a network binary.
std::unique_ptr<Compiled> build(const GraphView& view, List<uint8_t> binary) {
  auto compiled = std::make_unique<Compiled>();
  compiled->graph = context().CreateGraph();
  require(compiled->graph != nullptr, "TIM-VX cannot create a graph");
  vx::Graph& graph = *compiled->graph;
  Tensors tensors(view.tensors.count);
  const auto tensor = [&](uint32_t index) {
    if (!tensors.at(index)) tensors[index] = createTensor(graph, view.tensors.items[index]);
    return tensors[index];
  };
  for (const uint32_t index : view.inputs) compiled->inputs.push_back(tensor(index));
  for (const uint32_t index : view.outputs) compiled->outputs.push_back(tensor(index));
  if (binary.count > 0) {
    compiled->binary.assign(binary.begin(), binary.end());
    graph
        .CreateOperation<vx::ops::NBG>(compiled->binary.data(), view.inputs.count,
                                       view.outputs.count)
        ->BindInputs(compiled->inputs)
        .BindOutputs(compiled->outputs);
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

const char* run(Compiled* compiled, const void* const* inputs, void* const* outputs) {
  return attempt([&] {
    for (const auto& input : compiled->inputs) {
      require(input->CopyDataToTensor(*inputs++, input->GetSpec().GetByteSize()),
              "TIM-VX cannot take an input");
    }
    require(compiled->graph->Run(), "TIM-VX cannot run the graph");
    for (const auto& output : compiled->outputs) {
      if (void* target = *outputs++)
        require(output->CopyDataFromTensor(target), "TIM-VX cannot give an output");
    }
  });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PluginApi* nnsl_timvxPlugin() {
  static const PluginApi api{kAbiVersion, compile, compileToBinary, run,
                             [](Compiled* compiled) { delete compiled; }};
  return &api;
}

}  // namespace nnsl::timvx
