// Tells the trace and the diagnostic callbacks what ran where.
#pragma once

#include <mutex>

#include "model/digest.h"
#include "runtime/assignment.h"

namespace nnsl::runtime {

constexpr int kTraceFormatVersion = 1;

// These two are numbered as the diagnostic functions return them.
enum class DataClass : int32_t { Unknown, Other, Float32, Float16, Quantized, Mixed };
enum class ExecutionMode : int32_t { Sync = 2, Burst = 3, AfterDependencies = 4 };
enum class CacheUse { None, Miss, Hit, Rebuilt, PassedOn };

struct ModelFacts {
  Digest architecture;
  std::string deviceIds;
  DataClass inputClass, outputClass;
  bool usesControlFlow, usesDynamicTensors;
};

// What a diagnostic callback is given.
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

// Replaces those that were there. Either may be null.
void registerCallbacks(abi::CompilationCallback onCompilation, abi::ExecutionCallback onExecution,
                       void* context);

// Records that a support query declined operations, which the caller then runs elsewhere.
void traceRefusal(const Devices& devices, size_t operations);

// One for each compilation. It costs nothing while nobody listens.
class Reporter {
 public:
  // `devices` are those that get the work.
  Reporter(const Model& model, Devices devices) : model_(model), devices_(std::move(devices)) {}

  // Whether a report of an execution would reach anyone.
  static bool isHeard();
  void compiled(Report report) const;
  void executed(Report report) const;

 private:
  void describe() const;
  void trace(const char* event, const Report& report) const;

  const Model& model_;
  Devices devices_;
  mutable std::once_flag described_;
  mutable ModelFacts facts_;
  mutable std::string traceFields_;
};

}  // namespace nnsl::runtime
