#include "model/memory.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace nnsl {

Result<std::shared_ptr<Memory>> Memory::map(size_t size, int protection, int fd, size_t offset) {
  NNSL_CHECK(size > 0, "a memory cannot be empty");
  NNSL_CHECK(size <= PTRDIFF_MAX && offset <= PTRDIFF_MAX - size, size, " bytes at offset ", offset,
             " overflow");
  NNSL_CHECK((protection & ~(PROT_READ | PROT_WRITE)) == 0, "protection ", protection,
             " has more than PROT_READ and PROT_WRITE");
  struct stat status;
  NNSL_CHECK(fstat(fd, &status) == 0, "descriptor ", fd, " is not open");
  // Touching a page past the end of a file raises SIGBUS. Ashmem is a device, and reports no size.
  NNSL_CHECK(!S_ISREG(status.st_mode) || offset + size <= static_cast<uint64_t>(status.st_size),
             size, " bytes at offset ", offset, " do not fit in a file of ", status.st_size,
             " bytes");

  std::shared_ptr<Memory> memory(new Memory);
  memory->fd_ = UniqueFd::copyOf(fd);
  if (!memory->fd_.valid()) return systemError("cannot duplicate descriptor ", fd);
  memory->lead_ = offset % sysconf(_SC_PAGESIZE);
  void* mapping =
      mmap(nullptr, memory->lead_ + size, protection, MAP_SHARED, fd, offset - memory->lead_);
  if (mapping == MAP_FAILED) {
    return fail(ResultCode::UNMAPPABLE, "cannot map descriptor ", fd, ": ", std::strerror(errno));
  }
  memory->mapping_ = static_cast<uint8_t*>(mapping);
  memory->size_ = size;
  memory->fileOffset_ = offset;
  memory->protection_ = protection;
  return memory;
}

Result<std::shared_ptr<Memory>> Memory::allocate(size_t size) {
  // Bionic has no wrapper before API level 30.
  const UniqueFd file(syscall(SYS_memfd_create, "nnsl", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), size) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return systemError("cannot allocate ", size, " bytes of shared memory");
  }
  return map(size, PROT_READ | PROT_WRITE, file.get(), 0);
}

std::shared_ptr<Memory> Memory::adopt(void* data, size_t size, int protection,
                                      std::shared_ptr<void> owner) {
  std::shared_ptr<Memory> memory(new Memory);
  memory->owner_ = std::move(owner);
  memory->mapping_ = static_cast<uint8_t*>(data);
  memory->size_ = size;
  memory->protection_ = protection;
  return memory;
}

Memory::~Memory() {
  if (mapping_ && !owner_) munmap(mapping_, lead_ + size_);
}

Result<void> Memory::checkRange(size_t offset, size_t length, int access) const {
  NNSL_CHECK(offset <= size_ && length <= size_ - offset, length, " bytes at offset ", offset,
             " do not fit in a memory of ", size_, " bytes");
  NNSL_CHECK(protection_ & access, "the memory is not ",
             access == PROT_READ ? "readable" : "writable");
  return {};
}

}  // namespace nnsl
