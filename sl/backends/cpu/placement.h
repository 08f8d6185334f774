// Where each tensor of a schedule lies.
#pragma once

#include "backends/cpu/schedule.h"

namespace nnsl::cpu {

// Where the data of an operand without a value lies, unless in the caller's buffer.
struct Place {
  enum Kind : uint8_t { Fixed, Arena, Buffer } kind = Fixed;
  // It is an input that shapes depend on, which a caller must not change under us.
  bool isParameter = false;
  // Into the arena, or which of the runner's growing buffers.
  size_t offset = 0;
};

struct Placement {
  // With `shares`, the steps go whose outputs can be their inputs' own bytes.
  Placement(const Model& model, Schedule& schedule, bool shares);

  std::vector<Place> places;
  size_t arenaSize = 0, bufferCount = 0;
};

}  // namespace nnsl::cpu
