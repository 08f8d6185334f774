#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "base/aligned_buffer.h"
#include "base/span.h"

namespace nnsl::cpu {

// A program's packed weights, which are what its cache holds. Sizes come from the model alone, so
// an altered cache can give wrong numbers and nothing worse.
class WeightStore {
 public:
  // `saved` must last while blocks are obtained.
  explicit WeightStore(Span<const uint8_t> saved) : saved_(saved) {}

  // The next block, from the saved bytes or else from `pack(block)`, which finds it zeroed.
  template <typename T, typename Pack>
  const T* obtain(size_t count, Pack pack) {
    const size_t size = count * sizeof(T);
    Block& block = blocks_.emplace_back(Block{AlignedBuffer(size), size});
    bringIn(block);
    if (size > 0 && total_ + size <= saved_.size()) {
      std::memcpy(block.bytes.data(), saved_.data() + total_, size);
    } else {
      std::memset(block.bytes.data(), 0, size);
      pack(block.bytes.as<T>());
    }
    total_ += size;
    return block.bytes.as<T>();
  }

  bool matchesSaved() const { return saved_.empty() || saved_.size() == total_; }

  std::vector<uint8_t> save() const {
    std::vector<uint8_t> bytes;
    bytes.reserve(total_);
    for (const Block& block : blocks_) {
      bytes.insert(bytes.end(), block.bytes.data(), block.bytes.data() + block.size);
    }
    return bytes;
  }

 private:
  struct Block {
    AlignedBuffer bytes;
    size_t size;
  };

  // One call is cheaper than a fault for each page. Where it fails, before Linux 5.14, they fault.
  static void bringIn(const Block& block) {
    constexpr int kPopulateWrite = 23;
    static const size_t kPage = sysconf(_SC_PAGESIZE);
    const auto start = reinterpret_cast<uintptr_t>(block.bytes.data()),
               first = roundUp(start, kPage);
    if (block.size >= 3 * kPage)
      madvise(reinterpret_cast<void*>(first), start + block.size - first, kPopulateWrite);
  }

  Span<const uint8_t> saved_;
  std::vector<Block> blocks_;
  size_t total_ = 0;
};

}  // namespace nnsl::cpu
