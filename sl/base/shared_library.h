#pragma once

#include <string>

#include "base/result.h"

namespace nnsl {

// A library loaded at run time. It stays loaded for the life of the process, since drivers leave
// threads and thread-local destructors behind.
class SharedLibrary {
 public:
  // Fails with the dynamic linker's own message.
  static Result<SharedLibrary> open(const std::string& path);
  // The loaded library that an address lies in. If there is none, it has no symbols.
  static SharedLibrary holding(const void* address);

  // Null if the library has no such symbol.
  template <typename Symbol>
  Symbol* find(const char* name) const {
    return reinterpret_cast<Symbol*>(address(name));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* address(const char* name) const;

  void* handle_;
};

// The file of the library or program that an address lies in. Empty if there is none.
std::string fileHolding(const void* address);
// The folder of the library or program that this code is linked into.
std::string ownFolder();

}  // namespace nnsl
