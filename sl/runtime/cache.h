// The compilation cache. docs/library.md gives the file's layout.
#pragma once

#include <optional>

#include "runtime/assignment.h"

namespace nnsl::runtime {

constexpr uint32_t kCacheFormatVersion = 1;

// Opens or creates the files that a device needs for a token in a folder.
Result<CacheFiles> openCacheFolder(const std::string& folder, const DeviceInfo& device,
                                   const std::array<uint8_t, kCacheTokenSize>& token);

// What one compilation keeps in the first of its files.
class CacheEntry {
 public:
  CacheEntry(const CacheFiles& files, const Model& model, const Devices& devices,
             Preference preference);

  bool isEmpty() const;
  // Fails unless it is whole, and was stored for the same token, model, devices and preference.
  Result<std::vector<uint8_t>> load() const;
  // A failure leaves a file that load() rejects.
  void store(const std::vector<uint8_t>& saved) const;

 private:
  int fd_;
  std::vector<uint8_t> key_;
};

}  // namespace nnsl::runtime
