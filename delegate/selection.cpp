// Starts from all nodes that the mapping takes, and gives nodes back until the device supports
// every partition.
#include "selection.h"

#include <algorithm>

#include "consumer/built_model.h"

namespace nnsl::delegate {
namespace {

class Selector {
 public:
  Selector(const Plan& plan, const Host& host)
      : plan_(plan), host_(host), nodes_(plan.subgraph().nodes) {
    for (size_t node = 0; node < nodes_.size(); ++node) {
      const std::string& refusal = plan.mapping().refusal(node);
      refusals_.push_back(refusal.empty() ? "" : "it " + refusal);
      positionOf_[plan.source().nodeIndexes[node]] = node;
    }
  }

  // A partition is asked about as it will be compiled, since cutting a graph can add operations.
  Result<Selection> select() {
    while (true) {
      settleVariables();
      settleConstants();
      const std::vector<int32_t> taken = takenNodes();
      if (taken.empty()) return Selection{refusals_, taken, 0};
      NNSL_ASSIGN(auto partitions, host_.partitions(taken));
      for (const PartitionTensors& partition : partitions) ask(partition);
      if (takenNodes() == taken) limit(partitions);
      if (takenNodes() == taken) return Selection{refusals_, taken, partitions.size()};
    }
  }

 private:
  bool isTaken(size_t node) const { return refusals_[node].empty(); }
  void decline(size_t node, const std::string& reason) {
    if (isTaken(node)) refusals_[node] = reason;
  }
  void decline(const PartitionTensors& partition, const std::string& reason) {
    for (const int32_t index : partition.nodes) decline(positionOf_.at(index), reason);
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
            plan_.mapping().constant(output)) {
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
    if (!asked_.insert(partition.nodes).second) return;
    if (const auto asked = askDevice(partition); !asked.ok())
      decline(partition, "its partition cannot be built: " + asked.error().message);
  }

  Result<void> askDevice(const PartitionTensors& partition) {
    NNSL_ASSIGN(const tflite::Part part, plan_.part(partition));
    if (!part.draft) return {};
    const Target& target = plan_.target();
    NNSL_ASSIGN(const auto model, consumer::BuiltModel::build(target.library, part.draft));
    NNSL_ASSIGN(const auto answers, model.support(target.device.handle));
    for (size_t operation = 0; operation < answers.size(); ++operation) {
      if (answers[operation].ok()) continue;
      const std::string& reason = answers[operation].error().message;
      const int32_t node = part.nodeOfOperation[operation];
      const bool isOwn = node >= 0 && std::count(partition.nodes.begin(), partition.nodes.end(),
                                                 plan_.source().nodeIndexes[node]) > 0;
      isOwn ? decline(node, reason) : decline(partition, reason);
    }
    return {};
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

  const Plan& plan_;
  const Host& host_;
  const std::vector<tflite::Node>& nodes_;
  std::vector<std::string> refusals_;
  std::map<int32_t, size_t> positionOf_;
  std::set<std::vector<int32_t>> asked_;
};

}  // namespace

Result<Selection> selectNodes(const Plan& plan, const Host& host) {
  return Selector(plan, host).select();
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
