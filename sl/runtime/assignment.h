// Decides which device runs each operation of a model.
#pragma once

#include <map>
#include <vector>

#include "backends/device.h"

namespace nnsl::runtime {

using Devices = std::vector<const Device*>;

// Android's name for its runtime's own CPU device. Only libneuralnetworks.so has such a device.
constexpr char kReferenceDeviceName[] = "nnapi-reference";

inline bool isReference(const Device& device) { return device.info().name == kReferenceDeviceName; }

// Each operation of a model and of its subgraphs goes to the best device that supports it. As on
// Android, a device is rated by its figure for the type of the operation's first input, and
// nnapi-reference wins a tie. Any other tie goes to the device that comes first.
class Assignment {
 public:
  // An operation's device, or the reason why no device supports it. The device is null for an IF or
  // a WHILE that the runtime executes itself.
  using Choice = Result<const Device*>;

  // Fails only if a device cannot be asked. The model must outlive the result.
  static Result<Assignment> create(const Model& model, const Devices& devices,
                                   Preference preference = Preference::FastSingleAnswer);

  // Returns one choice for each operation of the model or of one of its subgraphs.
  const std::vector<Choice>& of(const Model& graph) const { return choices_.at(&graph); }
  // Fails with BAD_DATA, naming the first unsupported operation, if the graph has one.
  Result<void> check(const Model& graph) const;
  // Returns the devices that have at least one operation.
  Devices used() const;
  // How many operations of each type each device has, by the device's name.
  using Placement = std::map<std::string, std::map<OperationType, size_t>>;
  Placement placement() const;
  // How many operations a device has declined that would otherwise have been its own.
  size_t declinedBy(const Device* device) const {
    return declined_.count(device) ? declined_.at(device) : 0;
  }

 private:
  Result<void> assign(const Model& graph, const Devices& devices, Preference preference);
  Choice chooseForControlFlow(const Model& graph, size_t operation) const;

  std::map<const Model*, std::vector<Choice>> choices_;
  std::map<const Device*, size_t> declined_;
};

}  // namespace nnsl::runtime
