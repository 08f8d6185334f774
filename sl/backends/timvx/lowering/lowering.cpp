#include "backends/timvx/lowering/lowering.h"

#include "ops/registry.h"

namespace nnsl::timvx {
namespace {

// The driver holds a dimension in 16 bits.
constexpr uint32_t kMaxDimension = 65535, kMaxRankOnDevice = 4;

Result<void> checkTensor(const Tensor& tensor) {
  NNSL_CHECK(tensor.count() > 0, "TIM-VX has no empty tensors");
  NNSL_CHECK(tensor.shape.rank() <= kMaxRankOnDevice, "rank ", tensor.shape.rank(),
             " is above the ", kMaxRankOnDevice, " of this back end");
  for (const uint32_t dimension : tensor.shape) {
    NNSL_CHECK(dimension <= kMaxDimension, "a dimension of ", tensor.shape, " is above TIM-VX's ",
               kMaxDimension);
  }
  return {};
}

const Lowerings& lowerings() {
  static const auto& all = *new Lowerings([] {
    Lowerings merged = elementwiseLowerings();
    merged.merge(layerLowerings());
    merged.merge(shapeLowerings());
    return merged;
  }());
  return all;
}

// For 8 bits, saturation may already do all that the activation would.
bool hasEffect(Activation activation, const Tensor& output) {
  if (!isQuant8(output.type)) return activation != Activation::None;
  const Range<int32_t> range = quantizedRange(activation, output);
  return range.high - range.low < UINT8_MAX;
}

}  // namespace

Fused::Fused(Graph& graph, Activation activation, Graph::Id output)
    : graph_(graph),
      activation_(activation),
      output_(output),
      target_(hasEffect(activation, graph.tensor(output)) ? graph.add(graph.tensor(output))
                                                          : output) {}

void Fused::activate() const {
  if (target_ == output_) return;
  constexpr Kind kKinds[]{Kind::Relu, Kind::Relu1, Kind::Relu6};
  graph_.node(kKinds[static_cast<int>(activation_) - 1], {target_}, output_);
}

Result<void> lower(const Model& model, uint32_t operation, Graph& graph) {
  const Operands op = model.operandsOf(operation);
  const auto lowering = lowerings().find(op.type());
  NNSL_CHECK(lowering != lowerings().end(), "the TIM-VX back end does not have this operation");
  NNSL_CHECK(model.node(operation).isStatic,
             "TIM-VX needs shapes and parameters before it compiles");
  NNSL_CHECK(!types::kInt32.contains(op.in(0).type),
             "TIM-VX computes int32 in floats, and loses low bits");
  bool hasVariable = false;
  for (size_t position = 0; position < op.inputCount(); ++position) {
    if (!op.has(position) || isParameter(op, *model.node(operation).form, position)) continue;
    NNSL_TRY(checkTensor(op.in(position)));
    hasVariable |= !op.in(position).data;
  }
  NNSL_CHECK(hasVariable, "TIM-VX does not run an operation on constants alone");
  NNSL_TRY(checkTensor(op.out()));
  return lowering->second(op, graph);
}

}  // namespace nnsl::timvx
