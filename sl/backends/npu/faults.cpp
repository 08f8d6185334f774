// Choosing the driver faults that a device avoids, and matching nodes against them.
#include "backends/npu/faults.h"

#include "base/settings.h"
#include "ops/storage.h"

namespace nnsl::npu {
namespace {

bool onlyChangesSign(const NodeInGraph& at) {
  if (!at.is({Kind::Convert}) || !isQuant8(at.in().type) || !isQuant8(at.out().type)) return false;
  return at.in().scale == at.out().scale && realRangeOf(at.in()).low == realRangeOf(at.out()).low;
}

}  // namespace

bool NodeInGraph::is(std::initializer_list<Kind> kinds) const {
  return std::find(kinds.begin(), kinds.end(), node.kind) != kinds.end();
}

bool NodeInGraph::follows(Kind kind) const {
  const Node* before = graph.producer(node.inputs[0]);
  return before && before->kind == kind;
}

TensorId NodeInGraph::sourcePast(std::initializer_list<Kind> kinds, size_t position) const {
  TensorId id = node.inputs[position];
  while (graph.producer(id) && NodeInGraph{graph, *graph.producer(id)}.is(kinds))
    id = graph.producer(id)->inputs[0];
  return id;
}

const Node* NodeInGraph::producerPast(std::initializer_list<Kind> kinds, size_t position) const {
  return graph.producer(sourcePast(kinds, position));
}

bool NodeInGraph::readsElementsOf(bool (*matches)(const NodeInGraph&)) const {
  // The limit keeps the time for each node constant in a long run of element-wise nodes.
  constexpr size_t kMostVisited = 16;
  std::vector<TensorId> found{node.inputs[0]};
  for (size_t next = 0; next < std::min(found.size(), kMostVisited); ++next) {
    const Node* before = graph.producer(found[next]);
    if (!before) continue;
    if (matches({graph, *before})) return true;
    if (groupOf(before->kind) != KindGroup::Arithmetic && before->kind != Kind::Convert) continue;
    for (const TensorId input : before->inputs) {
      if (graph.producer(input) && std::count(found.begin(), found.end(), input) == 0)
        found.push_back(input);
    }
  }
  return false;
}

bool NodeInGraph::comesFrom(Kind kind) const {
  const Node* before = producerPast({Kind::Reshape, Kind::Transpose, Kind::Convert});
  return before && before->kind == kind;
}

const Node* NodeInGraph::computedBy(size_t position) const {
  const Node* before = graph.producer(node.inputs[position]);
  while (before &&
         (groupOf(before->kind) == KindGroup::Movement || onlyChangesSign({graph, *before})))
    before = graph.producer(before->inputs[0]);
  return before;
}

bool NodeInGraph::hasConstantOperand() const {
  return node.inputs.size() == 2 && bool(in(0).data) != bool(in(1).data);
}

bool NodeInGraph::appliesConstantTo(std::initializer_list<Kind> kinds) const {
  if (!hasConstantOperand()) return false;
  const Node* before = computedBy(in(0).data ? 1 : 0);
  if (before && before->kind == Kind::Clip) before = NodeInGraph{graph, *before}.computedBy();
  return before && NodeInGraph{graph, *before}.is(kinds);
}

Range<float> realRangeOf(const Tensor& tensor) {
  const Range<int32_t> steps = quantizedRange(Activation::None, tensor);
  return {(steps.low - tensor.zeroPoint) * tensor.scale,
          (steps.high - tensor.zeroPoint) * tensor.scale};
}

bool NodeInGraph::widensRange() const {
  if (!is({Kind::Convert}) || !isQuant8(in().type) || !isQuant8(out().type)) return false;
  const Range<float> from = realRangeOf(in()), to = realRangeOf(out());
  return to.low < from.low - out().scale || to.high > from.high + out().scale;
}

bool NodeInGraph::isPaddedWindow() const {
  const WindowPlacement* window = windowOf(node.parameters);
  return window && window->isPadded();
}

bool NodeInGraph::isStridedWindow() const {
  const WindowPlacement* window = windowOf(node.parameters);
  return window && window->isStrided();
}

// The lowering's own way around this selects another base.
bool mayRaiseZeroToZero(const NodeInGraph& at) {
  if (!at.is({Kind::Pow}) || at.comesFrom(Kind::Select)) return false;
  const auto mayHaveZero = [](const Tensor& tensor) {
    for (size_t index = 0; tensor.data && index < tensor.count(); ++index) {
      if (loadStored(tensor, index) == 0) return true;
    }
    return !tensor.data;
  };
  return mayHaveZero(at.in(0)) && mayHaveZero(at.in(1));
}

bool transposesBothFactors(const NodeInGraph& at) {
  if (!at.is({Kind::Matmul})) return false;
  const auto& matmul = at.node.get<MatmulParameters>();
  return matmul.transposeLeft && matmul.transposeRight;
}

Workarounds::Workarounds(Span<const Fault> table,
                         const std::function<bool(const Fault&)>& isDefault) {
  const std::vector<std::string> words = settings::kFaults.list();
  std::string changes;
  for (const Fault& fault : table) {
    bool isActive = isDefault(fault);
    // A later word wins over an earlier one, so that "-all,htp-int8" leaves one fault.
    for (const std::string& word : words) {
      const bool removes = word[0] == '-';
      const std::string name = removes ? word.substr(1) : word;
      if (name == fault.name || name == "all") isActive = !removes;
    }
    if (isActive) active_.push_back(fault);
    if (isActive != isDefault(fault)) changes += concat(isActive ? " " : " -", fault.name);
  }
  if (!changes.empty()) overrides_ = concat(" (faults:", changes, ")");
}

Result<void> Workarounds::check(const LoweredGraph& graph, const Node& node) const {
  for (const Fault& fault : active_) {
    NNSL_CHECK(!fault.affects({graph, node}), fault.effect, " (driver fault ", fault.name, ")");
  }
  return {};
}

}  // namespace nnsl::npu
