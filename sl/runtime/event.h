// NNAPI's event: something that a caller can wait for, or make an execution depend on.
#pragma once

#include <functional>
#include <future>

#include "base/clock.h"
#include "base/result.h"
#include "base/unique_fd.h"
#include "runtime/fork.h"

namespace nnsl::runtime {

// An event stands for a caller's sync fence, for work on a thread of ours, or for work that has
// already succeeded. Its functions may be called from several threads at once.
class Event {
 public:
  // Wraps a duplicate of the caller's fence.
  static Result<std::shared_ptr<Event>> ofFence(int fd);
  // Runs `work`, which must not throw, on a new thread. The event's fence is signalled if the work
  // succeeds, and goes into error if it fails.
  static Result<std::shared_ptr<Event>> start(std::function<Result<void>()> work);
  // Does the same for an event that has no fence, such as that of Execution_startCompute.
  static std::shared_ptr<Event> startWithoutFence(std::function<Result<void>()> work);
  static std::shared_ptr<Event> succeeded() { return std::make_shared<Event>(); }

  // Whether wait() would return success at once.
  bool hasSucceeded() const;
  // Returns the result of the work or the fence, or MISSED_DEADLINE_TRANSIENT. In a forked child,
  // work that had not ended before the fork gives BAD_STATE.
  Result<void> wait(Nanos deadline = kNever) const;
  // Waits until our thread, if there is one, has finished its work. A caller's fence is not waited
  // for.
  void join() const;
  // Returns a new descriptor for the event's fence. On Android, the event of an execution has no
  // fence and this fails with BAD_DATA, which tells the caller that the execution is complete.
  Result<UniqueFd> shareFence() const;

 private:
  bool runsInParent() const;

  UniqueFd fence_;
  OwningProcess owner_;
  std::shared_future<Result<void>> work_;
};

}  // namespace nnsl::runtime
