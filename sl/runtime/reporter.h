// Reports compilations and executions to the trace file and to NNAPI's diagnostic callbacks. The
// trace is the proof of which device did the work; docs/library.md describes its format.
#pragma once

#include <mutex>

#include "base/json.h"
#include "model/digest.h"
#include "runtime/assignment.h"

namespace nnsl::runtime {

constexpr int kTraceFormatVersion = 1;

// DataClass and ExecutionMode have the numbers that NNAPI's diagnostic functions return.
enum class DataClass : int32_t { Unknown, Other, Float32, Float16, Quantized, Mixed };
enum class ExecutionMode : int32_t { Async = 1, Sync = 2, Burst = 3, AfterDependencies = 4 };

// How a compilation used its cache. PassedOn means that the device keeps the cache itself.
enum class CacheUse { None, Miss, Hit, Rebuilt, PassedOn };

// What the diagnostic functions tell about a compiled model.
struct ModelFacts {
  Digest architecture;
  std::string deviceIds;
  DataClass inputClass, outputClass;
  bool usesControlFlow, usesDynamicTensors;
};

// One compilation or execution. A diagnostic callback's opaque handle points at this.
struct Report {
  ResultCode result;
  CacheUse cache;
  Nanos duration;
  ExecutionMode mode = ExecutionMode::Sync;
  Nanos driverTime = kUnknownDuration, hardwareTime = kUnknownDuration;
  Span<const StepTime> steps = {};
  uint32_t argumentsInPlace = 0;
  const ModelFacts* facts = nullptr;
};

// Replaces the diagnostic callbacks. Either may be null.
void registerCallbacks(abi::CompilationCallback onCompilation, abi::ExecutionCallback onExecution,
                       void* context);

// Records that a support query declined operations, which the caller then runs elsewhere.
void traceRefusal(const Devices& devices, size_t operations);

// Each compilation has a reporter. It does no work unless there is a trace file or a callback.
class Reporter {
 public:
  // `devices` are those that have operations of the model, which must outlive the reporter.
  // `placement` is needed only if they are several. `isFallback` says that nnapi-reference has work
  // that the caller did not mean for it alone.
  Reporter(const Model& model, Devices devices, Assignment::Placement placement, bool isFallback)
      : model_(model),
        devices_(std::move(devices)),
        placement_(std::move(placement)),
        isFallback_(isFallback) {}

  // Whether tracing is on or a callback for executions is registered.
  static bool isEnabled();
  void compiled(Report report) const;
  void executed(Report report) const;

 private:
  void collectFacts() const;
  void trace(const char* event, const Report& report) const;

  const Model& model_;
  Devices devices_;
  Assignment::Placement placement_;
  bool isFallback_;
  mutable std::once_flag factsCollected_;
  mutable ModelFacts facts_;
  // How many operations of each type the model has.
  mutable JsonObject operationCounts_;
};

}  // namespace nnsl::runtime
