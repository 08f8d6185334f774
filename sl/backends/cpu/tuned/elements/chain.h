// The element-wise engine. A chain of operations is a short list of maps, which it applies to one
// block of elements after another. Intermediate results therefore never leave the first-level
// cache.
#pragma once

#include <array>
#include <memory>

#include "backends/cpu/kernel.h"
#include "backends/cpu/tuned/elements/broadcast.h"

namespace nnsl::cpu {

// The maps that compute a ChainGraph, and the values that they read and write.
struct ChainCode {
  static constexpr size_t kNone = SIZE_MAX;

  struct Value {
    size_t elementSize;
    // A value is one of the graph's inputs, by its position, or the `constant` below, or the result
    // of an instruction.
    size_t input = kNone;
    const void* constant = nullptr;
    Broadcast broadcast = {};
    // The position of the graph's output that it is, if any.
    size_t output = kNone;

    bool isComputed() const { return input == kNone && !constant; }
  };

  struct Instruction {
    Map map;
    MapConstants constants;
    size_t result;
    std::array<size_t, 3> operands;
  };

  std::vector<Value> values;
  std::vector<Instruction> instructions;
  // This owns the lookup tables, the coefficients, and the constants that have been converted to
  // floats.
  std::vector<AlignedBuffer> storage;
};

// Translates operations into maps. Every instruction of the result contributes to an output.
ChainCode lowerChain(const ChainGraph& graph, const ElementLoops& loops);

}  // namespace nnsl::cpu
