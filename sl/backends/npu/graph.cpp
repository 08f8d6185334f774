// Building a lowered graph, with the driver's verdict on each node.
#include "backends/npu/graph.h"

#include <numeric>

#include "backends/npu/driver.h"

namespace nnsl::npu {
namespace {

// VeriSilicon's driver keeps only one of two equal transposes or pools, even if the other is an
// output, and can crash on two equal conversions. So the graph has each only once. This returns the
// parameters of such a node as numbers, and nothing for any other.
std::optional<Integers> numbersOfSharedNode(Kind kind, const NodeParameters& parameters) {
  if (kind == Kind::Convert) return Integers();
  if (const auto* transpose = std::get_if<TransposeParameters>(&parameters))
    return transpose->permutation;
  const auto* pool = std::get_if<PoolParameters>(&parameters);
  if (!pool) return std::nullopt;
  const WindowPlacement& window = pool->window;
  return Integers{pool->height,  pool->width,      window.strideY, window.strideX,
                  window.padTop, window.padBottom, window.padLeft, window.padRight};
}

}  // namespace

void LoweredGraph::refuse(const Error& error) {
  if (status_.ok()) status_ = error;
}

TensorRef LoweredGraph::addEntry(const Tensor& tensor, Role role) {
  Entry& entry = entries_.emplace_back(Entry{tensor, role, {}, {}, {}, {}, {}, {}});
  if (tensor.channels) {
    entry.channels = *tensor.channels;
    entry.tensor.channels = &entry.channels;
  }
  if (role == Role::Temporary) entry.tensor.data = nullptr;
  return {this, static_cast<TensorId>(entries_.size() - 1)};
}

TensorRef LoweredGraph::input(const Tensor& tensor, size_t position) {
  const TensorRef value = addEntry(tensor, Role::Input);
  inputs_.push_back({value.id, position});
  return value;
}

void LoweredGraph::limitIndexes(TensorRef input, uint32_t limit) {
  if (const Node* reshape = producer(input.id)) input.id = reshape->inputs[0];
  for (GraphInput& each : inputs_) {
    if (each.id == input.id) each.indexLimit = limit;
  }
}

TensorRef LoweredGraph::constant(const Tensor& tensor) { return addEntry(tensor, Role::Constant); }

TensorRef LoweredGraph::constant(const Tensor& tensor, std::vector<uint8_t> bytes) {
  const TensorRef value = constant(tensor);
  Entry& entry = entries_.back();
  entry.bytes = std::move(bytes);
  entry.tensor.data = entry.bytes.data();
  return value;
}

TensorRef LoweredGraph::indexList(const Integers& indexes) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(indexes.data());
  return constant({OperandType::TENSOR_INT32, {uint32_t(indexes.size())}},
                  {bytes, bytes + indexes.size() * sizeof(int32_t)});
}

TensorRef LoweredGraph::lazyConstant(const Tensor& tensor,
                                     std::function<std::vector<uint8_t>()> make) {
  const TensorRef value = constant(tensor);
  entries_.back().make = std::move(make);
  return value;
}

const void* LoweredGraph::constantData(TensorId id) {
  Entry& entry = entries_[id];
  if (entry.make) {
    entry.bytes = entry.make();
    entry.make = nullptr;
    entry.tensor.data = entry.bytes.data();
  }
  return entry.tensor.data;
}

// Most reshapes to or from a high rank merge with a later reshape and disappear. So the driver is
// asked about them only in finish(), if they are still there.
bool LoweredGraph::isHighRankReshape(const Node& node) const {
  return node.kind == Kind::Reshape && std::max(tensor(node.inputs[0]).shape.rank(),
                                                tensor(node.output).shape.rank()) > kPortableRank;
}

