#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace nnsl::cpu {

// Helps one caller at a time; others work alone rather than wait. Its threads start at first use,
// sleep soon after the work stops, and never end, so a pool is never destroyed.
class ThreadPool {
 public:
  explicit ThreadPool(size_t threads) : size_(threads), shares_(new Share[threads]) {}

  // With the caller's.
  size_t size() const { return size_; }

  // Calls `work(task, thread)` for each task below `count`. `work` must not throw.
  template <typename Work>
  void run(size_t count, const Work& work) {
    if (size_ == 1 || count == 1 || isBusy_.exchange(true, std::memory_order_acquire)) {
      for (size_t task = 0; task < count; ++task) work(task, 0);
      return;
    }
    share(count, &work, [](const void* erased, size_t task, size_t thread) {
      (*static_cast<const Work*>(erased))(task, thread);
    });
    isBusy_.store(false, std::memory_order_release);
  }

 private:
  using Call = void (*)(const void* work, size_t task, size_t thread);

  // A thread gets the same part of each job, and so finds its part of an image in its own cache.
  struct alignas(64) Share {
    // The tasks that nobody has taken: the first in the high half, the end in the low half.
    std::atomic<uint64_t> untaken{0};
    const void* work = nullptr;
    Call call = nullptr;
  };

  void share(size_t count, const void* work, Call call);
  void startThreads();
  size_t takeTasks(size_t thread);
  [[noreturn]] void serve(size_t thread);

  const size_t size_;
  const std::unique_ptr<Share[]> shares_;
  alignas(64) std::atomic<bool> isBusy_{false};
  bool hasThreads_ = false;
  // How many tasks the other threads should have done since the start, and have.
  size_t awaited_ = 0;
  alignas(64) std::atomic<size_t> done_{0};
  alignas(64) std::atomic<uint32_t> alarms_{0}, sleepers_{0};
};

}  // namespace nnsl::cpu
