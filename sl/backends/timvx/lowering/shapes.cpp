#include "backends/timvx/lowering/lowering.h"
#include "ops/concatenation.h"
#include "ops/pad.h"
#include "ops/reduction.h"

namespace nnsl::timvx {
namespace {

Result<void> reshape(const Operands& op, Graph& graph) {
  const Graph::Id input = graph.read(op, 0);
  graph.node(Kind::Reshape, {input}, graph.write(op));
  return {};
}

Result<void> concatenate(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Concatenation joint, decodeConcatenation(op));
  const Layout layout = graph.cheapestLayout(op, joint.count);
  std::vector<Graph::Id> inputs;
  for (size_t position = 0; position < joint.count; ++position)
    inputs.push_back(graph.read(op, position, layout));
  graph.node(Kind::Concatenate, inputs, graph.write(op, layout),
             {axisIn(layout, joint.axis, op.out().shape.rank())});
  return {};
}

Result<void> pad(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Pad pad, decodePad(op));
  const Layout layout = graph.cheapestLayout(op, 1);
  const uint32_t rank = op.out().shape.rank();
  std::vector<int32_t> integers(1 + 2 * rank);
  for (uint32_t axis = 0; axis < rank; ++axis) {
    integers[1 + 2 * axisIn(layout, axis, rank)] = pad.before[axis];
    integers[2 + 2 * axisIn(layout, axis, rank)] = pad.after[axis];
  }
  const Graph::Id input = graph.read(op, 0, layout);
  graph.node(Kind::Pad, {input}, graph.write(op, layout), integers);
  return {};
}

Result<void> mean(const Operands& op, Graph& graph) {
  NNSL_ASSIGN(const Reduction reduction, decodeReduction(op));
  NNSL_CHECK(reduction.axes.any(), "there is no axis to reduce");
  Tensor kept = op.out();
  kept.shape = op.in(0).shape;
  std::vector<int32_t> axes;
  for (uint32_t axis = kept.shape.rank(); axis-- > 0;) {
    if (!reduction.axes[axis]) continue;
    axes.push_back(axisIn(Layout::AsDeclared, axis, kept.shape.rank()));
    kept.shape[axis] = 1;
  }
  const Graph::Id input = graph.read(op, 0), reduced = graph.add(kept);
  graph.node(Kind::Mean, {input}, reduced, axes);
  graph.node(Kind::Reshape, {reduced}, graph.write(op));
  return {};
}

}  // namespace

Lowerings shapeLowerings() {
  return {{Op::RESHAPE, reshape},           {Op::SQUEEZE, reshape}, {Op::EXPAND_DIMS, reshape},
          {Op::CONCATENATION, concatenate}, {Op::PAD, pad},         {Op::MEAN, mean}};
}

}  // namespace nnsl::timvx
