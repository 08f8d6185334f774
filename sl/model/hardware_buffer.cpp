#include "model/hardware_buffer.h"

#include <sys/mman.h>

#include "base/shared_library.h"

namespace nnsl {
namespace {

// libandroid.so has the same functions, but a vendor process cannot load it.
constexpr const char* kLibrary = "libnativewindow.so";
constexpr uint64_t kCpuRead = 0x0f, kCpuWrite = 0xf0;

using Buffer = AHardwareBuffer;
using Description = HardwareBufferDescription;

}  // namespace

Result<Description> describeHardwareBuffer(const AHardwareBuffer* buffer) {
  const auto library = SharedLibrary::open(kLibrary);
  if (!library.ok()) return fail(ResultCode::UNMAPPABLE, library.error().message);
  auto* describe = library->find<void(const Buffer*, Description*)>("AHardwareBuffer_describe");
  if (!describe)
    return fail(ResultCode::UNMAPPABLE, kLibrary, " lacks the AHardwareBuffer functions");
  Description description{};
  describe(buffer, &description);
  return description;
}

Result<std::shared_ptr<Memory>> mapHardwareBuffer(const AHardwareBuffer* given) {
  NNSL_ASSIGN(const Description description, describeHardwareBuffer(given));
  NNSL_ASSIGN(const auto library, SharedLibrary::open(kLibrary));
  auto* acquire = library.find<void(Buffer*)>("AHardwareBuffer_acquire");
  auto* release = library.find<void(Buffer*)>("AHardwareBuffer_release");
  auto* lock =
      library.find<int(Buffer*, uint64_t, int32_t, const void*, void**)>("AHardwareBuffer_lock");
  auto* unlock = library.find<int(Buffer*, int32_t*)>("AHardwareBuffer_unlock");
  if (!acquire || !release || !lock || !unlock) {
    return fail(ResultCode::UNMAPPABLE, kLibrary, " lacks the AHardwareBuffer functions");
  }

  const uint64_t usage = description.usage & (kCpuRead | kCpuWrite);
  auto* buffer = const_cast<Buffer*>(given);
  void* data = nullptr;
  if (description.format != Description::kBlobFormat || !usage ||
      lock(buffer, usage, -1, nullptr, &data) != 0) {
    return fail(ResultCode::UNMAPPABLE, "the hardware buffer is not a BLOB that the CPU can lock");
  }
  acquire(buffer);
  const std::shared_ptr<Buffer> held(buffer, [=](Buffer* locked) {
    unlock(locked, nullptr);
    release(locked);
  });
  return Memory::adopt(data, description.width,
                       (usage & kCpuRead ? PROT_READ : 0) | (usage & kCpuWrite ? PROT_WRITE : 0),
                       held);
}

Result<std::shared_ptr<Buffer>> importHardwareBuffer(const Description& description,
                                                     const std::vector<UniqueFd>& fds,
                                                     const std::vector<int32_t>& ints) {
  // libcutils has the same limit for both lists.
  constexpr size_t kMaxHandleItems = 1024;
  constexpr int32_t kCloneHandle = 3;
  const auto library = SharedLibrary::open(kLibrary);
  if (!library.ok()) return fail(ResultCode::UNMAPPABLE, library.error().message);
  auto* create = library->find<int(const Description*, const int32_t*, int32_t, Buffer**)>(
      "AHardwareBuffer_createFromHandle");
  auto* release = library->find<void(Buffer*)>("AHardwareBuffer_release");
  if (!create || !release)
    return fail(ResultCode::UNMAPPABLE, kLibrary, " lacks the AHardwareBuffer functions");
  NNSL_CHECK(fds.size() <= kMaxHandleItems && ints.size() <= kMaxHandleItems,
             "a hardware buffer's handle is above the limit of ", kMaxHandleItems, " items");

  // A native_handle_t is its header's size, the two counts, the descriptors and the integers.
  std::vector<int32_t> handle{3 * sizeof(int32_t), static_cast<int32_t>(fds.size()),
                              static_cast<int32_t>(ints.size())};
  for (const UniqueFd& fd : fds) {
    NNSL_CHECK(fd.valid(), "a hardware buffer's handle lacks a descriptor");
    handle.push_back(fd.get());
  }
  handle.insert(handle.end(), ints.begin(), ints.end());
  Buffer* buffer = nullptr;
  if (const int status = create(&description, handle.data(), kCloneHandle, &buffer); status != 0)
    return fail(ResultCode::UNMAPPABLE, "cannot import a hardware buffer (status ", status, ")");
  return std::shared_ptr<Buffer>(buffer, release);
}

}  // namespace nnsl
