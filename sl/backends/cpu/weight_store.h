// Owns a program's packed weights.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "base/aligned_buffer.h"

namespace nnsl::cpu {

class WeightStore {
 public:
  // Returns a new block of `count` elements, which `pack(block)` fills in. It lasts as long as the
  // store.
  template <typename T, typename Pack>
  const T* obtain(size_t count, Pack pack) {
    const AlignedBuffer& block = blocks_.emplace_back(count * sizeof(T));
    prefault(block.data(), count * sizeof(T));
    pack(block.as<T>());
    return block.as<T>();
  }

  // Like obtain(), but returns the earlier block if there has been a call with the same key.
  template <typename Pack>
  const uint8_t* obtainShared(std::string key, size_t size, Pack pack) {
    const uint8_t*& block = shared_[std::move(key)];
    if (!block) block = obtain<uint8_t>(size, pack);
    return block;
  }

 private:
  // Maps a block's pages with one system call, which is cheaper than a page fault for each. Kernels
  // before Linux 5.14 refuse MADV_POPULATE_WRITE, and the pages then fault in as usual.
  static void prefault(const uint8_t* block, size_t size) {
    constexpr int kPopulateWrite = 23;
    static const size_t kPage = sysconf(_SC_PAGESIZE);
    const auto start = reinterpret_cast<uintptr_t>(block), first = roundUp(start, kPage);
    if (size >= 3 * kPage)
      madvise(reinterpret_cast<void*>(first), start + size - first, kPopulateWrite);
  }

  std::vector<AlignedBuffer> blocks_;
  std::unordered_map<std::string, const uint8_t*> shared_;
};

}  // namespace nnsl::cpu
