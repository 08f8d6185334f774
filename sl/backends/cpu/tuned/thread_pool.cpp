#include "backends/cpu/tuned/thread_pool.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <thread>

#include "base/clock.h"
#include "base/guard.h"

namespace nnsl::cpu {
namespace {

// Long enough to bridge the gap between two layers.
constexpr Nanos kPatience = 200'000;

// Returns false if the condition has not come true within that time.
template <typename Condition>
bool spinUntil(Condition condition) {
  if (condition()) return true;
  for (const Nanos end = fromNow(kPatience); !hasPassed(end);) {
    for (int turn = 0; turn < 32; ++turn) {
      if (condition()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  }
  return false;
}

bool hasTasks(uint64_t range) { return range >> 32 < uint32_t(range); }

// A futex rather than a condition variable, whose lock a forked child could inherit held.
void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, value, nullptr, nullptr, 0);
}

}  // namespace

// The caller does whatever no thread takes, so a thread that cannot start costs only time.
void ThreadPool::startThreads() {
  hasThreads_ = true;
  for (size_t thread = 1; thread < size_; ++thread) {
    ignoringExceptions([&] { std::thread(&ThreadPool::serve, this, thread).detach(); });
  }
}

// Its own from the front, and then the others' from the back. Returns how many it took.
size_t ThreadPool::takeTasks(size_t thread) {
  size_t taken = 0;
  for (size_t turn = 0; turn < size_; ++turn) {
    Share& share = shares_[thread + turn - (thread + turn < size_ ? 0 : size_)];
    for (uint64_t range = share.untaken; hasTasks(range);) {
      if (!share.untaken.compare_exchange_weak(range,
                                               turn ? range - 1 : range + (uint64_t{1} << 32)))
        continue;
      share.call(share.work, turn ? uint32_t(range) - 1 : range >> 32, thread);
      ++taken;
      range = share.untaken;
    }
  }
  return taken;
}

void ThreadPool::serve(size_t thread) {
  const auto hasWork = [&] { return hasTasks(shares_[thread].untaken); };
  for (;;) {
    if (spinUntil(hasWork)) {
      done_ += takeTasks(thread);
      continue;
    }
    const uint32_t seen = alarms_;
    ++sleepers_;
    if (!hasWork()) futex(alarms_, FUTEX_WAIT, seen);
    --sleepers_;
  }
}

void ThreadPool::share(size_t count, const void* work, Call call) {
  if (!hasThreads_) startThreads();
  const auto firstOf = [&](size_t thread) -> uint64_t {
    return (count * thread + size_ - 1) / size_;
  };
  for (size_t thread = size_; thread-- > 0;) {
    Share& share = shares_[thread];
    share.work = work;
    share.call = call;
    share.untaken = firstOf(thread) << 32 | firstOf(thread + 1);
  }
  if (sleepers_ > 0) {
    ++alarms_;
    futex(alarms_, FUTEX_WAKE, INT_MAX);
  }
  awaited_ += count - takeTasks(0);
  while (!spinUntil([&] { return done_ == awaited_; })) std::this_thread::yield();
}

}  // namespace nnsl::cpu
