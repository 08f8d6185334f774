#include "runtime/sequence.h"

#include "model/digest.h"
#include "model/subgraphs.h"
#include "model/wire.h"

namespace nnsl::runtime {

// `devices` gets one entry for each step.
Result<Graph> Sequence::cut(const Model& model, const Assignment& assignment,
                            Devices& devices) const {
  Graph graph{&model, {}};
  std::vector<std::vector<uint32_t>> runs;
  bool isOpen = false;
  for (const uint32_t index : model.runOrder()) {
    const Device* device = *assignment.of(model)[index];
    const bool mayJoin = device && !device->needsOwnPart(model, index);
    if (!std::exchange(isOpen, mayJoin) || !mayJoin || devices.back() != device) {
      devices.push_back(device);
      graph.steps.emplace_back().operation = index;
      if (device) runs.emplace_back();
    }
    if (device) runs.back().push_back(index);
  }
  NNSL_ASSIGN(auto parts, model.split(runs));
  auto part = parts.begin();
  for (size_t position = 0; position < devices.size(); ++position) {
    Graph::Step& step = graph.steps[position];
    if (devices[position]) {
      step.part = part->model;
      step.inputs = std::move(part->inputs);
      step.outputs = std::move(part->outputs);
      ++part;
      continue;
    }
    const Operation& operation = model.operations()[step.operation];
    const size_t data = operation.type == OperationType::IF ? kFirstBranchInput : kFirstLoopInput;
    step.first = &graphs_.at(model.subgraph(operation.inputs[data - 2]).get());
    step.second = &graphs_.at(model.subgraph(operation.inputs[data - 1]).get());
    step.inputs.assign(operation.inputs.begin() + data, operation.inputs.end());
    step.outputs = operation.outputs;
  }
  return graph;
}

Result<std::unique_ptr<Program>> Sequence::prepare(std::shared_ptr<const Model> model,
                                                   const Assignment& assignment,
                                                   CompileOptions options) {
  auto sequence = std::make_unique<Sequence>();
  sequence->model_ = model;
  wire::Reader saved(options.saved);
  options.cache = nullptr;
  for (const Model* each : allGraphs(*model)) {
    // Only a model that no operation names can be unsupported here.
    if (!assignment.check(*each).ok()) continue;
    Devices devices;
    NNSL_ASSIGN(Graph graph, sequence->cut(*each, assignment, devices));
    for (size_t position = 0; position < devices.size(); ++position) {
      if (!devices[position]) continue;
      Graph::Step& step = graph.steps[position];
      options.saved = saved.getBytes();
      NNSL_ASSIGN(step.program, devices[position]->prepare(step.part, options));
      sequence->programs_.push_back(step.program.get());
    }
    sequence->graphs_.emplace(each, std::move(graph));
  }
  return sequence;
}

std::vector<uint8_t> Sequence::save() const {
  wire::Writer out;
  for (const Program* program : programs_) out.putList(program->save());
  return std::move(out.bytes());
}

}  // namespace nnsl::runtime
