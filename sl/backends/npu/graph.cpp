#include "backends/npu/graph.h"

#include "backends/npu/driver.h"

namespace nnsl::npu {

void Graph::refuse(const Error& error) {
  if (status_.ok()) status_ = error;
}

Value Graph::addEntry(const Tensor& tensor, Role role) {
  Entry& entry = entries_.emplace_back(Entry{tensor, role, {}, {}, {}, {}});
  if (tensor.channels) entry.tensor.channels = &(entry.channels = *tensor.channels);
  if (role == Role::Temporary) entry.tensor.data = nullptr;
  return {this, static_cast<Id>(entries_.size() - 1)};
}

Value Graph::input(const Tensor& tensor, size_t position) {
  const Value value = addEntry(tensor, Role::Input);
  inputs_.push_back({value.id, position});
  return value;
}

void Graph::limitIndexes(Value input, uint32_t limit) {
  if (const Node* reshape = producer(input.id)) input.id = reshape->inputs[0];
  for (Source& source : inputs_) {
    if (source.id == input.id) source.indexLimit = limit;
  }
}

Value Graph::constant(const Tensor& tensor) { return addEntry(tensor, Role::Constant); }

Value Graph::constant(const Tensor& tensor, std::vector<uint8_t> bytes) {
  const Value value = constant(tensor);
  Entry& entry = entries_.back();
  entry.tensor.data = (entry.bytes = std::move(bytes)).data();
  return value;
}

Value Graph::laterConstant(const Tensor& tensor, std::function<std::vector<uint8_t>()> make) {
  const Value value = constant(tensor);
  entries_.back().make = std::move(make);
  return value;
}

const void* Graph::constantData(Id id) {
  Entry& entry = entries_[id];
  if (entry.make) entry.tensor.data = (entry.bytes = std::exchange(entry.make, nullptr)()).data();
  return entry.tensor.data;
}

// Most of these meet another reshape and go, so they are checked only if they stay.
bool Graph::isDeepReshape(const Node& node) const {
  return node.kind == Kind::Reshape && std::max(tensor(node.inputs[0]).shape.rank(),
                                                tensor(node.output).shape.rank()) > kUsualRank;
}

Value Graph::addNode(Kind kind, const Values& inputs, const Tensor& output, Integers integers,
                     std::vector<float> reals) {
  Node node{kind, {}, 0, std::move(integers), std::move(reals)};
  for (const Value input : inputs) node.inputs.push_back(input.id);
  if (std::all_of(inputs.begin(), inputs.end(), [](Value each) { return each.isConstant(); })) {
    constantData(node.inputs[0]);
    node.inputs[0] = addEntry(inputs[0].tensor(), Role::Input).id;
    inputs_.push_back({node.inputs[0], std::nullopt});
  }
  const Value result = addEntry(output, Role::Temporary);
  node.output = result.id;
  entries_.back().producer = nodes_.size();
  nodes_.push_back(std::move(node));
  if (status_.ok() && !isDeepReshape(nodes_.back())) status_ = driver_.check(*this, nodes_.back());
  return result;
}

// The maximum of a value and itself is a copy that no driver sees through.
Value Graph::add(Kind kind, const Values& inputs, const Tensor& output, Integers integers,
                 std::vector<float> reals) {
  const auto direct = [&] { return addNode(kind, inputs, output, integers, reals); };
  const auto isComputed = [&](Value each) { return producer(each.id) != nullptr; };
  if (std::none_of(inputs.begin(), inputs.end(), isComputed)) return direct();
  return firstOf(direct, [&] {
    Values copies;
    for (const Value each : inputs)
      copies.push_back(isComputed(each) ? addNode(Kind::Max, {each, each}, each.tensor(), {}, {})
                                        : each);
    return addNode(kind, copies, output, integers, reals);
  });
}

Value Graph::firstOf(const std::function<Value()>& first, const std::function<Value()>& second) {
  const bool wasSound = status_.ok();
  const Value tried = first();
  if (status_.ok() || !wasSound) return tried;
  // Nothing reads what the first way has added, so finish() drops it.
  const Error reason = std::exchange(status_, {}).error();
  const Value value = second();
  if (!status_.ok()) status_ = reason;
  return value;
}

const Node* Graph::producer(Id id) const {
  return entries_[id].producer ? &nodes_[*entries_[id].producer] : nullptr;
}

void Graph::finish(const Values& outputs) {
  for (Value output : outputs) {
    if (role(output.id) != Role::Temporary) output = add(Kind::Reshape, {output}, output.tensor());
    entries_[output.id].role = Role::Output;
    outputs_.push_back(output.id);
  }
  std::vector<bool> isNeeded(entries_.size());
  for (const Id output : outputs_) isNeeded[output] = true;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    for (const Id input : node->inputs) isNeeded[input] = isNeeded[input] || isNeeded[node->output];
  }
  const auto isIdle = [&](const Node& node) { return !isNeeded[node.output]; };
  for (const Node& node : nodes_) {
    if (status_.ok() && isDeepReshape(node) && !isIdle(node)) status_ = driver_.check(*this, node);
  }
  nodes_.erase(std::remove_if(nodes_.begin(), nodes_.end(), isIdle), nodes_.end());
  const auto isUnread = [&](const Source& source) { return !isNeeded[source.id]; };
  inputs_.erase(std::remove_if(inputs_.begin(), inputs_.end(), isUnread), inputs_.end());
}

void Graph::makeConstants() {
  for (const Node& node : nodes_) {
    for (const Id input : node.inputs) constantData(input);
  }
}

}  // namespace nnsl::npu
