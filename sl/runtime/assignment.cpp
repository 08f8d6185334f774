// Asks the devices which operations they support, and chooses among them.
#include "runtime/assignment.h"

#include <cfloat>
#include <cmath>
#include <tuple>

#include "model/digest.h"
#include "model/oem.h"
#include "runtime/devices.h"

namespace nnsl::runtime {
namespace {

// With several devices the runtime executes IF and WHILE itself, so that the operations inside a
// subgraph can still go to whichever device supports them.
bool delegatesControlFlow(const Devices& devices) {
  return devices.size() == 1 && devices[0]->info().runsControlFlow;
}

// Returns a device's figures for a type of operand. A type that it does not list is the worst.
abi::Performance performanceFor(const DeviceInfo& device, OperandType type, bool isRelaxed) {
  if (!device.capabilities) return device.performance;
  if (isRelaxed && type == OperandType::FLOAT32) return device.capabilities->relaxedScalar;
  if (isRelaxed && type == OperandType::TENSOR_FLOAT32) return device.capabilities->relaxedTensor;
  for (const abi::OperandPerformance& figure : device.capabilities->byOperandType) {
    if (figure.operandType == static_cast<int32_t>(type)) return figure.performance;
  }
  return {FLT_MAX, FLT_MAX};
}

// Returns the positions of the devices, from the best to the worst for a type of operand.
std::vector<size_t> rank(const Devices& devices, OperandType type, bool isRelaxed,
                         Preference preference) {
  std::vector<std::tuple<float, bool, size_t>> ratings;
  for (size_t position = 0; position < devices.size(); ++position) {
    const abi::Performance figures = performanceFor(devices[position]->info(), type, isRelaxed);
    const float cost = preference == Preference::LowPower ? figures.powerUsage : figures.execTime;
    ratings.emplace_back(std::isnan(cost) ? FLT_MAX : cost, !isReference(*devices[position]),
                         position);
  }
  std::sort(ratings.begin(), ratings.end());
  std::vector<size_t> ranking;
  for (const auto& rating : ratings) ranking.push_back(std::get<size_t>(rating));
  return ranking;
}

bool hasOemOperation(const Model& model) {
  for (const Model* graph : allGraphs(model)) {
    for (const Operation& operation : graph->operations()) {
      if (operation.type == kOemOperation) return true;
    }
  }
  return false;
}

}  // namespace

Result<Assignment> Assignment::create(const Model& model, const Devices& devices,
                                      Preference preference) {
  for (const Device* device : devices) NNSL_TRY(checkUsableHere(*device));
  Assignment assignment;
  if (hasOemOperation(model)) {
    // The devices are not asked, because neither a back end nor the AIDL HAL can read such a model.
    assignment.choices_[&model].assign(model.operations().size(),
                                       badData("the model has an OEM operation"));
    return assignment;
  }
  for (const Model* graph :
       delegatesControlFlow(devices) ? std::vector{&model} : allGraphs(model)) {
    NNSL_TRY(assignment.assign(*graph, devices, preference));
  }
  return assignment;
}

Result<void> Assignment::assign(const Model& graph, const Devices& devices, Preference preference) {
  std::vector<std::vector<Support>> answers;
  const Device* reference = nullptr;
  for (const Device* device : devices) {
    NNSL_ASSIGN(answers.emplace_back(), device->supports(graph));
    if (isReference(*device)) reference = device;
  }
  std::map<OperandType, std::vector<size_t>> rankings;
  const auto choose = [&](size_t operation) -> Choice {
    if (const auto& defect = graph.node(operation).defect) {
      // Android's CPU device accepts any operation that was added, and fails when it executes it.
      if (reference && !isControlFlow(graph.operations()[operation].type)) return reference;
      return *defect;
    }
    if (isControlFlow(graph.operations()[operation].type) && !delegatesControlFlow(devices)) {
      return chooseForControlFlow(graph, operation);
    }
    const OperandType type = graph.operandsOf(operation).in(0).type;
    std::vector<size_t>& ranking = rankings[type];
    if (ranking.empty()) ranking = rank(devices, type, graph.draft().relaxed, preference);
    for (const size_t position : ranking) {
      if (answers[position][operation].ok()) return devices[position];
      ++declined_[devices[position]];
    }
    return answers[ranking[0]][operation].error();
  };
  std::vector<Choice>& choices = choices_[&graph];
  for (size_t operation = 0; operation < graph.operations().size(); ++operation) {
    choices.push_back(choose(operation));
  }
  return {};
}

// The runtime can execute an IF or a WHILE if everything in its subgraphs is supported.
Assignment::Choice Assignment::chooseForControlFlow(const Model& graph, size_t operation) const {
  for (const uint32_t input : graph.operations()[operation].inputs) {
    if (graph.tensors()[input].type != OperandType::MODEL) continue;
    if (const auto inner = check(*graph.subgraph(input)); !inner.ok()) {
      return within(inner.error(), "in a subgraph");
    }
  }
  return nullptr;
}

Result<void> Assignment::check(const Model& graph) const {
  const std::vector<Choice>& choices = of(graph);
  for (size_t operation = 0; operation < choices.size(); ++operation) {
    NNSL_CHECK(choices[operation].ok(), describeOperation(graph, operation),
               " is not supported: ", choices[operation].error().message);
  }
  return {};
}

Devices Assignment::used() const {
  Devices devices;
  for (const auto& entry : choices_) {
    for (const Choice& choice : entry.second) {
      if (choice.ok() && *choice && !std::count(devices.begin(), devices.end(), *choice)) {
        devices.push_back(*choice);
      }
    }
  }
  return devices;
}

Assignment::Placement Assignment::placement() const {
  Placement placement;
  for (const auto& [graph, choices] : choices_) {
    for (size_t operation = 0; operation < choices.size(); ++operation) {
      if (!choices[operation].ok() || !*choices[operation]) continue;
      ++placement[(*choices[operation])->info().name][graph->operations()[operation].type];
    }
  }
  return placement;
}

}  // namespace nnsl::runtime
