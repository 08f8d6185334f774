// How a broadcast input is found in place, reused or laid out.
#include "backends/cpu/tuned/elements/broadcast.h"

namespace nnsl::cpu {

Broadcast::Broadcast(const Shape& input, const Shape& output) {
  if (input.count() == output.count()) return;
  size_t stride = 1;
  for (uint32_t back = 1; back <= output.rank(); ++back) {
    const size_t size = output[output.rank() - back];
    if (size == 1) continue;
    const bool repeats = back > input.rank() || input[input.rank() - back] == 1;
    if (!axes_.empty() && repeats == (axes_.back().stride == 0)) {
      axes_.back().size *= size;
    } else {
      axes_.push_back({size, repeats ? 0 : stride});
    }
    if (!repeats) stride *= size;
  }
}

size_t Broadcast::offsetOf(size_t index) const {
  size_t offset = 0;
  for (const Axis& axis : axes_) {
    offset += index % axis.size * axis.stride;
    index /= axis.size;
  }
  return offset;
}

const uint8_t* Broadcast::view(const CopyLoops& loops, const uint8_t* input, size_t elementSize,
                               size_t first, size_t count, Room& room) const {
  if (axes_[0].stride == 1) {
    // A run of the input, such as a value for each channel, repeats along the next axis.
    const size_t run = axes_[0].size, phase = first % run, span = run * axes_[1].size;
    const size_t start = axes_.size() == 2 ? 0 : offsetOf(first - phase);
    if (phase + count <= run) return input + (start + phase) * elementSize;
    if (run <= room.block && span >= 2 * room.block && first % span + count <= span) {
      // Once it is laid out a little longer than a block, it serves blocks that start anywhere.
      if (room.held != start)
        layOut(loops, input, elementSize, first - first % span, room.block + run - 1, room.data);
      room.held = start;
      return room.data + phase * elementSize;
    }
  }
  room.held = SIZE_MAX;
  layOut(loops, input, elementSize, first, count, room.data);
  return room.data;
}

// Copies as many whole rows at once as the two innermost axes allow.
void Broadcast::layOut(const CopyLoops& loops, const uint8_t* input, size_t elementSize,
                       size_t first, size_t count, uint8_t* target) const {
  const Axis &inner = axes_[0], &outer = axes_[1];
  while (count > 0) {
    const size_t column = first % inner.size, length = std::min(count, inner.size - column);
    const size_t rows =
        column > 0 ? 1 : std::min(count / length, outer.size - first / inner.size % outer.size);
    const bool isRun = inner.stride == 1;
    loops.plane({input + offsetOf(first) * elementSize, target, rows, isRun ? 1 : length,
                 (isRun ? length : 1) * elementSize, ptrdiff_t(outer.stride * elementSize), 0,
                 ptrdiff_t(length * elementSize), ptrdiff_t(elementSize)});
    first += rows * length;
    count -= rows * length;
    target += rows * length * elementSize;
  }
}

}  // namespace nnsl::cpu
