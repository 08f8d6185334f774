// Starts from all nodes that the mapping takes, and gives nodes back until the device supports
// every partition.
#include "selection.h"

#include <algorithm>

namespace nnsl::delegate {
namespace {

class Selector {
 public:
  Selector(Plan& plan, const Host& host) : plan_(plan), host_(host), nodes_(plan.subgraph().nodes) {
    for (size_t node = 0; node < nodes_.size(); ++node) {
      const std::string& refusal = plan.mapping().refusal(node);
      refusals_.push_back(refusal.empty() ? "" : "it " + refusal);
    }
  }

  // A partition is asked about as it will be compiled, since cutting a graph can add operations.
  Result<Selection> select() {
    while (true) {
      settleVariables();
      settleConstants();
      const std::vector<int32_t> taken = takenNodes();
      std::vector<PartitionTensors> partitions;
      if (!taken.empty()) {
        NNSL_ASSIGN(partitions, host_.partitions(taken));
      }
      plan_.keepOnly(partitions);
      for (const PartitionTensors& partition : partitions) ask(partition);
      if (takenNodes() == taken) limit(partitions);
      if (takenNodes() == taken) return Selection{refusals_, taken, partitions.size()};
    }
  }

  // Whether the device has declined an operation that the mapping also has a form for NPUs of.
  bool mayPreferFormsForNpus() const { return mayPreferFormsForNpus_; }

 private:
  bool isTaken(size_t node) const { return refusals_[node].empty(); }
  void decline(size_t node, const std::string& reason) {
    if (isTaken(node)) refusals_[node] = reason;
  }
  void decline(const PartitionTensors& partition, const std::string& reason) {
    for (const int32_t index : partition.nodes) decline(plan_.positionOf(index), reason);
  }

  std::vector<int32_t> takenNodes() const {
    std::vector<int32_t> indexes;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (isTaken(node)) indexes.push_back(plan_.source().nodeIndexes[node]);
    }
    return indexes;
  }

  // TFLite cannot see a variable that the delegate keeps, and one CALL_ONCE initializes them all.
  void settleVariables() {
    std::vector<size_t> users;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (!plan_.mapping().variable(node).empty() || nodes_[node].code == tfl::kCallOnceCode)
        users.push_back(node);
    }
    const bool areAllTaken =
        std::all_of(users.begin(), users.end(), [&](size_t node) { return isTaken(node); });
    if (areAllTaken && plan_.source().ownsVariables) return;
    for (const size_t node : users) decline(node, "TFLite keeps this model's variables");
  }

  // A partition computes for itself the constants that it needs. TFLite must compute those that its
  // own nodes read.
  void settleConstants() {
    std::vector<bool> isReadByTflite(plan_.subgraph().tensors.size());
    for (size_t node = nodes_.size(); node-- > 0;) {
      for (const int32_t output : nodes_[node].outputs) {
        if (output != tfl::kOmittedTensor && isReadByTflite[output] &&
            plan_.mapping().isConstant(output)) {
          decline(node, "it computes a constant for a node that stays in TFLite");
        }
      }
      for (const int32_t input : nodes_[node].inputs) {
        if (input != tfl::kOmittedTensor && !isTaken(node)) isReadByTflite[input] = true;
      }
    }
  }

  // Another vendor's library may refuse a model as it is being built. That costs the partition, and
  // not the whole delegation.
  void ask(const PartitionTensors& partition) {
    const auto built = plan_.build(partition);
    if (!built.ok())
      return decline(partition, "its partition cannot be built: " + built.error().message);
    const tflite::Part& part = (*built)->part;
    const auto& answers = (*built)->answers;
    for (size_t operation = 0; operation < answers.size(); ++operation) {
      if (answers[operation].ok()) continue;
      const OperationType type = part.draft->operations[operation].type;
      // TFLite's own 8-bit LSTM is exact and one in floats is not, so the user must ask for that.
      mayPreferFormsForNpus_ |=
          type == OperationType::CAST ||
          (type == OperationType::QUANTIZED_LSTM && plan_.target().options.allowsFloatLstm);
      const std::string& reason = answers[operation].error().message;
      const int32_t node = part.nodeOfOperation[operation];
      const bool isOwn = node >= 0 && std::count(partition.nodes.begin(), partition.nodes.end(),
                                                 plan_.source().nodeIndexes[node]) > 0;
      isOwn ? decline(node, reason) : decline(partition, reason);
    }
  }

  void limit(std::vector<PartitionTensors> partitions) {
    const size_t most = plan_.target().options.maxPartitions;
    if (most == 0) return;
    std::stable_sort(partitions.begin(), partitions.end(), [](const auto& one, const auto& other) {
      return one.nodes.size() > other.nodes.size();
    });
    for (size_t rank = most; rank < partitions.size(); ++rank)
      decline(partitions[rank], concat("max_partitions keeps only the largest ", most));
  }

  Plan& plan_;
  const Host& host_;
  const std::vector<tflite::Node>& nodes_;
  std::vector<std::string> refusals_;
  bool mayPreferFormsForNpus_ = false;
};

}  // namespace

Result<Selection> selectNodes(Plan& plan, const Host& host) {
  Selector usual(plan, host);
  NNSL_ASSIGN(Selection selection, usual.select());
  if (!usual.mayPreferFormsForNpus()) return selection;
  plan.useFormsForNpus(true);
  NNSL_ASSIGN(Selection other, Selector(plan, host).select());
  if (other.taken.size() > selection.taken.size()) return other;
  plan.useFormsForNpus(false);
  return selection;
}

void logSelection(const Plan& plan, const Selection& selection) {
  const Target& target = plan.target();
  const size_t position = plan.source().position, count = selection.refusals.size();
  target.log(concat(target.device.name, " takes ", selection.taken.size(), " of ", count,
                    " nodes in ", selection.partitionCount, " partition(s)",
                    position ? concat(" of subgraph ", position) : ""));
  // Nodes of one operator with one reason share a line, in the order of the first of them.
  std::map<std::string, size_t> lineOf;
  std::vector<std::pair<std::string, std::string>> lines;
  for (size_t node = 0; node < count; ++node) {
    if (selection.refusals[node].empty()) continue;
    const std::string cause =
        concat(" (", nameOf(plan.subgraph().nodes[node]), "): ", selection.refusals[node]);
    const auto [line, isNew] = lineOf.emplace(cause, lines.size());
    if (isNew) lines.emplace_back("", cause);
    lines[line->second].first += concat(isNew ? "" : ", ", plan.source().nodeIndexes[node]);
  }
  for (const auto& [indexes, cause] : lines) target.log(concat("declined node ", indexes, cause));
}

}  // namespace nnsl::delegate
