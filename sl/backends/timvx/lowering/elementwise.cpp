#include "backends/timvx/lowering/lowering.h"
#include "ops/arithmetic.h"

namespace nnsl::timvx {
namespace {

template <Kind kKind>
Result<void> unary(const Operands& op, Graph& graph) {
  NNSL_CHECK(types::kReal.contains(op.in(0).type), "TIM-VX does not convert ", op.in(0).type);
  const Layout layout = graph.cheapestLayout(op, 1);
  const Graph::Id input = graph.read(op, 0, layout);
  graph.node(kKind, {input}, graph.write(op, layout));
  return {};
}

template <Kind kKind>
Result<void> arithmetic(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Arithmetic decoded, decodeArithmetic(op));
  const Layout layout = graph.cheapestLayout(op, 2);
  std::vector<Graph::Id> inputs;
  for (const size_t position : {0, 1}) {
    const Graph::Id input = graph.read(op, position, layout);
    Shape shape;
    for (uint32_t rank = op.in(position).shape.rank(); rank < op.out().shape.rank(); ++rank)
      shape.append(1);
    for (const uint32_t dimension : graph.tensor(input).shape) shape.append(dimension);
    inputs.push_back(graph.reshaped(input, shape));
  }
  const Fused fused(graph, decoded.activation, graph.write(op, layout));
  graph.node(kKind, inputs, fused.target());
  fused.activate();
  return {};
}

}  // namespace

Lowerings elementwiseLowerings() {
  return {
      {Op::ADD, arithmetic<Kind::Add>},      {Op::SUB, arithmetic<Kind::Sub>},
      {Op::MUL, arithmetic<Kind::Multiply>}, {Op::RELU, unary<Kind::Relu>},
      {Op::RELU1, unary<Kind::Relu1>},       {Op::RELU6, unary<Kind::Relu6>},
      {Op::LOGISTIC, unary<Kind::Sigmoid>},  {Op::TANH, unary<Kind::Tanh>},
      {Op::QUANTIZE, unary<Kind::Convert>},  {Op::DEQUANTIZE, unary<Kind::Convert>},
  };
}

}  // namespace nnsl::timvx
