// Runs a model that no single device runs whole. The model is cut into parts, each compiled by its
// device, and the runtime runs the parts in order and executes the IF and WHILE between them.
#pragma once

#include "runtime/cache.h"

namespace nnsl::runtime {

// The main model or one of its subgraphs, as a list of stages that run one after another.
struct StagedGraph {
  // A stage is either a part that a device runs, or one IF or WHILE operation.
  struct Stage {
    // These are set for a part, and null for IF and WHILE.
    const Device* device = nullptr;
    std::shared_ptr<const Model> part;
    std::unique_ptr<Program> program;
    // The graph's operands that the stage reads and writes. For IF and WHILE, `inputs` has only
    // those that are passed on to the subgraphs.
    std::vector<uint32_t> inputs, outputs;
    // The index of the stage's first operation.
    uint32_t operation = 0;
    // The "then" and "else" branches of an IF, or the condition and the body of a WHILE.
    const StagedGraph *firstSubgraph = nullptr, *secondSubgraph = nullptr;
  };

  const Model* model;
  std::vector<Stage> stages;
};

class Sequence : public Program {
 public:
  // Cuts and compiles a model. The assignment must have a device for each of its operations.
  // If there is a `cacheFolder`, each part on a device that keeps its own cache gets files there.
  static Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                                  const Assignment& assignment,
                                                  CompileOptions options,
                                                  const std::optional<CacheFolder>& cacheFolder);

  Result<std::unique_ptr<Runner>> createRunner() const override;
  // Returns what the parts' programs save, one after another.
  std::vector<uint8_t> save() const override;

 private:
  Result<StagedGraph> cutIntoStages(const Model& model, const Assignment& assignment) const;

  std::shared_ptr<const Model> model_;
  std::map<const Model*, StagedGraph> graphs_;
  // The programs of all graphs, in the order in which they were compiled.
  std::vector<const Program*> programs_;
};

}  // namespace nnsl::runtime
