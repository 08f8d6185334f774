// Memory planning: where the data of each tensor of a schedule is kept during an execution.
#pragma once

#include "backends/cpu/schedule.h"

namespace nnsl::cpu {

// Where one tensor's data is kept.
struct Place {
  enum Kind : uint8_t {
    // It needs no memory, because it is a constant, omitted, unused or a PortView.
    Fixed,
    // It has a fixed size and lies in the runner's arena.
    Arena,
    // It has one of the runner's growable buffers, because its size is known only at execution. An
    // input or output of the model has one too, for when the caller's buffer cannot be used.
    Buffer,
  };

  Kind kind = Fixed;
  // Shapes are inferred from its values at execution. It is therefore never kept in the caller's
  // memory, where it could change after it has been checked.
  bool isParameter = false;
  // The offset into the arena, or the index of the buffer.
  size_t offset = 0;
};

// A tensor that lies within an input or an output of the model, wherever an execution has that.
struct PortView {
  uint32_t tensor, port;
  size_t offset;
};

struct Placement {
  // If `allowsViews` is set, the steps that need to move no data are removed from the schedule.
  Placement(Schedule& schedule, bool allowsViews);

  // There is one place for each of the schedule's tensors.
  std::vector<Place> places;
  std::vector<PortView> portViews;
  size_t arenaSize = 0, bufferCount = 0;
};

}  // namespace nnsl::cpu
