// The one interface between the runtime and a family of devices.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "model/model.h"
#include "model/request.h"
#include "nnsl/abi.h"

namespace nnsl {

// The working memory of one execution at a time. Runners are reused, and may change threads.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual Result<void> run(const Request& request, Outcome& outcome) = 0;
};

// A compiled model. It outlives its runners, which may be created and run concurrently.
class Program {
 public:
  virtual ~Program() = default;
  virtual Result<std::unique_ptr<Runner>> createRunner() const = 0;
  // What would spare the device some work if it prepared this model again. May be empty.
  virtual std::vector<uint8_t> save() const { return {}; }
};

// The files that a caller lends for a compilation's cache.
struct CacheFiles {
  std::array<uint8_t, kCacheTokenSize> token;
  std::vector<UniqueFd> model, data;
};

struct CompileOptions {
  Preference preference = Preference::FastSingleAnswer;
  Priority priority = Priority::Medium;
  Nanos deadline = kNever;
  // What save() gave for this model on this version of the device, or nothing. Fail if it is of no
  // use: the model is then prepared afresh.
  Span<const uint8_t> saved;
  // Whether save() will be called.
  bool willSave = false;
  // For a proxy, which passes them on.
  const CacheFiles* cache = nullptr;
};

struct DeviceInfo {
  std::string name;
  std::string version;
  DeviceType type = DeviceType::Other;
  int64_t featureLevel = kFeatureLevel7;
  // Android's runtime gives a device work only if it claims to beat the runtime's own CPU code.
  abi::Performance performance{1, 1};
  // It stands for another library's device, which sequences IF and WHILE and keeps the cache.
  bool isProxy = false;
  uint32_t modelCacheFiles = 1, dataCacheFiles = 0;
};

// Contents by name.
using Files = std::map<std::string, std::string>;

// Yes, or the reason why not.
using Support = Result<void>;

// Lives as long as the process, and is called from any thread.
class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;

  // One answer for each of model.operations(); the whole fails only if the device cannot answer.
  // The answer is ignored for IF and WHILE, and for an operation with a defect, which is not
  // static.
  virtual Result<std::vector<Support>> supports(const Model& model) const = 0;

  // Whether an operation is to be prepared as a model of its own.
  virtual bool needsOwnPart(const Model&, uint32_t /*operation*/) const { return false; }

  // Compiles ahead of time, for use without nnsl.
  virtual Result<Files> exportModel(const Model&, std::string_view format) const {
    return badData(info().name, " does not export ", format, " or any other format");
  }

  // Called only for a model whose operations the device all supports.
  virtual Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                                   const CompileOptions& options) const = 0;
};

}  // namespace nnsl
