// The caller's shared memories, as a support library knows them.
#pragma once

#include <map>

#include "consumer/support_library.h"
#include "model/memory.h"

namespace nnsl::ndk {

// Gives each memory to the library once, since that maps it again. It is not thread-safe.
class ImportedMemories {
 public:
  explicit ImportedMemories(consumer::SupportLibrary library) : library_(library) {}

  // Returns the library's handle for a memory that has a descriptor. The handle is valid for as
  // long as the memory and this object both live.
  Result<const abi::Memory*> find(const std::shared_ptr<const Memory>& memory) {
    if (const auto known = handles_.find(memory); known != handles_.end())
      return known->second.get();
    dropFreed();
    NNSL_ASSIGN(auto handle, library_.import(*memory));
    return handles_.emplace(memory, std::move(handle)).first->second.get();
  }

  // Drops the library's mappings of the memories that the caller has freed.
  void dropFreed() {
    for (auto entry = handles_.begin(); entry != handles_.end();)
      entry = entry->first.expired() ? handles_.erase(entry) : std::next(entry);
  }

 private:
  consumer::SupportLibrary library_;
  std::map<std::weak_ptr<const Memory>, consumer::Handle<abi::Memory>, std::owner_less<>> handles_;
};

}  // namespace nnsl::ndk
