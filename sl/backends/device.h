// The interface between the runtime and a family of devices, such as the CPU, an NPU driver or a
// remote service. A Device compiles a model into a Program, and a Program creates Runners, which
// execute it.
//
// Every call reports failure through its Result, with the NNAPI result code that the caller of the
// support library will see. An implementation may also throw std::bad_alloc, which the runtime
// turns into OUT_OF_MEMORY. It must never abort or exit.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "model/model.h"
#include "model/request.h"
#include "nnsl/abi.h"

namespace nnsl {

// Executes a Program, and owns the working memory for one execution at a time.
//
// Threads: the runtime never calls one runner from two threads at once, but it reuses runners, and
// successive calls may come from different threads.
// Lifetime: a runner is destroyed before the Program that created it.
class Runner {
 public:
  virtual ~Runner() = default;

  // Runs one execution to its end. The request has been validated against the model, and its
  // buffers are valid only during the call. `outcome` arrives filled with the shapes that are known
  // beforehand, so only shapes that depend on the inputs need to be written.
  //
  // An output buffer that turns out to be too small is not an error here: record the output's shape
  // and write nothing past the buffer's end. Errors are MISSED_DEADLINE_TRANSIENT when the
  // request's deadline or loop timeout passes, DEAD_OBJECT when a remote service is gone, BAD_DATA
  // for inputs that an operation does not allow, and OP_FAILED when the driver fails. The runner
  // must remain usable after any error but OUT_OF_MEMORY, after which the runtime discards it.
  virtual Result<void> run(const Request& request, Outcome& outcome) = 0;
};

// A model that a device has compiled.
//
// Threads: createRunner() may be called from several threads at once, also while other runners of
// the same program are running.
// Lifetime: a program outlives its runners, and keeps alive whatever it needs of the model.
class Program {
 public:
  virtual ~Program() = default;

  virtual Result<std::unique_ptr<Runner>> createRunner() const = 0;

  // Returns the bytes for the compilation cache, which a later prepare() receives as
  // CompileOptions::saved. They may be empty. Called at most once, before any runner exists.
  virtual std::vector<uint8_t> save() const { return {}; }
};

// The token and the open files that a caller provides for caching one compilation.
struct CacheFiles {
  std::array<uint8_t, kCacheTokenSize> token;
  std::vector<UniqueFd> model, data;
};

// How a model is to be compiled. What the fields point to is valid only during prepare().
struct CompileOptions {
  Preference preference = Preference::FastSingleAnswer;
  Priority priority = Priority::Medium;
  Nanos deadline = kNever;
  // What Program::save() returned for this model on this version of the device, or nothing. If the
  // bytes cannot be used, fail: the runtime then calls prepare() again without them.
  Span<const uint8_t> saved;
  // Whether Program::save() will be called, for drivers that must know that before they compile.
  bool willSave = false;
  // The caller's cache files. Only a device with DeviceInfo::keepsOwnCache receives them.
  const CacheFiles* cache = nullptr;
  // Whether a float layer whose weights are a dequantized constant may round its input to 8 bits,
  // over the range that it has in each execution.
  bool allowsDynamicQuantization = false;
};

// A device's performance figures in the detail that the NN HAL has. Each is relative to Android's
// own CPU code, and lower is better.
struct Capabilities {
  abi::Performance relaxedScalar{}, relaxedTensor{}, ifOperation{}, whileOperation{};
  std::vector<abi::OperandPerformance> byOperandType;
};

// The facts about a device. They never change after it is opened.
struct DeviceInfo {
  std::string name;
  std::string version;
  DeviceType type = DeviceType::Other;
  int64_t featureLevel = kFeatureLevel7;
  // Decides between devices that both support an operation. Android's runtime gives a device work
  // only if this is below 1, which is the figure of the runtime's own CPU code.
  abi::Performance performance{1, 1};
  // Figures by operand type, if the device has them. Otherwise `performance` stands for them all.
  std::optional<Capabilities> capabilities = std::nullopt;
  uint32_t modelCacheFiles = 1, dataCacheFiles = 0;
  // Whether a vendor's simulator stands in for the hardware. It is empty for a device behind a
  // service, since the NN HAL has no way to ask.
  std::optional<bool> isSimulated = false;

  // The device executes IF and WHILE itself. Otherwise the runtime does, and hands the device only
  // the operations between them.
  bool runsControlFlow = false;
  // The device reads and writes the caller's cache files itself. Otherwise the runtime does,
  // through Program::save() and CompileOptions::saved.
  bool keepsOwnCache = false;
  // The work happens in another process, which alone knows where it ran and writes the trace.
  bool isTracedElsewhere = false;
};

// The contents of exported files, by file name.
using Files = std::map<std::string, std::string>;

// Success if an operation is supported, and otherwise an error whose message says why it is not.
using Support = Result<void>;

// One NNAPI device.
//
// Threads: every function may be called from several threads at once.
// Lifetime: a device is opened at the first use of the library, and is never destroyed.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Checks that the device is alive, for ANeuralNetworksDevice_wait. A device behind a service that
  // has died and has not come back returns DEAD_OBJECT.
  virtual Result<void> wait() const { return {}; }

  // Returns one answer for each of model.operations(), and fails as a whole only if the device
  // cannot be asked. An operation that is reported as supported must also compile in prepare(). The
  // runtime ignores the answer for an operation with a defect (Model::Node::defect), and for IF and
  // WHILE unless the device runs control flow.
  virtual Result<std::vector<Support>> supports(const Model& model) const = 0;

  // Whether an operation must be compiled apart from its neighbours, as a model of its own.
  virtual bool needsOwnPart(const Model&, uint32_t /*operation*/) const { return false; }

  // Compiles a model ahead of time into files that can be used without nnsl. Fails with BAD_DATA
  // for a format that the device does not have.
  virtual Result<Files> exportModel(const Model&, std::string_view format) const {
    return badData(info().name, " does not export ", format, " or any other format");
  }

  // Compiles a model, all of whose operations the device has reported as supported. Errors are
  // MISSED_DEADLINE_TRANSIENT, DEAD_OBJECT, OUT_OF_MEMORY and OP_FAILED, as for Runner::run().
  virtual Result<std::unique_ptr<Program>> prepare(std::shared_ptr<const Model> model,
                                                   const CompileOptions& options) const = 0;
};

}  // namespace nnsl
