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

// Threads take from opposite ends, so that each tends to keep its part of an image in its cache.
void ThreadPool::takeTasks(size_t thread) {
  const bool fromFront = thread % 2 == 0;
  for (uint64_t range = untaken_; range >> 32 < uint32_t(range);) {
    if (!untaken_.compare_exchange_weak(range, fromFront ? range + (uint64_t{1} << 32) : range - 1))
      continue;
    call_(work_, fromFront ? range >> 32 : uint32_t(range) - 1, thread);
    --unfinished_;
    range = untaken_;
  }
}

void ThreadPool::serve(size_t thread) {
  for (;;) {
    const uint32_t seen = round_;
    takeTasks(thread);
    if (spinUntil([&] { return round_ != seen; })) continue;
    ++sleepers_;
    futex(round_, FUTEX_WAIT, seen);
    --sleepers_;
  }
}

void ThreadPool::share(size_t count, const void* work, Call call) {
  if (!hasThreads_) startThreads();
  work_ = work;
  call_ = call;
  unfinished_ = count;
  untaken_ = count;
  ++round_;
  if (sleepers_ > 0) futex(round_, FUTEX_WAKE, INT_MAX);
  takeTasks(0);
  while (!spinUntil([&] { return unfinished_ == 0; })) std::this_thread::yield();
}

}  // namespace nnsl::cpu
