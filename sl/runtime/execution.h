#pragma once

#include <atomic>

#include "runtime/arguments.h"
#include "runtime/event.h"

namespace nnsl::runtime {

// An execution's life: it is set up, runs, and then answers for its results.
class Execution : public std::enable_shared_from_this<Execution> {
 public:
  explicit Execution(std::shared_ptr<const Compilation> compilation)
      : compilation_(compilation), arguments_(compilation) {}

  const Compilation& compilation() const { return *compilation_; }

  // These fail once it has started.
  Result<Arguments*> arguments();
  Result<void> setReusable(bool reusable);
  Result<void> setTimeout(Nanos timeout);
  Result<void> setLoopTimeout(Nanos timeout);
  Result<void> measureTiming(bool measure);

  Result<void> compute(ExecutionMode mode);
  // `timeout`, unless it is 0, counts from when the dependencies are met.
  Result<std::shared_ptr<Event>> computeAfter(std::vector<std::shared_ptr<Event>> dependencies,
                                              Nanos timeout);

  Result<OutputShape> outputShape(int32_t position) const;
  Result<Nanos> duration(DurationCode code) const;

 private:
  enum class State { Preparing, Running, Done };

  Result<void> checkOneDevice(const char* feature) const;
  Nanos clock() const;
  void report(ExecutionMode mode) const;
  Result<void> begin();
  Result<void> run(ExecutionMode mode, const std::vector<std::shared_ptr<Event>>& dependencies,
                   Nanos timeout);

  std::shared_ptr<const Compilation> compilation_;
  Arguments arguments_;
  std::atomic<State> state_{State::Preparing};
  bool isReusable_ = false, isHeard_ = false;
  Nanos timeout_ = kNever;
  ResultCode result_ = ResultCode::NO_ERROR;
  Nanos started_ = 0, released_ = 0, finished_ = 0;
};

}  // namespace nnsl::runtime
