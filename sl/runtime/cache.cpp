// Reads and writes cache files. It uses pread and pwrite, because a caller's descriptor may be at
// any offset.
#include "runtime/cache.h"

#include <sys/stat.h>

#include <cstdio>

#include "base/fingerprint.h"
#include "model/digest.h"
#include "model/wire.h"
#include "runtime/log.h"

namespace nnsl::runtime {
namespace {

constexpr uint32_t kMagic = 0x43534e4e;  // "NNSC"

// Repeats `transfer`, which is pread or pwrite, until all the bytes are done or it fails.
template <typename Transfer, typename Byte>
bool transferAll(Transfer transfer, int fd, Byte* data, size_t size, size_t offset) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(transfer(fd, data + done, size - done, offset + done));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

// The header is the key, followed by a checksum of what the device saved.
std::vector<uint8_t> headerOf(std::vector<uint8_t> key, const std::vector<uint8_t>& saved) {
  wire::Writer out;
  out.bytes() = std::move(key);
  out.put(fingerprint(saved));
  return std::move(out.bytes());
}

}  // namespace

std::optional<CacheFiles> CacheFolder::open(const DeviceInfo& device) const {
  std::string stem = concat(path, "/", device.name, "-");
  std::replace(stem.begin() + path.size() + 1, stem.end(), '/', '_');
  for (const uint8_t byte : token) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", byte);
    stem += digits;
  }
  CacheFiles files{token, {}, {}};
  if (device.modelCacheFiles == 0 && !device.keepsOwnCache) {
    // The device asks for no cache. If an earlier version of it left an entry, that is still
    // opened, because rebuilding it frees its space.
    UniqueFd old(::open(concat(stem, ".0").c_str(), O_RDWR | O_CLOEXEC));
    if (old.valid()) files.model.push_back(std::move(old));
    return files;
  }
  for (uint32_t index = 0; index < device.modelCacheFiles + device.dataCacheFiles; ++index) {
    const std::string name = concat(stem, ".", index);
    UniqueFd file(::open(name.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file.valid()) {
      log(systemError("cannot open the cache file ", name).message);
      return std::nullopt;
    }
    (index < device.modelCacheFiles ? files.model : files.data).push_back(std::move(file));
  }
  return files;
}

CacheFolder CacheFolder::forPart(const Model& part) const {
  // A driver trusts its token alone, and two parts may differ only in their weights.
  const Digest digest = digestOf(part, /*weights=*/true);
  static_assert(sizeof digest == kCacheTokenSize);
  CacheFolder folder = *this;
  for (size_t index = 0; index < kCacheTokenSize; ++index)
    folder.token[index] ^= reinterpret_cast<const uint8_t*>(digest.data())[index];
  return folder;
}

CacheEntry::CacheEntry(const CacheFiles& files, const Model& model, const Devices& devices,
                       Preference preference)
    : fd_(files.model[0].get()) {
  wire::Writer key;
  key.put(kMagic);
  key.put(kCacheFormatVersion);
  key.putList(files.token);
  key.putList(digestOf(model, true));
  key.put(preference);
  for (const Device* device : devices)
    key.putList(concat(device->info().name, "=", device->info().version));
  key_ = std::move(key.bytes());
}

bool CacheEntry::isEmpty() const {
  struct stat status;
  return fstat(fd_, &status) != 0 || status.st_size == 0;
}

Result<std::vector<uint8_t>> CacheEntry::load() const {
  std::vector<uint8_t> header(key_.size() + sizeof(uint64_t));
  struct stat status;
  NNSL_CHECK(fstat(fd_, &status) == 0 &&
                 static_cast<uint64_t>(status.st_size) <= kMaxOperandBytes &&
                 transferAll(pread, fd_, header.data(), header.size(), 0),
             "its header cannot be read");
  NNSL_CHECK(status.st_size >= static_cast<off_t>(header.size()) &&
                 std::equal(key_.begin(), key_.end(), header.begin()),
             "it is for another model, chip or version");
  std::vector<uint8_t> saved(status.st_size - header.size());
  NNSL_CHECK(transferAll(pread, fd_, saved.data(), saved.size(), header.size()) &&
                 header == headerOf(key_, saved),
             "its checksum is wrong");
  return saved;
}

void CacheEntry::store(const std::vector<uint8_t>& saved) const {
  const std::vector<uint8_t> header = headerOf(key_, saved);
  if (ftruncate(fd_, 0) == 0 && transferAll(pwrite, fd_, header.data(), header.size(), 0)) {
    transferAll(pwrite, fd_, saved.data(), saved.size(), header.size());
  }
}

}  // namespace nnsl::runtime
