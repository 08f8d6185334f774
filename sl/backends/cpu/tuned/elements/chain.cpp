// Runs a chain block by block, as a kernel of its own or on another kernel's output.
#include "backends/cpu/tuned/elements/chain.h"

#include "backends/cpu/elementwise.h"
#include "backends/cpu/tuned/elements/kernels.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kNone = ChainCode::kNone;
// An operation adds at most three inputs, a conversion of each, two results and a lookup.
constexpr size_t kMaxValues = 9 * kMaxChainLength;
// The blocks are on the stack. They should take no more than kPreferredBytes, to leave room in the
// first-level cache for the inputs and outputs. kStackBytes holds the longest chain's shortest
// ones.
constexpr size_t kPreferredBytes = 16 << 10, kStackBytes = 40 << 10;
constexpr size_t kLargestBlockBytes = 4 << 10, kScalarBytes = kMaxBatch * sizeof(float);

class Chain {
 public:
  Chain(const ChainGraph& graph, const ElementLoops& loops)
      : code_(lowerChain(graph, loops)), loops_(loops), inputCount_(graph.whole.inputs.size()) {
    findRows();
    assignSlots();
  }

  // The cost of one element.
  size_t work() const {
    size_t steps = 0;
    for (const auto& instruction : code_.instructions) {
      const bool isTranscendental = instruction.map >= Map::Sqrt && instruction.map <= Map::Elu;
      steps += isTranscendental ? 4 : 1;
    }
    return steps * kElementWork;
  }

  // Computes `count` elements from `first` on. If `linked` is not null, it holds those elements of
  // input `link`, and receives the output. The other inputs are the last ones of the call.
  void run(const KernelCall& call, size_t first, size_t count, size_t link = kNone,
           void* linked = nullptr) const {
    alignas(kCacheLine) uint8_t stack[kStackBytes];
    // `places` has the address of each value's current block, and `origins` that of its tensor.
    uint8_t *places[kMaxValues], *origins[kMaxValues];
    Broadcast::Room rooms[kMaxValues];
    const size_t block = std::min(block_, count);
    for (const auto& [index, offset] : slots_) {
      const ChainCode::Value& value = code_.values[index];
      places[index] = stack + offset;
      if (value.isComputed()) continue;
      origins[index] = dataOf(call, value, link);
      rooms[index] = {places[index], block, SIZE_MAX};
      if (!value.broadcast.isScalar()) continue;
      loops_.copy.plane({origins[index], places[index], 1, kMaxBatch, value.elementSize, 0, 0, 0,
                         ptrdiff_t(value.elementSize)});
    }
    for (const size_t index : inTensors_) {
      const ChainCode::Value& value = code_.values[index];
      const bool isLinked = linked && (value.isComputed() || value.input == link);
      origins[index] = isLinked ? static_cast<uint8_t*>(linked)
                                : dataOf(call, value, link) + first * value.elementSize;
    }
    for (size_t done = 0, rows, length; done < count; done += rows * length) {
      const size_t start = first + done, left = std::min(block, count - done);
      const size_t row = rowLength_ ? start / rowLength_ : 0;
      length = rowLength_ ? std::min(left, (row + 1) * rowLength_ - start) : left;
      rows = length == rowLength_ ? left / length : 1;
      for (const size_t index : inTensors_)
        places[index] = origins[index] + done * code_.values[index].elementSize;
      for (const size_t index : sameInEachRow_) {
        const ChainCode::Value& value = code_.values[index];
        places[index] = dataOf(call, value, link) + (start - row * rowLength_) * value.elementSize;
      }
      for (const size_t index : broadcasts_) {
        const ChainCode::Value& value = code_.values[index];
        const bool isByRow = forms_[index].mask == 0;
        places[index] = const_cast<uint8_t*>(value.broadcast.view(
            loops_.copy, origins[index], value.elementSize, isByRow ? row * batch() : start,
            rows * (isByRow ? batch() : length), rooms[index]));
      }
      for (const auto& [map, constants, result, operands] : code_.instructions) {
        MapCall mapCall{map, constants, places[result], length, {}, rows};
        for (size_t position = 0; position < 3 && operands[position] != kNone; ++position) {
          mapCall.inputs[position] = forms_[operands[position]];
          mapCall.inputs[position].data = places[operands[position]];
        }
        loops_.map(mapCall);
      }
    }
  }

 private:
  size_t batch() const { return 4 * loops_.lanes; }

  // An input that has one value for each long row, as a row's mean does, is laid out as only one
  // batch for each row. The maps then go row by row, and read an input of one row where it is.
  void findRows() {
    constexpr size_t kShortestRow = 96;
    for (const ChainCode::Value& value : code_.values) {
      const size_t repeats = value.broadcast.repeats();
      if (!rowLength_ && repeats >= kShortestRow && repeats % batch() == 0) rowLength_ = repeats;
    }
    for (ChainCode::Value& value : code_.values) {
      if (value.broadcast.repeats() == rowLength_) {
        value.broadcast.shortenRepeats(batch());
        forms_.push_back({nullptr, 0, batch() * value.elementSize});
      } else if (value.broadcast.isScalar()) {
        forms_.push_back({nullptr, 0, 0});
      } else {
        forms_.push_back({nullptr, SIZE_MAX, isOneRow(value) ? 0 : rowLength_ * value.elementSize});
      }
    }
  }

  bool isOneRow(const ChainCode::Value& value) const {
    return rowLength_ && value.broadcast.period() == rowLength_;
  }

