// Plans a schedule's memory in three passes: it finds the tensors that can be views of others, then
// the last use of each tensor, and then gives each a place for its lifetime.
#include "backends/cpu/placement.h"

#include "backends/cpu/arena.h"
#include "backends/cpu/views.h"
#include "ops/registry.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kNeverReleased = SIZE_MAX;

// Returns, for each outermost tensor, the position of the last step that reads or writes it.
std::vector<size_t> findLastUses(const Schedule& schedule, Views& views) {
  std::vector<size_t> lastUse(schedule.tensors.size());
  for (size_t position = 0; position < schedule.steps.size(); ++position) {
    const Operation& operation = *schedule.steps[position].operation;
    for (const uint32_t input : operation.inputs) lastUse[views.locate(input).owner] = position;
    for (const uint32_t output : operation.outputs) lastUse[views.locate(output).owner] = position;
  }
  return lastUse;
}

std::vector<bool> findParameters(const Schedule& schedule) {
  std::vector<bool> found(schedule.tensors.size());
  for (const ScheduleStep& step : schedule.steps) {
    if (!step.isDynamic) continue;
    const Operands op = schedule.operandsOf(step);
    for (size_t input = 0; input < op.inputCount(); ++input) {
      if (isParameter(op, *schedule.model().node(step.origin).form, input))
        found[op.operation().inputs[input]] = true;
    }
  }
  return found;
}

// Returns the input whose memory a step's output can take over, if its kernel allows that.
std::optional<uint32_t> findReusable(const Schedule& schedule, const ScheduleStep& step,
                                     Views& views, const std::function<bool(uint32_t)>& isDying) {
  const Operands op = schedule.operandsOf(step);
  if (!step.tuned || !step.tuned->worksInPlace()) return std::nullopt;
  const std::vector<uint32_t>& inputs = op.operation().inputs;
  for (const uint32_t input : inputs) {
    const uint32_t owner = views.locate(input).owner;
    if (!isDying(owner) || schedule.tensors[owner].byteSize() != op.out().byteSize()) continue;
    const auto isSafe = [&](uint32_t other) {
      return views.locate(other).owner != owner ||
             (schedule.tensors[other].count() == op.out().count() &&
              schedule.tensors[other].byteSize() == op.out().byteSize());
    };
    if (std::all_of(inputs.begin(), inputs.end(), isSafe)) return owner;
  }
  return std::nullopt;
}

}  // namespace

Placement::Placement(Schedule& schedule, bool allowsViews) : places(schedule.tensors.size()) {
  const Model& model = schedule.model();
  const std::vector<bool> parameters = findParameters(schedule);
  Views views(schedule, parameters);
  if (allowsViews)
    schedule.removeSteps([&](const ScheduleStep& step) { return views.absorb(step); });

  std::vector<size_t> lastUse = findLastUses(schedule, views);
  for (const auto* ports : {&model.inputs(), &model.outputs()}) {
    for (const uint32_t port : *ports) {
      places[port] = {Place::Buffer, parameters[port], bufferCount++};
      lastUse[port] = kNeverReleased;
    }
  }

  // Until the blocks are laid out, a place in the arena has the index of its block for an offset.
  std::vector<ArenaBlock> blocks;
  std::vector<size_t> freeBuffers;
  for (size_t position = 0; position < schedule.steps.size(); ++position) {
    const ScheduleStep& step = schedule.steps[position];
    const Operation& operation = *step.operation;
    const auto isDying = [&](uint32_t owner) {
      return lastUse[owner] == position && places[owner].kind == Place::Arena;
    };
    for (const uint32_t output : operation.outputs) {
      const uint32_t owner = views.locate(output).owner;
      Place& place = places[owner];
      const bool isPlaced = place.kind != Place::Fixed;
      if (isPlaced) continue;
      const size_t size = schedule.tensors[owner].byteSize();
      const auto reused = size == schedule.tensors[output].byteSize()
                              ? findReusable(schedule, step, views, isDying)
                              : std::nullopt;
      if (reused) {
        place = places[*reused];
        lastUse[*reused] = kNeverReleased;
      } else if (schedule.hasStaticShape(output) &&
                 !(step.isDynamic && definitionOf(operation.type).outputsDependOnData)) {
        place = {Place::Arena, false, blocks.size()};
        blocks.push_back({size, position, kNeverReleased});
      } else {
        if (freeBuffers.empty()) freeBuffers.push_back(bufferCount++);
        place = {Place::Buffer, false, freeBuffers.back()};
        freeBuffers.pop_back();
      }
    }
    // Memory is released only after the outputs are placed, so that no other output overlaps an
    // input.
    for (const auto* operands : {&operation.inputs, &operation.outputs}) {
      for (const uint32_t index : *operands) {
        const uint32_t owner = views.locate(index).owner;
        if (lastUse[owner] != position) continue;
        // An operation may list a tensor twice, and it must be released only once.
        lastUse[owner] = kNeverReleased;
        const Place& place = places[owner];
        if (place.kind == Place::Arena) blocks[place.offset].last = position;
        if (place.kind == Place::Buffer) freeBuffers.push_back(place.offset);
      }
    }
  }
  arenaSize = layOutArena(blocks);
  for (Place& place : places) {
    if (place.kind == Place::Arena) place.offset = blocks[place.offset].offset;
  }
  for (uint32_t index = 0; index < places.size(); ++index) {
    const auto [owner, offset] = views.locate(index);
    if (owner == index) continue;
    if (schedule.isModelInputOrOutput(owner)) {
      portViews.push_back({index, owner, offset});
    } else {
      places[index] = {Place::Arena, false, places[owner].offset + offset};
    }
  }
}

}  // namespace nnsl::cpu