TensorRef LoweredGraph::addNode(Kind kind, const TensorRefs& inputs, const Tensor& output,
                                const NodeParameters& parameters) {
  if (!takesParameters(kind, parameters))
    refuse(opFailed("the lowering gave a node of kind ", kind, " the parameters of another kind"));
  Node node{kind, {}, 0, parameters, operation_};
  for (const TensorRef input : inputs) node.inputs.push_back(input.id);
  if (std::all_of(inputs.begin(), inputs.end(), [](TensorRef each) { return each.isConstant(); })) {
    // No driver runs a node on constants alone, so the first one becomes an input of the graph.
    constantData(node.inputs[0]);
    node.inputs[0] = addEntry(inputs[0].tensor(), Role::Input).id;
    inputs_.push_back({node.inputs[0], std::nullopt});
  }
  if (auto numbers = numbersOfSharedNode(kind, parameters)) {
    const Variant variant{kind,        node.inputs[0], std::move(*numbers),
                          output.type, output.scale,   output.zeroPoint};
    const auto [known, isNew] = variants_.try_emplace(variant, nodes_.size());
    if (!isNew) return reused(known->second);
  }
  const TensorRef result = addEntry(output, Role::Temporary);
  node.output = result.id;
  entries_.back().producer = nodes_.size();
  for (const TensorId input : node.inputs) entries_[input].readers.push_back(nodes_.size());
  nodes_.push_back(std::move(node));
  if (!status_.ok()) return result;
  if (!isHighRankReshape(nodes_.back())) {
    status_ = driver_.check(*this, nodes_.back());
  } else if (const Tensor& input = inputs[0].tensor(); input.shape.rank() <= kPortableRank) {
    // If the driver cannot reshape this input at all, that must be known while add() can still copy
    // it. So the driver is asked about a reshape that keeps the shape.
    const TensorId same = addEntry(input, Role::Temporary).id;
    status_ = driver_.check(*this, {kind, nodes_.back().inputs, same, parameters});
  }
  return result;
}

TensorRef LoweredGraph::reused(size_t position) {
  if (status_.ok()) status_ = driver_.check(*this, nodes_[position]);
  return {this, nodes_[position].output};
}

TensorRef LoweredGraph::gatheredWhole(TensorRef value, uint32_t axis) {
  Integers all(value.shape()[axis]);
  std::iota(all.begin(), all.end(), 0);
  return addNode(Kind::Gather, {value, indexList(all)}, value.tensor(),
                 AxisParameters{int32_t(axis)});
}

// VeriSilicon's driver keeps only one of two equal copies, and leaves the other unwritten.
TensorRef LoweredGraph::sharedCopy(TensorRef value) {
  std::optional<size_t>& copier = entries_[value.id].copier;
  if (copier) return reused(*copier);
  const TensorRef result = copy(value);
  if (status_.ok()) copier = entries_[result.id].producer;
  return result;
}

TensorRef LoweredGraph::copy(TensorRef value) {
  const auto asMaximum = [&] { return addNode(Kind::Max, {value, value}, value.tensor(), {}); };
  if (!types::kReal.contains(value.type()))
    return firstAccepted(asMaximum, [&] { return gatheredWhole(value); });
  if (!isQuant8(value.type())) return asMaximum();
  const bool subtracts = driver_.traits().copiesQuantizedBySubtracting;
  Tensor neutral = value.tensor();
  for (uint32_t axis = 0; axis < neutral.shape.rank(); ++axis) neutral.shape[axis] = 1;
  const int32_t lowest = types::kInt8.contains(neutral.type) ? INT8_MIN : 0;
  std::vector<uint8_t> bytes(1, subtracts ? neutral.zeroPoint : lowest);
  return addNode(subtracts ? Kind::Sub : Kind::Max, {value, constant(neutral, std::move(bytes))},
                 value.tensor(), {});
}

