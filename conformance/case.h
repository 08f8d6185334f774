// A test case: a model with its inputs and its expected outputs. docs/conformance.md gives the
// layout of the files that hold cases.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/draft.h"
#include "model/judge.h"

namespace nnsl::conformance {

// The newest version that we read. Version 2 added the tolerance of each output.
constexpr uint32_t kCaseFormatVersion = 2;

// The value of one of a case's inputs or outputs. An input with no bytes is omitted.
struct CaseTensor {
  Shape shape;
  std::vector<uint8_t> bytes;
  // Whether an output is left unchecked, as scratch buffers are.
  bool isIgnored = false;
  // An output that has no tolerance of its own is held to AOSP's.
  std::optional<Tolerance> tolerance = std::nullopt;
};

struct Case {
  std::string name;
  // Whether the model is invalid or loops forever, so that running it must fail.
  bool expectsFailure = false;
  // How many quantization steps an 8-bit output may be off under AOSP's tolerances.
  uint8_t quantizedTolerance = 1;
  // If this is above 0, the output is random draws. It is the most by which the frequency of a
  // class may differ from its probability.
  float distributionTolerance = 0;
  std::shared_ptr<const ModelDraft> model;
  std::vector<CaseTensor> inputs, outputs;

  const Operand& input(size_t position) const { return model->operands[model->inputs[position]]; }
  const Operand& output(size_t position) const { return model->operands[model->outputs[position]]; }
  // Whether the main graph has an operation of this type.
  bool uses(OperationType type) const;
};

// Reads the contents of a case file, which need not be trusted.
Result<std::vector<Case>> parseCases(Span<const uint8_t> bytes);
// Reads a case file, or every `.cases` file in a folder in the order of their names.
Result<std::vector<Case>> loadCases(const std::string& path);
// Returns the cases of builtin.cases. Only a program that links the suite has this function.
Result<std::vector<Case>> builtinCases();

}  // namespace nnsl::conformance
