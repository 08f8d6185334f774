// A model with its inputs and expected outputs. docs/conformance.md gives the file's layout.
#pragma once

#include <string>
#include <vector>

#include "model/draft.h"

namespace nnsl::conformance {

constexpr uint32_t kCaseFormatVersion = 1;

// An input with no bytes is omitted.
struct Value {
  Shape shape;
  std::vector<uint8_t> bytes;
  bool isIgnored = false;
};

struct Case {
  std::string name;
  bool expectsFailure;
  // How many steps an 8-bit output may be off.
  uint8_t quantizedTolerance;
  // If above 0, the output is random draws, whose shares may be this far from their chances.
  float distributionTolerance;
  std::shared_ptr<const ModelDraft> model;
  std::vector<Value> inputs, outputs;

  const Operand& input(size_t position) const { return model->operands[model->inputs[position]]; }
  const Operand& output(size_t position) const { return model->operands[model->outputs[position]]; }
  // In the main graph.
  bool uses(OperationType type) const;
};

Result<std::vector<Case>> builtinCases();
// A file, or every `.cases` file in a folder.
Result<std::vector<Case>> loadCases(const std::string& path);

}  // namespace nnsl::conformance
