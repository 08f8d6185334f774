#include "runtime/event.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/platform.h"

namespace nnsl::runtime {
namespace {

constexpr Nanos kLongestNap = 1'000'000'000;

Error missedDeadline() {
  return fail(ResultCode::MISSED_DEADLINE_TRANSIENT,
              "the deadline passed before a dependency was met");
}

Nanos napBefore(Nanos deadline) {
  return std::min(deadline - std::min(deadline, now()), kLongestNap);
}

Result<void> waitForFence(int fd, Nanos deadline) {
  for (pollfd fence{fd, POLLIN, 0};;) {
    const int ready = poll(&fence, 1, (napBefore(deadline) + 999'999) / 1'000'000);
    if (ready < 0 && errno != EINTR) return systemError("cannot wait for a fence");
    if (ready > 0 && (fence.revents & (POLLIN | POLLERR)) == POLLIN) return {};
    if (ready > 0) return opFailed("a fence is in error");
    if (hasPassed(deadline)) return missedDeadline();
  }
}

}  // namespace

Result<std::shared_ptr<Event>> Event::ofFence(int fd) {
  auto event = std::make_shared<Event>();
  // AOSP refuses descriptor 0 too.
  if (fd > 0) event->fence_ = UniqueFd::copyOf(fd);
  NNSL_CHECK(event->fence_.valid(), "descriptor ", fd, " is not a sync fence");
  return event;
}

std::shared_ptr<Event> Event::start(std::function<Result<void>()> work) {
  auto event = std::make_shared<Event>();
  event->fence_ = platform::createFence();
  event->work_ = std::async(std::launch::async,
                            [work = std::move(work), fence = event->fence_.get()]() mutable {
                              // What the work holds is let go now, so that a chain of events does
                              // not keep its past alive.
                              auto result = std::exchange(work, nullptr)();
                              if (fence >= 0) eventfd_write(fence, 1);
                              return result;
                            });
  return event;
}

Result<void> Event::wait(Nanos deadline) const {
  if (!work_.valid()) return waitForFence(fence_.get(), deadline);
  const auto work = work_;
  while (work.wait_for(std::chrono::nanoseconds(napBefore(deadline))) !=
         std::future_status::ready) {
    if (hasPassed(deadline)) return missedDeadline();
  }
  return work.get();
}

void Event::settle() const {
  if (const auto work = work_; work.valid()) work.wait();
}

Result<UniqueFd> Event::shareFence() const {
  UniqueFd copy = UniqueFd::copyOf(fence_.get());
  if (copy.valid()) return copy;
  settle();
  return badData("the event has no sync fence; its execution is complete");
}

}  // namespace nnsl::runtime
