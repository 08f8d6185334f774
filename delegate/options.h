// The options that a user gives the delegate, and the device that they name. docs/delegate.md
// describes each.
#pragma once

#include <string>

#include "consumer/support_library.h"

namespace nnsl::delegate {

struct Options {
  std::string device;
  std::string library;
  std::string cacheFolder;
  bool allowsFloat16 = false;
  bool allowsFloatLstm = false;
  bool quantizesDynamically = true;
  bool logs = true;
  size_t maxPartitions = 0;  // 0 for no limit

  // Fails on an unknown name or a bad value, so that a misspelt option does not go unnoticed.
  Result<void> set(std::string_view name, const std::string& value);
};

// Where the delegate's partitions run.
struct Target {
  Options options;
  consumer::SupportLibrary library;
  consumer::DeviceEntry device;

  // Loads the library, opens the device and creates the cache's folder.
  static Result<Target> open(Options options);

  // Writes a line to the platform's log, unless the option `log` is off.
  void log(const std::string& line) const;
  // Writes a line that the user must see in any case.
  static void warn(const std::string& line);
};

}  // namespace nnsl::delegate
