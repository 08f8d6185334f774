// The compilation cache, which keeps what a device has compiled in a file that the caller provides.
// docs/library.md gives the file's layout.
#pragma once

#include <optional>

#include "runtime/assignment.h"

namespace nnsl::runtime {

constexpr uint32_t kCacheFormatVersion = 1;

// The folder and the token that a caller gives to Compilation_setCaching.
struct CacheFolder {
  std::string path;
  std::array<uint8_t, kCacheTokenSize> token;

  // Opens or creates the files that a device needs. If that fails, it logs why and returns nothing,
  // and the model is compiled without a cache.
  std::optional<CacheFiles> open(const DeviceInfo& device) const;
  // Returns the same folder with a token of its own for one part of a model that is cut up.
  CacheFolder forPart(const Model& part) const;
};

// The cached form of one compilation, which is kept in the first model cache file. The files must
// outlive the entry.
class CacheEntry {
 public:
  CacheEntry(const CacheFiles& files, const Model& model, const Devices& devices,
             Preference preference);

  bool isEmpty() const;
  // Returns what was stored. Fails if the file is damaged, or was stored for another token, model,
  // list of devices or preference.
  Result<std::vector<uint8_t>> load() const;
  // Replaces the file's contents. A failure is not reported; it leaves a file that load() rejects.
  void store(const std::vector<uint8_t>& saved) const;

 private:
  int fd_;
  // The start of the file's header, which identifies the compilation.
  std::vector<uint8_t> key_;
};

}  // namespace nnsl::runtime
