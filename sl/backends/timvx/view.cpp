#include "backends/timvx/view.h"

namespace nnsl::timvx {
namespace {

Element elementOf(OperandType type) {
  using namespace types;
  if (kFloat.contains(type)) return kFloat32.contains(type) ? Element::Float32 : Element::Float16;
  if ((kInt32 | kBool).contains(type))
    return kInt32.contains(type) ? Element::Int32 : Element::Bool;
  return kUint8.contains(type) ? Element::Uint8 : Element::Int8;
}

template <typename T>
List<T> listOf(const std::vector<T>& items) {
  return {items.data(), items.size()};
}

}  // namespace

View::View(const npu::Graph& graph, uint32_t device) : GraphView{} {
  for (npu::Id id = 0; id < graph.tensorCount(); ++id) {
    const Tensor& tensor = graph.tensor(id);
    tensors_.push_back({elementOf(tensor.type),
                        static_cast<Role>(graph.role(id)),
                        {tensor.shape.begin(), tensor.shape.rank()},
                        tensor.channels ? listOf(tensor.channels->scales)
                                        : List<float>{&tensor.scale, tensor.scale > 0},
                        tensor.zeroPoint,
                        tensor.channels ? int32_t(tensor.channels->axis) : 0,
                        graph.role(id) == npu::Role::Constant ? tensor.data : nullptr});
  }
  for (const npu::Node& node : graph.nodes())
    nodes_.push_back(
        {node.kind, listOf(node.inputs), node.output, listOf(node.integers), listOf(node.reals)});
  for (const npu::Source& source : graph.inputs()) inputs_.push_back(source.id);
  static_cast<GraphView&>(*this) = {listOf(tensors_), listOf(nodes_), listOf(inputs_),
                                    listOf(graph.outputs()), device};
}

}  // namespace nnsl::timvx
