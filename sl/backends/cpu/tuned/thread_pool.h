#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace nnsl::cpu {

// Helps one caller at a time; others work alone rather than wait. Its threads start at first use,
// sleep soon after the work stops, and never end, so a pool is never destroyed.
class ThreadPool {
 public:
  explicit ThreadPool(size_t threads) : size_(threads) {}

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

  void share(size_t count, const void* work, Call call);
  void startThreads();
  void takeTasks(size_t thread);
  [[noreturn]] void serve(size_t thread);

  const size_t size_;
  std::atomic<bool> isBusy_{false};
  bool hasThreads_ = false;
  const void* work_ = nullptr;
  Call call_ = nullptr;
  // The tasks that nobody has taken: the first in the high half, the end in the low half.
  alignas(64) std::atomic<uint64_t> untaken_{0};
  std::atomic<size_t> unfinished_{0};
  std::atomic<uint32_t> round_{0}, sleepers_{0};
};

}  // namespace nnsl::cpu
