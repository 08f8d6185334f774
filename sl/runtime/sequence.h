// A model that no one device runs whole: its parts on devices, and the IF and WHILE between them.
#pragma once

#include "runtime/assignment.h"

namespace nnsl::runtime {

struct Graph {
  // A part for a device, or else an IF or a WHILE with its two graphs.
  struct Step {
    std::shared_ptr<const Model> part;
    std::unique_ptr<Program> program;
    std::vector<uint32_t> inputs, outputs;
    uint32_t operation = 0;
    const Graph *first = nullptr, *second = nullptr;
  };

  const Model* model;
  std::vector<Step> steps;
};

class Sequence : public Program {
 public:
  // Every operation must be supported.
  static Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                                  const Assignment& assignment,
                                                  CompileOptions options);

  Result<std::unique_ptr<Runner>> createRunner() const override;
  std::vector<uint8_t> save() const override;

 private:
  Result<Graph> cut(const Model& model, const Assignment& assignment, Devices& devices) const;

  std::shared_ptr<const Model> model_;
  std::map<const Model*, Graph> graphs_;
  std::vector<const Program*> programs_;
};

}  // namespace nnsl::runtime