  uint8_t* dataOf(const KernelCall& call, const ChainCode::Value& value, size_t link) const {
    if (value.constant) return static_cast<uint8_t*>(const_cast<void*>(value.constant));
    if (value.isComputed()) return call.out(value.output).write<uint8_t>();
    // The link is not among the call's inputs.
    const size_t skipped = link != kNone && value.input < link ? 1 : 0;
    return call.in(call.inputCount() + value.input + skipped - inputCount_).write<uint8_t>();
  }

  // Decides where each value lies, and how long the blocks are. A result's slot is used again after
  // the last instruction that reads it.
  void assignSlots() {
    std::vector<size_t> lastUse(code_.values.size(), kNone), slotOf = lastUse, freeSlots, scalars;
    for (size_t position = 0; position < code_.instructions.size(); ++position) {
      for (const size_t index : code_.instructions[position].operands) {
        if (index != kNone) lastUse[index] = position;
      }
    }
    size_t slotCount = 0, widest = 1;
    for (size_t index = 0; index < code_.values.size(); ++index) {
      const ChainCode::Value& value = code_.values[index];
      if (lastUse[index] == kNone && value.output == kNone) continue;
      widest = std::max(widest, value.elementSize);
      if (value.broadcast.isScalar()) {
        scalars.push_back(index);
      } else if (isOneRow(value)) {
        sameInEachRow_.push_back(index);
      } else if (!value.broadcast.isWhole()) {
        broadcasts_.push_back(index);
        slotOf[index] = slotCount;
        slotCount += 2;
      } else if (!value.isComputed() || value.output != kNone) {
        inTensors_.push_back(index);
      }
    }
    for (size_t position = 0; position < code_.instructions.size(); ++position) {
      const ChainCode::Instruction& instruction = code_.instructions[position];
      if (code_.values[instruction.result].output == kNone) {
        if (freeSlots.empty()) freeSlots.push_back(slotCount++);
        slotOf[instruction.result] = freeSlots.back();
        freeSlots.pop_back();
      }
      for (const size_t index : instruction.operands) {
        if (index == kNone || lastUse[index] != position) continue;
        lastUse[index] = kNone;
        if (code_.values[index].isComputed() && slotOf[index] != kNone)
          freeSlots.push_back(slotOf[index]);
      }
    }
    const size_t scalarBytes = scalars.size() * kScalarBytes;
    // One map between whole tensors needs no blocks.
    if (slotCount > 0 || code_.instructions.size() > 1) {
      const size_t slots = std::max<size_t>(slotCount, 1);
      const size_t bytes = std::min({std::max(kPreferredBytes / slots, kLargestBlockBytes / 4),
                                     (kStackBytes - scalarBytes) / slots, kLargestBlockBytes});
      block_ = bytes / widest / kMaxBatch * kMaxBatch;
    }
    for (size_t number = 0; number < scalars.size(); ++number)
      slots_.emplace_back(scalars[number], number * kScalarBytes);
    for (size_t index = 0; index < slotOf.size(); ++index) {
      if (slotOf[index] != kNone)
        slots_.emplace_back(index, scalarBytes + slotOf[index] * block_ * widest);
    }
    // If all that has a slot is laid out by row, the slots have room for much longer blocks.
    const auto isByRow = [&](size_t index) { return forms_[index].mask == 0; };
    if (code_.instructions.size() == 1 && !broadcasts_.empty() &&
        std::all_of(broadcasts_.begin(), broadcasts_.end(), isByRow)) {
      block_ = std::min<uint64_t>(uint64_t{block_} / batch() * rowLength_, SIZE_MAX);
    }
  }

  ChainCode code_;
  const ElementLoops& loops_;
  size_t inputCount_, block_ = SIZE_MAX, rowLength_ = 0;
  // How the maps read each value.
  std::vector<MapInput> forms_;
  // The values that are read or written in their tensors, those that are one row for all rows, and
  // those that may have to be laid out.
  std::vector<size_t> inTensors_, sameInEachRow_, broadcasts_;
  // The values that have memory on the stack, each with its offset there.
  std::vector<std::pair<size_t, size_t>> slots_;
};

class LinkedChain : public OutputChain {
 public:
  LinkedChain(const ChainGraph& graph, uint32_t link, const ElementLoops& loops)
      : chain_(graph, loops),
        link_(std::find(graph.whole.inputs.begin(), graph.whole.inputs.end(), link) -
              graph.whole.inputs.begin()) {}

  void run(const KernelCall& call, void* data, size_t first, size_t count) const override {
    chain_.run(call, first, count, link_, data);
  }

 private:
  Chain chain_;
  size_t link_;
};

}  // namespace

TunedKernelPtr tuneChain(const ChainGraph& graph, const Machine& machine) {
  Chain chain(graph, machine.elements);
  const size_t count = graph.members[0].out().count(), work = chain.work();
  auto run = [=, chain = std::move(chain)](const KernelCall& call) {
    machine.forRanges(roundUp(count, kMaxBatch) / kMaxBatch, work * kMaxBatch,
                      [&](size_t first, size_t end, size_t) {
                        chain.run(call, first * kMaxBatch,
                                  std::min(end * kMaxBatch, count) - first * kMaxBatch);
                      });
  };
  // With one output, the last map alone writes it, when all others have read that block.
  return kernelOf(std::move(run), graph.whole.outputs.size() == 1);
}

std::unique_ptr<OutputChain> tuneOutputChain(const ChainGraph& graph, uint32_t link,
                                             const Machine& machine) {
  return std::make_unique<LinkedChain>(graph, link, machine.elements);
}

}  // namespace nnsl::cpu
