// Cuts a model into stages and compiles them. sequence_runner.cpp executes the result.
#include "runtime/sequence.h"

#include "model/digest.h"
#include "model/subgraphs.h"
#include "model/wire.h"
#include "runtime/partition.h"

namespace nnsl::runtime {

// The model's subgraphs must have been cut before.
Result<StagedGraph> Sequence::cutIntoStages(const Model& model,
                                            const Assignment& assignment) const {
  StagedGraph graph{&model, {}};
  std::vector<std::vector<uint32_t>> operationsOfParts;
  for (std::vector<uint32_t>& operations : partition(model, assignment)) {
    StagedGraph::Stage& stage = graph.stages.emplace_back();
    stage.operation = operations[0];
    stage.device = *assignment.of(model)[stage.operation];
    if (stage.device) operationsOfParts.push_back(std::move(operations));
  }
  NNSL_ASSIGN(auto parts, model.split(operationsOfParts));
  auto part = parts.begin();
  for (StagedGraph::Stage& stage : graph.stages) {
    if (stage.device) {
      stage.part = part->model;
      stage.inputs = std::move(part->inputs);
      stage.outputs = std::move(part->outputs);
      ++part;
      continue;
    }
    // In both IF and WHILE, the two subgraphs come directly before the data inputs.
    const Operation& operation = model.operations()[stage.operation];
    const size_t data = operation.type == OperationType::IF ? kFirstBranchInput : kFirstLoopInput;
    stage.firstSubgraph = &graphs_.at(model.subgraph(operation.inputs[data - 2]).get());
    stage.secondSubgraph = &graphs_.at(model.subgraph(operation.inputs[data - 1]).get());
    stage.inputs.assign(operation.inputs.begin() + data, operation.inputs.end());
    stage.outputs = operation.outputs;
  }
  return graph;
}

Result<std::unique_ptr<Program>> Sequence::prepare(std::shared_ptr<const Model> model,
                                                   const Assignment& assignment,
                                                   CompileOptions options,
                                                   const std::optional<CacheFolder>& cacheFolder) {
  auto sequence = std::make_unique<Sequence>();
  sequence->model_ = model;
  wire::Reader saved(options.saved);
  for (const Model* each : allGraphs(*model)) {
    // A subgraph may be unsupported only if no operation refers to it, and then it never runs.
    if (!assignment.check(*each).ok()) continue;
    NNSL_ASSIGN(StagedGraph graph, sequence->cutIntoStages(*each, assignment));
    for (StagedGraph::Stage& stage : graph.stages) {
      if (!stage.device) continue;
      options.saved = saved.getBytes();
      // The parts cannot share one set of cache files.
      std::optional<CacheFiles> files;
      if (cacheFolder && stage.device->info().keepsOwnCache)
        files = cacheFolder->forPart(*stage.part).open(stage.device->info());
      options.cache = files ? &*files : nullptr;
      NNSL_ASSIGN(stage.program, stage.device->prepare(stage.part, options));
      sequence->programs_.push_back(stage.program.get());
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
