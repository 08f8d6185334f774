#include "backends/timvx/graph.h"

namespace nnsl::timvx {
namespace {

const Shape kToChannelsFirst{0, 3, 1, 2}, kToChannelsLast{0, 2, 3, 1};

Shape permuted(const Shape& shape, const Shape& permutation) {
  Shape result;
  for (const uint32_t axis : permutation) result.append(shape[axis]);
  return result;
}

std::vector<uint8_t> transposeData(const Tensor& tensor, const Shape& permutation) {
  const size_t size = elementSize(tensor.type);
  const Shape shape = permuted(tensor.shape, permutation);
  Shape strides;
  for (const uint32_t axis : permutation)
    strides.append(tensor.shape.count(axis + 1, shape.rank()));
  std::vector<uint8_t> bytes(tensor.byteSize());
  for (size_t target = 0; target < bytes.size() / size; ++target) {
    size_t source = 0;
    for (size_t axis = shape.rank(), rest = target; axis-- > 0; rest /= shape[axis]) {
      source += rest % shape[axis] * strides[axis];
    }
    std::memcpy(&bytes[target * size], tensor.read<uint8_t>() + source * size, size);
  }
  return bytes;
}

Element elementOf(OperandType type) {
  using namespace types;
  if (kFloat.contains(type)) return kFloat32.contains(type) ? Element::Float32 : Element::Float16;
  return kInt32.contains(type)   ? Element::Int32
         : kUint8.contains(type) ? Element::Uint8
                                 : Element::Int8;
}

template <typename T>
List<T> listOf(const std::vector<T>& items) {
  return {items.data(), items.size()};
}

}  // namespace

int32_t axisIn(Layout layout, uint32_t axis, uint32_t rank) {
  return rank - 1 - (layout == Layout::ChannelsFirst ? kToChannelsLast[axis] : axis);
}

Graph::Id Graph::add(const Tensor& tensor) {
  Entry& entry = entries_.emplace_back(
      Entry{tensor, tensor.data ? Role::Constant : Role::Temporary, {}, {}, {}});
  if (tensor.channels) entry.tensor.channels = &(entry.ownChannels = *tensor.channels);
  return entries_.size() - 1;
}

void Graph::node(Kind kind, std::vector<Id> inputs, Id output, std::vector<int32_t> integers,
                 float real) {
  nodes_.push_back({kind, std::move(inputs), output, std::move(integers), real});
}

Graph::Id Graph::transposed(Id source, const Shape& permutation) {
  const Tensor& from = tensor(source);
  const Id id = add(from);
  Entry& entry = entries_[id];
  entry.tensor.shape = permuted(from.shape, permutation);
  entry.ownChannels.axis =
      std::find(permutation.begin(), permutation.end(), entry.ownChannels.axis) -
      permutation.begin();
  if (from.data) {
    entry.ownData = transposeData(from, permutation);
    entry.tensor.data = entry.ownData.data();
    return id;
  }
  std::vector<int32_t> order;
  for (uint32_t axis = permutation.rank(); axis-- > 0;)
    order.push_back(permutation.rank() - 1 - permutation[axis]);
  node(Kind::Transpose, {source}, id, order);
  return id;
}

Graph::Id Graph::reshaped(Id source, const Shape& shape) {
  Tensor changed = tensor(source);
  if (changed.shape == shape) return source;
  changed.shape = shape;
  const Id id = add(changed);
  if (!changed.data) node(Kind::Reshape, {source}, id);
  return id;
}

Graph::Id Graph::readOperand(uint32_t operand, Layout layout) {
  if (const auto found = operands_.find({operand, layout}); found != operands_.end())
    return found->second;
  Id id;
  if (layout == Layout::ChannelsFirst) {
    id = transposed(readOperand(operand, Layout::AsDeclared), kToChannelsFirst);
  } else if (const auto other = operands_.find({operand, Layout::ChannelsFirst});
             other != operands_.end()) {
    id = transposed(other->second, kToChannelsLast);
  } else {
    id = add(model_.tensors()[operand]);
  }
  return operands_[{operand, layout}] = id;
}

Graph::Id Graph::read(const Operands& op, size_t position, Layout layout) {
  return readOperand(op.operation().inputs[position], layout);
}

Graph::Id Graph::write(const Operands& op, Layout layout) {
  Tensor output = op.out();
  if (layout == Layout::ChannelsFirst) output.shape = permuted(output.shape, kToChannelsFirst);
  return operands_[{op.operation().outputs[0], layout}] = add(output);
}

Layout Graph::cheapestLayout(const Operands& op, size_t count) const {
  bool isThere = false;
  for (size_t position = 0; position < count; ++position) {
    if (op.in(position).shape.rank() != 4) return Layout::AsDeclared;
    isThere |= operands_.count({op.operation().inputs[position], Layout::ChannelsFirst}) > 0;
  }
  return isThere ? Layout::ChannelsFirst : Layout::AsDeclared;
}

TensorView Graph::viewOf(Entry& entry) {
  const Tensor& tensor = entry.tensor;
  entry.reversedShape.assign(std::make_reverse_iterator(tensor.shape.end()),
                             std::make_reverse_iterator(tensor.shape.begin()));
  return {elementOf(tensor.type),
          entry.role,
          listOf(entry.reversedShape),
          tensor.channels ? listOf(tensor.channels->scales)
                          : List<float>{&tensor.scale, tensor.scale > 0},
          tensor.zeroPoint,
          axisIn(Layout::AsDeclared, entry.ownChannels.axis, tensor.shape.rank()),
          tensor.data};
}

const GraphView& Graph::finish() {
  for (size_t position = 0; position < model_.inputs().size(); ++position) {
    const auto found = operands_.find({model_.inputs()[position], Layout::AsDeclared});
    if (found == operands_.end()) continue;
    entries_[found->second].role = Role::Input;
    inputs_.push_back(found->second);
    usedInputs_.push_back(position);
  }
  for (const uint32_t operand : model_.outputs()) {
    outputs_.push_back(readOperand(operand, Layout::AsDeclared));
    entries_[outputs_.back()].role = Role::Output;
  }
  for (Entry& entry : entries_) tensorViews_.push_back(viewOf(entry));
  for (const Node& node : nodes_) {
    nodeViews_.push_back(
        {node.kind, listOf(node.inputs), node.output, listOf(node.integers), node.real});
  }
  return view_ = {listOf(tensorViews_), listOf(nodeViews_), listOf(inputs_), listOf(outputs_)};
}

}  // namespace nnsl::timvx
