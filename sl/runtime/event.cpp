// Events, built on threads and on the fences of fence.h.
#include "runtime/event.h"

#include <thread>

#include "base/platform.h"
#include "runtime/fence.h"

namespace nnsl::runtime {
namespace {

// A longer wait is made of several, because wait_for() overflows on a very long duration.
constexpr Nanos kLongestWait = 1'000'000'000;

bool endsWithin(const std::shared_future<Result<void>>& work, Nanos duration) {
  return work.wait_for(std::chrono::nanoseconds(duration)) == std::future_status::ready;
}

Error inParentError() {
  return badState("the execution was running when this process was forked, and ends in the parent");
}

}  // namespace

Result<std::shared_ptr<Event>> Event::ofFence(int fd) {
  auto event = std::make_shared<Event>();
  // Like AOSP, we refuse descriptor 0.
  if (fd > 0) event->fence_ = UniqueFd::copyOf(fd);
  NNSL_CHECK(event->fence_.valid(), "descriptor ", fd, " is not a sync fence");
  return event;
}

Result<std::shared_ptr<Event>> Event::start(std::function<Result<void>()> work) {
  UniqueFd fence;
  NNSL_ASSIGN(FenceProducer producer, FenceProducer::create(fence));
  // If the work fails, the producer is destroyed with it, and that puts the fence into error.
  auto event = startWithoutFence(
      [work = std::move(work), producer = std::make_shared<FenceProducer>(std::move(producer))] {
        auto result = work();
        if (result.ok()) producer->signal();
        return result;
      });
  event->fence_ = std::move(fence);
  return event;
}

std::shared_ptr<Event> Event::startWithoutFence(std::function<Result<void>()> work) {
  auto event = std::make_shared<Event>();
  std::promise<Result<void>> promise;
  event->work_ = promise.get_future();
  auto task = [work = std::move(work), promise = std::move(promise)]() mutable {
    // The work holds its execution and its dependencies, so it is destroyed before a waiter goes
    // on.
    Result<void> result = std::exchange(work, nullptr)();
    promise.set_value(std::move(result));
  };
  // std::async would join its thread, which a forked child cannot do.
  std::thread(std::move(task)).detach();
  return event;
}

// Whether the work was still going on when this process was forked. Its results never arrive here.
bool Event::runsInParent() const {
  return work_.valid() && !owner_.isThisOne() && !endsWithin(work_, 0);
}

bool Event::hasSucceeded() const {
  if (runsInParent()) return false;
  if (fence_.valid()) return isSignalled(fence_.get());
  const auto work = work_;
  return !work.valid() || (endsWithin(work, 0) && work.get().ok());
}

Result<void> Event::wait(Nanos deadline) const {
  if (!work_.valid()) return fence_.valid() ? waitForFence(fence_.get(), deadline) : Result<void>();
  if (runsInParent()) return inParentError();
  // Each thread must wait on its own copy of a shared_future.
  const auto work = work_;
  while (!endsWithin(work, std::min(deadline - std::min(deadline, now()), kLongestWait))) {
    if (hasPassed(deadline)) {
      return fail(ResultCode::MISSED_DEADLINE_TRANSIENT,
                  "the deadline passed before a dependency was met");
    }
  }
  return work.get();
}

void Event::join() const {
  if (const auto work = work_; work.valid() && !runsInParent()) work.wait();
}

Result<UniqueFd> Event::shareFence() const {
  if (runsInParent()) return inParentError();
  UniqueFd fence;
  if (fence_.valid()) {
    fence = UniqueFd::copyOf(fence_.get());
    if (fence.valid()) return fence;
    // AOSP's shim takes any failure here to mean that the work is done, so that must be true.
    const Error error = systemError("cannot duplicate the fence");
    join();
    return error;
  }
  NNSL_CHECK(!work_.valid(), "the event of Execution_startCompute has no sync fence");
  NNSL_CHECK(platform::allowsUserSpaceFences(),
             "the event has no sync fence; its execution is complete");
  NNSL_ASSIGN(FenceProducer producer, FenceProducer::create(fence));
  producer.signal();
  return fence;
}

}  // namespace nnsl::runtime
