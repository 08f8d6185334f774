// Gives the elements that a broadcast input contributes to a range of an operation's output.
#pragma once

#include <vector>

#include "backends/cpu/tuned/elements/element_loops.h"
#include "ops/shape.h"

namespace nnsl::cpu {

class Broadcast {
 public:
  // The memory in which view() lays out elements that are not contiguous in the input.
  struct Room {
    uint8_t* data;
    // The most elements that one call asks for. `data` has room for twice as many.
    size_t block;
    // The offset of the input's run that `data` holds repeated, or SIZE_MAX.
    size_t held;
  };

  Broadcast() = default;
  Broadcast(const Shape& input, const Shape& output);

  // Whether the input has an element for each of the output's.
  bool isWhole() const { return axes_.empty(); }
  bool isScalar() const { return axes_.size() == 1; }

  // How many adjacent output elements share each of the input's, or 1 if it is whole or scalar.
  size_t repeats() const { return axes_.size() > 1 && axes_[0].stride == 0 ? axes_[0].size : 1; }
  // The input's size if it simply repeats as a whole, and otherwise 0.
  size_t period() const { return axes_.size() == 2 && axes_[0].stride == 1 ? axes_[0].size : 0; }
  // From now on, each run of repeats() counts as only `count` elements.
  void shortenRepeats(size_t count) { axes_[0].size = count; }

  // Returns the address of the input's values for `count` output elements, from `first` on. It is
  // for inputs that are neither whole nor scalar.
  const uint8_t* view(const CopyLoops& loops, const uint8_t* input, size_t elementSize,
                      size_t first, size_t count, Room& room) const;

 private:
  struct Axis {
    size_t size, stride;
  };

  size_t offsetOf(size_t index) const;
  void layOut(const CopyLoops& loops, const uint8_t* input, size_t elementSize, size_t first,
              size_t count, uint8_t* target) const;

  // The output's axes, innermost first, with the input's stride along each. Neighbours are merged,
  // so the axes along which the input repeats alternate with those along which it does not.
  std::vector<Axis> axes_;
};

}  // namespace nnsl::cpu
