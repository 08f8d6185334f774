// The state changes, deadlines and timing of an execution.
#include "runtime/execution.h"

#include "base/guard.h"
#include "base/platform.h"

namespace nnsl::runtime {

Result<Arguments*> Execution::arguments() {
  if (state_ != State::Preparing) return badState("the execution has started");
  return &arguments_;
}

Result<void> Execution::checkOneDevice(const char* feature) const {
  NNSL_CHECK(compilation_->hasOneDevice(), feature, " needs a compilation for exactly one device");
  return {};
}

Result<void> Execution::setReusable(bool reusable) {
  NNSL_TRY(arguments());
  isReusable_ = reusable;
  return {};
}

Result<void> Execution::setTimeout(Nanos timeout) {
  NNSL_TRY(checkOneDevice("a timeout"));
  NNSL_TRY(arguments());
  timeout_ = timeout ? timeout : kNever;
  return {};
}

Result<void> Execution::setLoopTimeout(Nanos timeout) {
  NNSL_TRY(arguments());
  arguments_.request().loopTimeout = std::min(timeout, kMaximumLoopTimeoutNanos);
  return {};
}

Result<void> Execution::measureTiming(bool measure) {
  NNSL_TRY(checkOneDevice("timing"));
  NNSL_TRY(arguments());
  arguments_.request().measureTiming = measure;
  return {};
}

// Reading the clock costs as much as all the rest of a small execution, so it is read only if the
// time will be used.
Nanos Execution::timeIfNeeded() const {
  return isReported_ || arguments_.request().measureTiming ? now() : 0;
}

// Moves to the Running state. If two threads race to start the execution, only one succeeds.
Result<void> Execution::begin() {
  State before = state_;
  if (before == State::Done && !isReusable_)
    return badState("the execution has run, and is not reusable");
  if (before == State::Preparing) NNSL_TRY(arguments_.validate());
  if (before == State::Running || !state_.compare_exchange_strong(before, State::Running)) {
    return badState("the execution is running");
  }
  isReported_ = Reporter::isEnabled();
  started_ = timeIfNeeded();
  arguments_.request().deadline = fromNow(timeout_);
  return {};
}

Result<void> Execution::run(ExecutionMode mode,
                            const std::vector<std::shared_ptr<Event>>& dependencies,
                            Nanos timeout) {
  Nanos& deadline = arguments_.request().deadline;
  dependenciesMet_ = started_;
  bool hasReachedDevices = false;
  auto result = guarded([&]() -> Result<void> {
    for (const auto& dependency : dependencies) {
      const auto met = dependency->wait(deadline);
      if (!met.ok() && hasPassed(deadline)) return met.error();
      if (!met.ok()) return opFailed("a dependency failed: ", met.error().message);
      dependenciesMet_ = timeIfNeeded();
    }
    if (timeout) deadline = std::min(deadline, fromNow(timeout));
    if (hasPassed(deadline))
      return fail(ResultCode::MISSED_DEADLINE_TRANSIENT, "the execution passed its deadline");
    hasReachedDevices = true;
    return arguments_.run(*compilation_);
  });
  finishOn(*compilation_, mode, result.code());
  if (!result.ok() && hasReachedDevices && compilation_->fallsBackAfter(result.code()))
    result = runOnFallback(mode, result.error());
  state_.store(State::Done, std::memory_order_release);
  return result;
}

Result<void> Execution::runOnFallback(ExecutionMode mode, const Error& failure) {
  const auto fallback = guarded([&] { return compilation_->fallback(failure); });
  if (!fallback.ok()) return failure;
  auto result = guarded([&] { return arguments_.run(**fallback); });
  finishOn(**fallback, mode, result.code());
  return result;
}

// The report points into the outcome, so it must be made before another run can start.
void Execution::finishOn(const Compilation& compilation, ExecutionMode mode, ResultCode result) {
  finished_ = timeIfNeeded();
  result_ = result;
  if (isReported_) ignoringExceptions([&] { report(compilation, mode); });
}

void Execution::report(const Compilation& compilation, ExecutionMode mode) const {
  const Outcome& outcome = arguments_.outcome();
  compilation.reporter().executed({result_, compilation.cacheUse(), finished_ - started_, mode,
                                   finished_ - dependenciesMet_, outcome.hardwareTime,
                                   outcome.steps, outcome.argumentsInPlace});
}

Result<void> Execution::compute(ExecutionMode mode) {
  NNSL_TRY(begin());
  return run(mode, {}, 0);
}

void Execution::assumeDone(bool hasSucceeded) {
  arguments_.resetOutcome();
  result_ = hasSucceeded ? ResultCode::NO_ERROR : ResultCode::OP_FAILED;
  state_ = State::Done;
}

Result<void> Execution::computeOnFallback(ExecutionMode mode, const Error& failure) {
  NNSL_TRY(begin());
  dependenciesMet_ = started_;
  result_ = failure.code;
  auto result = runOnFallback(mode, failure);
  state_ = State::Done;
  return result;
}

Result<std::shared_ptr<Event>> Execution::computeAfter(
    std::vector<std::shared_ptr<Event>> dependencies, Nanos timeout) {
  if (timeout) NNSL_TRY(checkOneDevice("a timeout"));
  if (state_ == State::Preparing) NNSL_TRY(arguments_.validate());
  if (state_ != State::Running) NNSL_TRY(arguments_.checkOutputsAreSpecified());
  NNSL_TRY(begin());
  const auto isMet = [](const auto& dependency) { return dependency->hasSucceeded(); };
  if (!platform::allowsUserSpaceFences() ||
      std::all_of(dependencies.begin(), dependencies.end(), isMet)) {
    NNSL_TRY(run(ExecutionMode::AfterDependencies, dependencies, timeout));
    return Event::succeeded();
  }
  return endUnlessStarted(guarded([&] {
    return Event::start(
        [self = shared_from_this(), dependencies = std::move(dependencies), timeout] {
          return self->run(ExecutionMode::AfterDependencies, dependencies, timeout);
        });
  }));
}

Result<std::shared_ptr<Event>> Execution::startCompute() {
  NNSL_TRY(begin());
  return endUnlessStarted(guarded([&]() -> Result<std::shared_ptr<Event>> {
    return Event::startWithoutFence(
        [self = shared_from_this()] { return self->run(ExecutionMode::Async, {}, 0); });
  }));
}

// An execution whose thread could not be started must not stay in the Running state.
Result<std::shared_ptr<Event>> Execution::endUnlessStarted(Result<std::shared_ptr<Event>> event) {
  if (!event.ok()) {
    result_ = event.error().code;
    state_ = State::Done;
  }
  return event;
}

Result<OutputShape> Execution::outputShape(int32_t position) const {
  if (state_ != State::Done) return badState("the execution has not finished");
  if (result_ != ResultCode::NO_ERROR && result_ != ResultCode::OUTPUT_INSUFFICIENT_SIZE) {
    return badState("the execution failed");
  }
  NNSL_TRY(findArgumentOperand(compilation_->model(), Side::Output, position));
  return arguments_.outcome().outputs[position];
}

Result<Nanos> Execution::duration(DurationCode code) const {
  NNSL_CHECK(code >= DurationCode::OnHardware && code <= DurationCode::FencedInDriver,
             "there is no duration code ", static_cast<int32_t>(code));
  if (state_ != State::Done || result_ != ResultCode::NO_ERROR)
    return badState("the execution has not succeeded");
  if (!arguments_.request().measureTiming) return badState("the execution was not timed");
  if (code == DurationCode::InDriver) return finished_ - started_;
  return code == DurationCode::FencedInDriver ? finished_ - dependenciesMet_
                                              : arguments_.outcome().hardwareTime;
}

}  // namespace nnsl::runtime
