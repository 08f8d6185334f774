#pragma once

#include <cstddef>
#include <map>
#include <set>

namespace nnsl::cpu {

// Plans where in one buffer tensors lie, so that those whose lives do not overlap share space.
class ArenaPlanner {
 public:
  // Returns an offset on a cache line.
  size_t allocate(size_t size);
  void release(size_t offset, size_t size);
  size_t size() const { return size_; }

 private:
  using Gaps = std::map<size_t, size_t>;
  void addGap(size_t offset, size_t size);
  void removeGap(Gaps::iterator gap);

  Gaps gaps_;                                       // offset to size
  std::set<std::pair<size_t, size_t>> gapsBySize_;  // size, then offset
  size_t size_ = 0;
};

}  // namespace nnsl::cpu
