#include "model/hardware_buffer.h"

#include <sys/mman.h>

#include "base/shared_library.h"

namespace nnsl {
namespace {

// libandroid.so has the same functions, but a vendor process cannot load it.
constexpr const char* kLibrary = "libnativewindow.so";
constexpr uint32_t kBlobFormat = 0x21;
constexpr uint64_t kCpuRead = 0x0f, kCpuWrite = 0xf0;

struct Description {
  uint32_t width, height, layers, format;
  uint64_t usage;
  uint32_t stride, reserved0;
  uint64_t reserved1;
};

}  // namespace

Result<std::shared_ptr<Memory>> mapHardwareBuffer(const AHardwareBuffer* given) {
  const auto library = SharedLibrary::open(kLibrary);
  if (!library.ok()) return fail(ResultCode::UNMAPPABLE, library.error().message);
  using Buffer = AHardwareBuffer;
  auto* describe = library->find<void(const Buffer*, Description*)>("AHardwareBuffer_describe");
  auto* acquire = library->find<void(Buffer*)>("AHardwareBuffer_acquire");
  auto* release = library->find<void(Buffer*)>("AHardwareBuffer_release");
  auto* lock =
      library->find<int(Buffer*, uint64_t, int32_t, const void*, void**)>("AHardwareBuffer_lock");
  auto* unlock = library->find<int(Buffer*, int32_t*)>("AHardwareBuffer_unlock");
  if (!describe || !acquire || !release || !lock || !unlock) {
    return fail(ResultCode::UNMAPPABLE, kLibrary, " lacks the AHardwareBuffer functions");
  }

  Description description{};
  describe(given, &description);
  const uint64_t usage = description.usage & (kCpuRead | kCpuWrite);
  auto* buffer = const_cast<Buffer*>(given);
  void* data = nullptr;
  if (description.format != kBlobFormat || !usage || lock(buffer, usage, -1, nullptr, &data) != 0) {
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

}  // namespace nnsl
