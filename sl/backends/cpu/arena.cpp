// Two ways to lay out an arena: in the order of execution, and with the largest blocks first.
#include "backends/cpu/arena.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>

#include "base/aligned_buffer.h"

namespace nnsl::cpu {
namespace {

size_t footprint(size_t size) { return roundUp(std::max<size_t>(size, 1), kCacheLine); }

// A best-fit allocator that deals only in offsets.
class ArenaPlanner {
 public:
  size_t allocate(size_t size);
  void release(size_t offset, size_t size);
  // The size that the arena must have for everything allocated so far.
  size_t size() const { return size_; }

 private:
  using Gaps = std::map<size_t, size_t>;
  void addGap(size_t offset, size_t size);
  void removeGap(Gaps::iterator gap);

  Gaps gaps_;                                       // Maps an offset to a size.
  std::set<std::pair<size_t, size_t>> gapsBySize_;  // Holds (size, offset) pairs.
  size_t size_ = 0;
};

void ArenaPlanner::addGap(size_t offset, size_t size) {
  if (size == 0) return;
  gaps_.emplace(offset, size);
  gapsBySize_.emplace(size, offset);
}

void ArenaPlanner::removeGap(Gaps::iterator gap) {
  gapsBySize_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

size_t ArenaPlanner::allocate(size_t size) {
  size = footprint(size);
  if (const auto best = gapsBySize_.lower_bound({size, 0}); best != gapsBySize_.end()) {
    const auto [gapSize, offset] = *best;
    removeGap(gaps_.find(offset));
    addGap(offset + size, gapSize - size);
    return offset;
  }
  // No gap is large enough, so the arena grows. A gap at its very end becomes part of the new
  // block.
  size_t offset = size_;
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    offset = gaps_.rbegin()->first;
    removeGap(std::prev(gaps_.end()));
  }
  if (size > PTRDIFF_MAX - offset) throw std::bad_alloc();
  size_ = offset + size;
  return offset;
}

void ArenaPlanner::release(size_t offset, size_t size) {
  // The freed block merges with the gaps on either side of it.
  size_t end = offset + footprint(size);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    removeGap(after);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      removeGap(before);
    }
  }
  addGap(offset, end - offset);
}

// Returns the indexes of the blocks, in the order that `isBefore` gives them.
template <typename IsBefore>
std::vector<size_t> orderOf(const std::vector<ArenaBlock>& blocks, IsBefore isBefore) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return isBefore(blocks[a], blocks[b]) || (a < b && !isBefore(blocks[b], blocks[a]));
  });
  return order;
}

// Puts each block at the lowest offset at which it meets none of the larger ones. It gives up, and
// returns `limit`, if the arena would be no smaller than that.
size_t placeLargestFirst(std::vector<ArenaBlock>& blocks, size_t limit) {
  size_t total = 0;
  // These are sorted by offset.
  std::vector<const ArenaBlock*> placed;
  for (const size_t index : orderOf(blocks, [](auto& a, auto& b) { return a.size > b.size; })) {
    ArenaBlock& block = blocks[index];
    const size_t size = footprint(block.size);
    block.offset = 0;
    for (const ArenaBlock* other : placed) {
      if (other->last < block.first || other->first > block.last) continue;
      if (other->offset >= block.offset + size) break;
      block.offset = std::max(block.offset, other->offset + footprint(other->size));
    }
    total = std::max(total, block.offset + size);
    if (total >= limit) return limit;
    placed.insert(std::upper_bound(placed.begin(), placed.end(), &block,
                                   [](auto* a, auto* b) { return a->offset < b->offset; }),
                  &block);
  }
  return total;
}

}  // namespace

// Allocating in the order of execution is quick, but leaves gaps that are too small for a later,
// larger block. The other way seldom does, but its time grows with the square of the count.
size_t layOutArena(std::vector<ArenaBlock>& blocks) {
  constexpr size_t kMostBlocksToPlaceBySize = 1024;
  ArenaPlanner planner;
  const auto byEnd = orderOf(blocks, [](auto& a, auto& b) { return a.last < b.last; });
  auto ending = byEnd.begin();
  size_t inUse = 0, mostInUse = 0;
  for (ArenaBlock& block : blocks) {
    for (; blocks[*ending].last < block.first; ++ending) {
      planner.release(blocks[*ending].offset, blocks[*ending].size);
      inUse -= footprint(blocks[*ending].size);
    }
    block.offset = planner.allocate(block.size);
    mostInUse = std::max(mostInUse, inUse += footprint(block.size));
  }
  if (planner.size() == mostInUse || blocks.size() > kMostBlocksToPlaceBySize)
    return planner.size();
  std::vector<ArenaBlock> other = blocks;
  const size_t size = placeLargestFirst(other, planner.size());
  if (size < planner.size()) blocks = std::move(other);
  return size;
}

}  // namespace nnsl::cpu
