// Loads any vendor's support library and calls its function table. The service, the conformance
// suite and the Python module all reach a library through this, never through nnsl's internals.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/shared_library.h"
#include "nnsl/abi.h"

namespace nnsl {
class Memory;
}

namespace nnsl::consumer {

// Owns an object of a library, such as a model or an execution, and frees it through the table.
template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

struct DeviceEntry {
  abi::Device* handle;
  std::string name;
  std::string version;
  DeviceType type;
  int64_t featureLevel;
  // Whether a simulator stands in for the hardware. Only nnsl's own library can tell.
  std::optional<bool> isSimulated;
};

struct AbsentDevice {
  std::string name;
  std::string reason;
};

// A loaded support library. It is cheap to copy, and any thread may use it. The library is never
// unloaded.
class SupportLibrary {
 public:
  static Result<SupportLibrary> open(const std::string& path);
  // Wraps a table that is already in this process.
  static SupportLibrary of(const abi::Table& table);

  const abi::Table& table() const { return *table_; }

  // Whether this is one of nnsl's libraries, which have the functions of extras.h.
  bool isNnsl() const;

  Result<std::vector<DeviceEntry>> devices() const;
  // The devices that could not be opened, with the reasons. It is empty for a foreign library.
  std::vector<AbsentDevice> absentDevices() const;
  // Finds a device by name. The error says why the device is absent, or lists the names that exist.
  Result<DeviceEntry> device(const std::string& name) const;

  // Says why a device does not support an operation. A foreign library gives no reason.
  std::string refusal(const abi::Model* model, const abi::Device* device, uint32_t operation) const;
  // Compiles a model ahead of time, and returns the files by name. A foreign library cannot.
  Result<std::map<std::string, std::string>> exportModel(const abi::Model* model,
                                                         const abi::Device* device,
                                                         const std::string& format) const;
  // Does what extras.h describes. It changes nothing in a library that lacks that function.
  Result<void> allowDynamicQuantization(abi::Compilation* compilation) const;
  // Stops the library from logging its failures, for a caller that shows them itself.
  void stopLogging() const;

  // Gives shared memory to the library, which maps it by its descriptor.
  Result<Handle<abi::Memory>> import(const Memory& memory) const;

  // The error for a function of the table that has just returned a code other than 0.
  Error failure(const char* name, int code) const;

  // These two are meant to be called through NNSL_SL_CALL and NNSL_SL_CREATE, below.
  template <typename... Parameters, typename... Arguments>
  Result<void> call(const char* name, int (*function)(Parameters...),
                    Arguments... arguments) const {
    if (!function) return opFailed("the library has no function ", name);
    const int code = function(arguments...);
    return code == 0 ? Result<void>() : failure(name, code);
  }

  template <typename T, typename Function, typename... Arguments>
  Result<Handle<T>> create(const char* name, Function function, void (*free)(T*),
                           Arguments... arguments) const {
    if (!free) return opFailed("the library cannot free what ", name, " makes");
    T* object = nullptr;
    NNSL_TRY(call(name, function, arguments..., &object));
    return Handle<T>(object, free);
  }

 private:
  SupportLibrary(SharedLibrary library, const abi::Table* table)
      : library_(library), table_(table) {}
  std::optional<bool> isSimulated(const abi::Device* device) const;

  SharedLibrary library_;
  const abi::Table* table_;
};

}  // namespace nnsl::consumer

// Calls a function of the table, as in NNSL_SL_CALL(library, Model_finish, model). A failure has
// the library's result code and, if the library is nnsl's, its message.
#define NNSL_SL_CALL(library, function, ...) \
  (library).call(#function, (library).table().function, __VA_ARGS__)

// Calls a function that creates an object. For example,
// NNSL_SL_CREATE(library, Execution, create, compilation) gives a Result<Handle<abi::Execution>>.
#define NNSL_SL_CREATE(library, kind, function, ...)                         \
  (library).create(#kind "_" #function, (library).table().kind##_##function, \
                   (library).table().kind##_free, __VA_ARGS__)
