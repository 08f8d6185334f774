// Partitions as Android's runtime does. A device takes every operation of its own that can run,
// including those that become ready meanwhile, before another device has its turn. Independent
// branches then share parts, and fewer tensors cross between devices.
#include "runtime/partition.h"

#include <set>

namespace nnsl::runtime {
namespace {

// Tracks which operations have all their inputs. Operations are numbered by their position in the
// model's run order, so that each part keeps that order.
class ReadyOperations {
 public:
  ReadyOperations(const Model& model, const Assignment& assignment)
      : model_(model),
        choices_(assignment.of(model)),
        readers_(model.tensors().size()),
        missingInputs_(model.operations().size()) {
    for (uint32_t position = 0; position < missingInputs_.size(); ++position) {
      for (const uint32_t input : operationAt(position).inputs) {
        const Lifetime lifetime = model.draft().operands[input].lifetime;
        if (lifetime != Lifetime::Temporary && lifetime != Lifetime::Output) continue;
        readers_[input].push_back(position);
        ++missingInputs_[position];
      }
      if (missingInputs_[position] == 0) add(position);
    }
  }

  bool isEmpty() const { return queues_.empty(); }

  // Removes the operations of the next part, and returns their indexes in the model.
  std::vector<uint32_t> takePart() {
    const auto queue = std::max_element(queues_.begin(), queues_.end(), goesLater);
    auto& [device, positions] = *queue;
    std::vector<uint32_t> part;
    do {
      const uint32_t position = positions.extract(positions.begin()).value();
      part.push_back(model_.runOrder()[position]);
      for (const uint32_t output : operationAt(position).outputs) {
        for (const uint32_t reader : readers_[output]) {
          if (--missingInputs_[reader] == 0) add(reader);
        }
      }
    } while (device && !positions.empty());
    if (positions.empty()) queues_.erase(queue);
    return part;
  }

 private:
  // The operations that are parts by themselves are queued under null.
  using Queues = std::map<const Device*, std::set<uint32_t>>;

  // Those go first, and then the slowest device, so that the fastest one finds the most work ready.
  // The name decides a tie, since the same model must be cut the same way in every process.
  static bool goesLater(const Queues::value_type& a, const Queues::value_type& b) {
    if (!a.first || !b.first) return a.first && !b.first;
    const DeviceInfo &first = a.first->info(), &second = b.first->info();
    return std::tie(first.performance.execTime, first.name) <
           std::tie(second.performance.execTime, second.name);
  }

  const Operation& operationAt(uint32_t position) const {
    return model_.operations()[model_.runOrder()[position]];
  }

  void add(uint32_t position) {
    const uint32_t operation = model_.runOrder()[position];
    const Device* device = *choices_[operation];
    const bool isAlone = !device || device->needsOwnPart(model_, operation);
    queues_[isAlone ? nullptr : device].insert(position);
  }

  const Model& model_;
  const std::vector<Assignment::Choice>& choices_;
  // For each operand that is computed, the operations that read it.
  std::vector<std::vector<uint32_t>> readers_;
  std::vector<uint32_t> missingInputs_;
  Queues queues_;
};

}  // namespace

std::vector<std::vector<uint32_t>> partition(const Model& model, const Assignment& assignment) {
  std::vector<std::vector<uint32_t>> parts;
  for (ReadyOperations ready(model, assignment); !ready.isEmpty();)
    parts.push_back(ready.takePart());
  return parts;
}

}  // namespace nnsl::runtime