TensorRef LoweredGraph::add(Kind kind, const TensorRefs& inputs, const Tensor& output,
                            const NodeParameters& parameters) {
  const auto direct = [&] { return addNode(kind, inputs, output, parameters); };
  const auto onCopies = [&](bool onlyOfRealResults) {
    TensorRefs copies;
    // A tensor that is read twice is copied twice in a row, so that the two reads differ.
    std::map<TensorId, TensorRef> latest;
    for (const TensorRef each : inputs) {
      const bool isCopied = onlyOfRealResults
                                ? producer(each.id) && types::kReal.contains(each.type())
                                : !each.isConstant();
      if (!isCopied) {
        copies.push_back(each);
        continue;
      }
      TensorRef& last = latest.try_emplace(each.id, each).first->second;
      copies.push_back(last = sharedCopy(last));
    }
    if (latest.empty()) refuse(opFailed("there is no input to copy"));
    return addNode(kind, copies, output, parameters);
  };
  const auto onGathered = [&](uint32_t axis) {
    if (!producer(inputs[0].id) || inputs[0].rank() != 4 || inputs[0].shape()[axis] == 1) {
      refuse(opFailed("there is no axis to gather along"));
      return direct();
    }
    const auto on = [&](TensorRef first) {
      TensorRefs changed = inputs;
      changed[0] = first;
      return addNode(kind, changed, output, parameters);
    };
    const TensorRef fresh = gatheredWhole(inputs[0], axis);
    return firstAccepted([&] { return on(fresh); }, [&] { return on(copy(fresh)); });
  };
  // The graph's inputs, indexes and conditions are seldom the cause, so they are copied later.
  return firstAccepted({direct, [&] { return onCopies(true); }, [&] { return onCopies(false); },
                        [&] { return onGathered(1); }, [&] { return onGathered(2); },
                        [&] { return onGathered(3); }});
}

TensorRef LoweredGraph::firstAccepted(std::initializer_list<std::function<TensorRef()>> ways) {
  const bool wasAccepted = status_.ok();
  TensorRef value = (*ways.begin())();
  if (status_.ok() || !wasAccepted) return value;
  // The nodes of a refused way stay for now. Nothing reads them, so finish() removes them.
  const Error reason = status_.error();
  for (auto way = ways.begin() + 1; way != ways.end() && !status_.ok(); ++way) {
    status_ = {};
    value = (*way)();
  }
  if (!status_.ok()) status_ = reason;
  return value;
}

const Node* LoweredGraph::producer(TensorId id) const {
  return entries_[id].producer ? &nodes_[*entries_[id].producer] : nullptr;
}

std::vector<const Node*> LoweredGraph::readers(TensorId id) const {
  std::vector<const Node*> found;
  for (const size_t position : entries_[id].readers) found.push_back(&nodes_[position]);
  return found;
}

void LoweredGraph::finish(const TensorRefs& outputs) {
  for (TensorRef output : outputs) {
    entries_[output.id].role = Role::Output;
    // A reshape or a padding into an output is a real copy, which a driver may refuse although it
    // takes the node elsewhere. A gather of every row then makes the copy.
    const Node& writer = *producer(output.id);
    const bool isCopy = writer.kind == Kind::Reshape || writer.kind == Kind::Pad;
    if (status_.ok() && isCopy && !driver_.check(*this, writer).ok()) {
      entries_[output.id].role = Role::Temporary;
      output = gatheredWhole(output);
      entries_[output.id].role = Role::Output;
    }
    outputs_.push_back(output.id);
  }
  std::vector<bool> isNeeded(entries_.size());
  for (const TensorId output : outputs_) isNeeded[output] = true;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    for (const TensorId input : node->inputs)
      isNeeded[input] = isNeeded[input] || isNeeded[node->output];
  }
  const auto isUnused = [&](const Node& node) { return !isNeeded[node.output]; };
  for (const Node& node : nodes_) {
    if (status_.ok() && isHighRankReshape(node) && !isUnused(node))
      status_ = driver_.check(*this, node);
  }
  nodes_.erase(std::remove_if(nodes_.begin(), nodes_.end(), isUnused), nodes_.end());
  const auto isUnread = [&](const GraphInput& input) { return !isNeeded[input.id]; };
  inputs_.erase(std::remove_if(inputs_.begin(), inputs_.end(), isUnread), inputs_.end());
}

void LoweredGraph::makeConstants() {
  for (const Node& node : nodes_) {
    for (const TensorId input : node.inputs) constantData(input);
  }
}

}  // namespace nnsl::npu
