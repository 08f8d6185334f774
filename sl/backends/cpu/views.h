// Finds the tensors that can lie inside others, so that the steps that would copy them can go.
#pragma once

#include "backends/cpu/schedule.h"

namespace nnsl::cpu {

// The output of a reshape, or of a slice or a split that cuts only the outermost axis, can be its
// input's own bytes. A concatenation's inputs can likewise be written straight into its output. The
// outermost tensor may be an input or an output of the model.
class Views {
 public:
  // A position within the tensor `owner`, in bytes.
  struct Location {
    uint32_t owner;
    size_t offset;
  };

  // The tensors in `isPinned` must have memory of their own.
  Views(const Schedule& schedule, std::vector<bool> isPinned);

  // Returns a tensor's location in the outermost tensor that contains it, which may be itself.
  Location locate(uint32_t operand);

  // Must be called for every step in order. Returns true if views have made the step unnecessary.
  bool absorb(const ScheduleStep& step);

 private:
  bool viewInput(const Operands& op, size_t offset);
  bool writeInPlace(const Operands& op, size_t first, size_t count);

  const Schedule& schedule_;
  // Each tensor's location in the one directly around it. An outermost tensor is its own parent.
  std::vector<Location> parents_;
  std::vector<bool> isPinned_;
};

}  // namespace nnsl::cpu
