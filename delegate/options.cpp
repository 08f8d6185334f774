// Reads the delegate's options, and opens the device that they name.
#include "options.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/platform.h"

namespace nnsl::delegate {
namespace {

// Python's load_delegate() turns True into "True", so case does not matter.
Result<bool> readFlag(std::string_view name, const std::string& value) {
  std::string word = value;
  for (char& letter : word) letter = std::tolower(static_cast<unsigned char>(letter));
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  return badData("the option ", name, " must be true or false, not '", value, "'");
}

Result<size_t> readCount(std::string_view name, const std::string& value) {
  size_t count = 0;
  const char* end = value.data() + value.size();
  const auto read = std::from_chars(value.data(), end, count);
  NNSL_CHECK(read.ec == std::errc() && read.ptr == end, "the option ", name,
             " must be a whole number, not '", value, "'");
  return count;
}

std::string trimmed(std::string_view text) {
  constexpr const char* kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

// An accelerator is preferred to a GPU, and both to a CPU.
Result<consumer::DeviceEntry> defaultDevice(const consumer::SupportLibrary& library) {
  NNSL_ASSIGN(const auto devices, library.devices());
  NNSL_CHECK(!devices.empty(), "the support library has no devices");
  return *std::max_element(devices.begin(), devices.end(), [](const auto& one, const auto& other) {
    return one.type < other.type;
  });
}

}  // namespace

Result<void> Options::set(std::string_view givenName, const std::string& givenValue) {
  const std::string name = trimmed(givenName), value = trimmed(givenValue);
  if (name == "device") {
    device = value;
  } else if (name == "library") {
    library = value;
  } else if (name == "cache_dir") {
    cacheFolder = value;
  } else if (name == "allow_fp16" || name == "fp16" || name == "relaxed") {
    NNSL_ASSIGN(allowsFloat16, readFlag(name, value));
  } else if (name == "float_lstm") {
    NNSL_ASSIGN(allowsFloatLstm, readFlag(name, value));
  } else if (name == "dynamic_quantization") {
    NNSL_ASSIGN(quantizesDynamically, readFlag(name, value));
  } else if (name == "log") {
    NNSL_ASSIGN(logs, readFlag(name, value));
  } else if (name == "max_partitions") {
    NNSL_ASSIGN(maxPartitions, readCount(name, value));
  } else {
    return badData("there is no option '", name,
                   "'; there are device, library, allow_fp16, float_lstm, dynamic_quantization, "
                   "cache_dir, max_partitions and log");
  }
  return {};
}

Result<Target> Target::open(Options options) {
  if (options.library.empty()) options.library = ownFolder() + "/libnnsl.so";
  NNSL_ASSIGN(const auto library, consumer::SupportLibrary::open(options.library));
  NNSL_ASSIGN(const auto device,
              options.device.empty() ? defaultDevice(library) : library.device(options.device));
  if (!options.cacheFolder.empty()) {
    std::error_code error;
    std::filesystem::create_directories(options.cacheFolder, error);
    NNSL_CHECK(!error, "cannot create the cache_dir ", options.cacheFolder, ": ", error.message());
  }
  return Target{std::move(options), library, device};
}

void Target::log(const std::string& line) const {
  if (options.logs) warn(line);
}

void Target::warn(const std::string& line) { platform::logAndPrint("delegate: " + line); }

}  // namespace nnsl::delegate
