// The worker threads of the tuned kernels.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace nnsl::cpu {

// A work-stealing pool that serves one caller at a time. Another caller that finds it busy does its
// tasks itself rather than wait. The threads start at the first use, and sleep soon after the work
// stops. They never end, so a pool must never be destroyed.
class ThreadPool {
 public:
  // If `cores` is given, the pool's own threads run only there. The caller's thread is not moved.
  ThreadPool(size_t threads, const std::optional<cpu_set_t>& cores)
      : size_(threads), cores_(cores), queues_(new TaskQueue[threads]) {}

  // The number of threads, including the calling one.
  size_t size() const { return size_; }

  // Calls `work(task, thread)` for each task below `count`, and returns when all are done. `thread`
  // is below size(), and no two tasks of one call run at once with the same value. `work` must not
  // throw.
  template <typename Work>
  void run(size_t count, const Work& work) {
    if (size_ == 1 || count == 1 || isBusy_.exchange(true, std::memory_order_acquire)) {
      for (size_t task = 0; task < count; ++task) work(task, 0);
      return;
    }
    distribute(count, &work, [](const void* erased, size_t task, size_t thread) {
      (*static_cast<const Work*>(erased))(task, thread);
    });
    isBusy_.store(false, std::memory_order_release);
  }

 private:
  using TaskFunction = void (*)(const void* work, size_t task, size_t thread);

  // One thread's tasks. A thread gets the same part of every job, so it finds the previous layer's
  // output for that part in its own cache.
  struct alignas(64) TaskQueue {
    // The range of tasks that nobody has taken yet, with the first in the high half and the end in
    // the low half. One word lets both be changed atomically.
    std::atomic<uint64_t> untaken{0};
    const void* work = nullptr;
    TaskFunction call = nullptr;
  };

  void distribute(size_t count, const void* work, TaskFunction call);
  void startThreads();
  size_t takeTasks(size_t thread);
  [[noreturn]] void serve(size_t thread);

  const size_t size_;
  const std::optional<cpu_set_t> cores_;
  const std::unique_ptr<TaskQueue[]> queues_;
  alignas(64) std::atomic<bool> isBusy_{false};
  bool hasThreads_ = false;
  // Running totals of the tasks that the other threads have taken, and of those that they have
  // finished.
  size_t awaited_ = 0;
  alignas(64) std::atomic<size_t> done_{0};
  // Sleeping threads wait on `wakeUps_` as a futex.
  alignas(64) std::atomic<uint32_t> wakeUps_{0}, sleepers_{0};
};

}  // namespace nnsl::cpu
