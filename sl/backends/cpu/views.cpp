// Which operations need not move data, and the bookkeeping of the tensors that share memory.
#include "backends/cpu/views.h"

#include <set>

#include "ops/concatenation.h"
#include "ops/slice.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// Returns the index of a slice's first element, if its elements are consecutive in the input.
std::optional<size_t> startOfRun(const Operands& op) {
  const Slice slice = *decodeSlice(op);
  const Shape& shape = op.in(0).shape;
  size_t start = 0;
  bool isInsideRun = false;
  for (uint32_t axis = 0; axis < shape.rank(); ++axis) {
    const bool hasSeveral = slice.sizes[axis] > 1;
    if ((hasSeveral && slice.steps[axis] != 1) || (isInsideRun && slice.sizes[axis] != shape[axis]))
      return std::nullopt;
    isInsideRun |= hasSeveral;
    start = start * shape[axis] + slice.starts[axis];
  }
  return start;
}

}  // namespace

Views::Views(const Schedule& schedule, std::vector<bool> isPinned)
    : schedule_(schedule), isPinned_(std::move(isPinned)) {
  parents_.reserve(schedule.tensors.size());
  for (uint32_t index = 0; index < schedule.tensors.size(); ++index) parents_.push_back({index, 0});
}

Views::Location Views::locate(uint32_t operand) {
  Location root{operand, 0};
  while (parents_[root.owner].owner != root.owner) {
    root.offset += parents_[root.owner].offset;
    root.owner = parents_[root.owner].owner;
  }
  // Path compression, as in a union-find structure, keeps a chain of any length cheap.
  size_t offset = root.offset;
  while (operand != root.owner) {
    const Location parent = parents_[operand];
    parents_[operand] = {root.owner, offset};
    offset -= parent.offset;
    operand = parent.owner;
  }
  return root;
}

bool Views::absorb(const ScheduleStep& step) {
  const Operands op = schedule_.operandsOf(step);
  if (!step.isPlain) {
    for (const uint32_t output : op.operation().outputs) isPinned_[output] = true;
    return false;
  }
  if (!step.members.empty()) return false;
  switch (op.type()) {
    case Op::RESHAPE:
    case Op::SQUEEZE:
    case Op::EXPAND_DIMS:
    case Op::CAST:
      return viewInput(op, 0) || writeInPlace(op, 0, 1);
    case Op::SLICE:
    case Op::STRIDED_SLICE: {
      const auto start = startOfRun(op);
      return start && viewInput(op, *start * elementSize(op.out().type));
    }
    case Op::SPLIT:
      return op.out().shape.count(0, *decodeSplit(op)) == 1 && viewInput(op, 0);
    case Op::CONCATENATION:
    case Op::PACK: {
      // Each input is contiguous in the output only if all earlier axes have a size of 1.
      const Concatenation joint = *decodeConcatenation(op);
      return op.out().shape.count(0, joint.axis) == 1 && writeInPlace(op, joint.first, joint.count);
    }
    default:
      return false;
  }
}

// Lays the outputs end to end within the first input, from `offset` on.
bool Views::viewInput(const Operands& op, size_t offset) {
  const uint32_t input = op.operation().inputs[0];
  if (isPinned_[input] || op.in(0).data) return false;
  for (const uint32_t output : op.operation().outputs) {
    if (isPinned_[output] || schedule_.isModelInputOrOutput(output)) return false;
  }
  for (const uint32_t output : op.operation().outputs) {
    parents_[output] = {input, offset};
    offset += schedule_.tensors[output].byteSize();
  }
  return true;
}

// Lays `count` inputs end to end within the output, starting with input `first`.
bool Views::writeInPlace(const Operands& op, size_t first, size_t count) {
  const uint32_t output = op.operation().outputs[0];
  const Span inputs(op.operation().inputs.data() + first, count);
  if (isPinned_[output]) return false;
  std::set<uint32_t> owners;
  for (const uint32_t input : inputs) {
    // A tensor can have only one location. So an input must not be part of a larger tensor, nor
    // appear twice here.
    const uint32_t owner = locate(input).owner;
    const Tensor& whole = schedule_.tensors[owner];
    if (isPinned_[owner] || whole.data || schedule_.isModelInputOrOutput(owner) ||
        whole.byteSize() != schedule_.tensors[input].byteSize() || !owners.insert(owner).second) {
      return false;
    }
  }
  size_t offset = 0;
  for (const uint32_t input : inputs) {
    parents_[locate(input).owner] = {output, offset};
    offset += schedule_.tensors[input].byteSize();
  }
  return true;
}

}  // namespace nnsl::cpu
