// Plans the offsets of intermediate tensors within one block of memory.
#pragma once

#include <cstddef>
#include <vector>

namespace nnsl::cpu {

// Memory that is needed from the step at position `first` until that at `last` has run.
struct ArenaBlock {
  size_t size, first, last;
  size_t offset = 0;
};

// Gives each block an offset that is aligned to a cache line, so that blocks whose lifetimes do not
// overlap share space. They must be in the order of `first`. Returns the arena's size, or throws
// std::bad_alloc if that would be too large to address.
size_t layOutArena(std::vector<ArenaBlock>& blocks);

}  // namespace nnsl::cpu
