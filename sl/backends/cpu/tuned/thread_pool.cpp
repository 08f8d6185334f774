// How the pool hands out tasks, spins, sleeps and wakes.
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

// A thread spins for this long before it sleeps, which bridges the gap between two layers.
constexpr Nanos kSpinTime = 200'000;

// Returns false if the condition has not become true within kSpinTime.
template <typename Condition>
bool spinUntil(Condition condition) {
  if (condition()) return true;
  for (const Nanos end = fromNow(kSpinTime); !hasPassed(end);) {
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

// These pack and unpack the range in TaskQueue::untaken.
uint64_t taskRange(uint32_t first, uint32_t end) { return uint64_t{first} << 32 | end; }
uint32_t firstTask(uint64_t range) { return range >> 32; }
uint32_t endTask(uint64_t range) { return uint32_t(range); }
bool hasTasks(uint64_t range) { return firstTask(range) < endTask(range); }

// The pool uses a futex and not a condition variable, because a forked child could inherit the
// variable's mutex while it is locked.
void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, value, nullptr, nullptr, 0);
}

}  // namespace

// The caller runs every task that no other thread takes, so a thread that cannot start only costs
// time.
void ThreadPool::startThreads() {
  hasThreads_ = true;
  for (size_t thread = 1; thread < size_; ++thread) {
    ignoringExceptions([&] { std::thread(&ThreadPool::serve, this, thread).detach(); });
  }
}

// Runs this thread's own tasks from the front of its queue, and then steals from the back of the
// other threads' queues. Returns the number of tasks that it ran.
size_t ThreadPool::takeTasks(size_t thread) {
  size_t taken = 0;
  for (size_t turn = 0; turn < size_; ++turn) {
    const bool isOwn = turn == 0;
    const size_t owner = thread + turn < size_ ? thread + turn : thread + turn - size_;
    TaskQueue& queue = queues_[owner];
    for (uint64_t range = queue.untaken; hasTasks(range);) {
      const uint32_t first = firstTask(range), end = endTask(range);
      const uint64_t rest = isOwn ? taskRange(first + 1, end) : taskRange(first, end - 1);
      // If another thread got there first, this reloads `range`.
      if (!queue.untaken.compare_exchange_weak(range, rest)) continue;
      queue.call(queue.work, isOwn ? first : end - 1, thread);
      ++taken;
      range = queue.untaken;
    }
  }
  return taken;
}

void ThreadPool::serve(size_t thread) {
  // If this fails, because the cores have gone offline, the thread runs wherever it may.
  if (cores_) sched_setaffinity(0, sizeof *cores_, &*cores_);
  const auto hasWork = [&] { return hasTasks(queues_[thread].untaken); };
  for (;;) {
    if (spinUntil(hasWork)) {
      done_ += takeTasks(thread);
      continue;
    }
    // Work that arrives after this read changes the word, so the futex does not sleep through it.
    const uint32_t seen = wakeUps_;
    ++sleepers_;
    if (!hasWork()) futex(wakeUps_, FUTEX_WAIT, seen);
    --sleepers_;
  }
}

void ThreadPool::distribute(size_t count, const void* work, TaskFunction call) {
  if (!hasThreads_) startThreads();
  const auto firstOf = [&](size_t thread) -> uint32_t {
    return (count * thread + size_ - 1) / size_;
  };
  for (size_t thread = size_; thread-- > 0;) {
    TaskQueue& queue = queues_[thread];
    queue.work = work;
    queue.call = call;
    queue.untaken = taskRange(firstOf(thread), firstOf(thread + 1));
  }
  if (sleepers_ > 0) {
    ++wakeUps_;
    futex(wakeUps_, FUTEX_WAKE, INT_MAX);
  }
  awaited_ += count - takeTasks(0);
  while (!spinUntil([&] { return done_ == awaited_; })) std::this_thread::yield();
}

}  // namespace nnsl::cpu
