#include "backends/cpu/placement.h"

#include <set>

#include "backends/cpu/arena.h"
#include "backends/cpu/reference/elements.h"
#include "ops/concatenation.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// Which tensors lie inside others.
class Nesting {
 public:
  struct Spot {
    uint32_t owner;
    size_t offset;
  };

  explicit Nesting(const Schedule& schedule)
      : schedule_(schedule), isInArena_(schedule.tensors.size()) {
    for (uint32_t index = 0; index < schedule.tensors.size(); ++index) spots_.push_back({index, 0});
  }

  // In the outermost tensor around it.
  Spot spotOf(uint32_t operand) {
    Spot found{operand, 0};
    while (spots_[found.owner].owner != found.owner)
      found = {spots_[found.owner].owner, found.offset + spots_[found.owner].offset};
    // All on the way then point straight there, which keeps a chain of any length cheap.
    for (Spot rest = found; operand != found.owner;) {
      const Spot next = std::exchange(spots_[operand], rest);
      rest.offset -= next.offset;
      operand = next.owner;
    }
    return found;
  }

  // Returns whether the step then has nothing left to do.
  bool nest(const Schedule::Step& step) {
    if (!step.isPlain) return false;
    const Operands op = schedule_.operandsOf(step);
    const auto& inputs = step.operation->inputs;
    const uint32_t output = step.operation->outputs[0];
    if (!(isInArena_[output] = !schedule_.isPort(output))) return false;
    if (op.type() == Op::RESHAPE || op.type() == Op::SQUEEZE || op.type() == Op::EXPAND_DIMS) {
      if (isInArena_[inputs[0]]) spots_[output] = {inputs[0], 0};
      return isInArena_[inputs[0]];
    }
    if (op.type() != Op::CONCATENATION) return false;
    const Concatenation joint = *decodeConcatenation(op);
    std::set<uint32_t> owners;
    for (size_t part = 0; part < joint.count; ++part) {
      const uint32_t owner = spotOf(inputs[part]).owner;
      const bool fillsIt = schedule_.tensors[owner].byteSize() == op.in(part).byteSize();
      if (!isInArena_[inputs[part]] || !fillsIt || !isSameQuantization(op.in(part), op.out()) ||
          !owners.insert(owner).second)
        return false;
    }
    if (op.out().shape.count(0, joint.axis) > 1) return false;
    for (size_t part = 0, offset = 0; part < joint.count; offset += op.in(part++).byteSize())
      spots_[spotOf(inputs[part]).owner] = {output, offset};
    return true;
  }

 private:
  const Schedule& schedule_;
  std::vector<Spot> spots_;
  std::vector<bool> isInArena_;
};

}  // namespace

Placement::Placement(const Model& model, Schedule& schedule, bool shares)
    : places(schedule.tensors.size()) {
  auto& steps = schedule.steps;
  Nesting nesting(schedule);
  size_t kept = 0;
  for (Schedule::Step& step : steps) {
    if (!shares || !nesting.nest(step)) std::swap(steps[kept++], step);
  }
  steps.resize(kept);

  std::vector<size_t> lastUse(places.size());
  for (size_t position = 0; position < steps.size(); ++position) {
    const Operands op = schedule.operandsOf(steps[position]);
    const Form& form = *model.node(steps[position].origin).form;
    for (size_t input = 0; input < op.inputCount(); ++input) {
      const uint32_t index = op.operation().inputs[input];
      lastUse[nesting.spotOf(index).owner] = position;
      places[index].isParameter |= steps[position].isDynamic && isParameter(op, form, input);
    }
    for (const uint32_t output : op.operation().outputs)
      lastUse[nesting.spotOf(output).owner] = position;
  }
  for (const auto* ports : {&model.inputs(), &model.outputs()}) {
    for (const uint32_t port : *ports) {
      places[port] = {Place::Buffer, places[port].isParameter, bufferCount++};
      lastUse[port] = SIZE_MAX;
    }
  }

  ArenaPlanner arena;
  std::vector<size_t> freeBuffers;
  for (size_t position = 0; position < steps.size(); ++position) {
    const Operation& operation = *steps[position].operation;
    for (const uint32_t output : operation.outputs) {
      const uint32_t owner = nesting.spotOf(output).owner;
      Place& place = places[owner];
      if (place.kind != Place::Fixed) continue;
      if (model.hasStaticShape(output) && !definitionOf(operation.type).outputsDependOnData) {
        place = {Place::Arena, false, arena.allocate(schedule.tensors[owner].byteSize())};
      } else {
        if (freeBuffers.empty()) freeBuffers.push_back(bufferCount++);
        place = {Place::Buffer, false, freeBuffers.back()};
        freeBuffers.pop_back();
      }
    }
    for (const auto* side : {&operation.inputs, &operation.outputs}) {
      for (const uint32_t index : *side) {
        const uint32_t owner = nesting.spotOf(index).owner;
        if (lastUse[owner] != position) continue;
        lastUse[owner] = SIZE_MAX;
        const Place& place = places[owner];
        if (place.kind == Place::Arena)
          arena.release(place.offset, schedule.tensors[owner].byteSize());
        if (place.kind == Place::Buffer) freeBuffers.push_back(place.offset);
      }
    }
  }
  for (uint32_t index = 0; index < places.size(); ++index) {
    if (const auto [owner, offset] = nesting.spotOf(index); owner != index)
      places[index] = {Place::Arena, false, places[owner].offset + offset};
  }
  arenaSize = arena.size();
}

}  // namespace nnsl::cpu
