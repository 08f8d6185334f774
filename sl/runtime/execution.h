// NNAPI's execution, and its states: it is prepared, it runs, and then its results can be read.
#pragma once

#include <atomic>

#include "runtime/arguments.h"
#include "runtime/event.h"

namespace nnsl::runtime {

// A call in the wrong state fails with BAD_STATE. A reusable execution may run again once it is
// done, with the same arguments.
class Execution : public std::enable_shared_from_this<Execution> {
 public:
  explicit Execution(std::shared_ptr<const Compilation> compilation)
      : compilation_(compilation), arguments_(compilation) {}

  const Compilation& compilation() const { return *compilation_; }

  // Fails with BAD_DATA, naming the feature, unless the caller compiled for exactly one device.
  Result<void> checkOneDevice(const char* feature) const;

  // These five fail once the execution has started for the first time.
  Result<Arguments*> arguments();
  Result<void> setReusable(bool reusable);
  Result<void> setTimeout(Nanos timeout);
  Result<void> setLoopTimeout(Nanos timeout);
  Result<void> measureTiming(bool measure);

  Result<void> compute(ExecutionMode mode);
  // Runs the execution on a thread. Its error, if it has one, is in the event.
  Result<std::shared_ptr<Event>> startCompute();

  // Starts a fenced execution. `timeout`, unless it is 0, counts from when the dependencies are
  // met.
  //
  // The execution runs inside this call, which returns its error, unless it has to wait and the
  // platform lets us hand out a fence. Only then does it run on a thread, with its error in the
  // event. AOSP's shim needs this: it cannot report a failure that comes later if timing is on.
  Result<std::shared_ptr<Event>> computeAfter(std::vector<std::shared_ptr<Event>> dependencies,
                                              Nanos timeout);

  // These two take over an execution whose last run went straight to the device's own library. The
  // first only notes how that run ended. The second repeats it on the compilation's fallback.
  void assumeDone(bool hasSucceeded);
  Result<void> computeOnFallback(ExecutionMode mode, const Error& failure);

  // These need a finished execution. The shapes are also there after OUTPUT_INSUFFICIENT_SIZE.
  Result<OutputShape> outputShape(int32_t position) const;
  Result<Nanos> duration(DurationCode code) const;

 private:
  enum class State { Preparing, Running, Done };

  Nanos timeIfNeeded() const;
  void report(const Compilation& compilation, ExecutionMode mode) const;
  void finishOn(const Compilation& compilation, ExecutionMode mode, ResultCode result);
  Result<void> runOnFallback(ExecutionMode mode, const Error& failure);
  Result<std::shared_ptr<Event>> endUnlessStarted(Result<std::shared_ptr<Event>> event);
  Result<void> begin();
  Result<void> run(ExecutionMode mode, const std::vector<std::shared_ptr<Event>>& dependencies,
                   Nanos timeout);

  std::shared_ptr<const Compilation> compilation_;
  Arguments arguments_;
  std::atomic<State> state_{State::Preparing};
  bool isReusable_ = false;
  // Whether the current run goes to the trace or to a diagnostic callback.
  bool isReported_ = false;
  Nanos timeout_ = kNever;
  ResultCode result_ = ResultCode::NO_ERROR;
  Nanos started_ = 0, dependenciesMet_ = 0, finished_ = 0;
};

}  // namespace nnsl::runtime
