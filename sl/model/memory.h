#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/result.h"
#include "base/unique_fd.h"

namespace nnsl {

// A mapped part of a file. It keeps a descriptor of its own, so that it can be shared further.
class Memory {
 public:
  // `protection` is mmap's. The offset need not be a multiple of the page size.
  static Result<std::shared_ptr<Memory>> map(size_t size, int protection, int fd, size_t offset);
  // New shared memory, full of zeros, which cannot be shrunk.
  static Result<std::shared_ptr<Memory>> allocate(size_t size);
  // Bytes that `owner` keeps alive. Such a memory has no descriptor.
  static std::shared_ptr<Memory> adopt(void* data, size_t size, int protection,
                                       std::shared_ptr<void> owner);

  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  uint8_t* data() const { return mapping_ + lead_; }
  size_t size() const { return size_; }
  int fd() const { return fd_.get(); }
  size_t fileOffset() const { return fileOffset_; }
  int protection() const { return protection_; }

  // Fails unless the range lies inside, and the memory allows `access` (PROT_READ or PROT_WRITE).
  Result<void> checkRange(size_t offset, size_t length, int access) const;

 private:
  Memory() = default;

  UniqueFd fd_;
  std::shared_ptr<void> owner_;
  uint8_t* mapping_ = nullptr;
  size_t lead_ = 0;
  size_t size_ = 0;
  size_t fileOffset_ = 0;
  int protection_ = 0;
};

}  // namespace nnsl
