#pragma once

#include <functional>
#include <future>

#include "base/clock.h"
#include "base/result.h"
#include "base/unique_fd.h"

namespace nnsl::runtime {

// A caller's sync fence, or work on a thread of ours.
class Event {
 public:
  static Result<std::shared_ptr<Event>> ofFence(int fd);
  // `work` must not throw.
  static std::shared_ptr<Event> start(std::function<Result<void>()> work);

  // Gives the work's result, or MISSED_DEADLINE_TRANSIENT.
  Result<void> wait(Nanos deadline = kNever) const;
  // Returns once no thread of ours works for it.
  void settle() const;
  // A caller that gets no fence takes the work to be done, so this settles before it fails.
  Result<UniqueFd> shareFence() const;

 private:
  UniqueFd fence_;
  // After the fence, so that the thread that signals it is joined first.
  std::shared_future<Result<void>> work_;
};

}  // namespace nnsl::runtime
