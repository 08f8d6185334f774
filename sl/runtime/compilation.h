// NNAPI's compilation: a model that has been compiled for a list of devices.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/cache.h"
#include "runtime/fork.h"
#include "runtime/reporter.h"

namespace nnsl::runtime {

// The options that a caller sets on a compilation before finishing it.
struct CompileRequest {
  std::shared_ptr<const Model> model;
  Devices devices;
  Preference preference = Preference::FastSingleAnswer;
  Priority priority = Priority::Medium;
  Nanos timeout = kNever;
  bool allowsDynamicQuantization = false;
  // At most one of these two is set.
  std::optional<CacheFiles> cache;
  std::optional<CacheFolder> cacheFolder;
  // If the caller has left the choice of devices to the runtime, this is nnapi-reference. It then
  // takes over the whole model when the compilation or an execution fails on another device.
  const Device* fallback = nullptr;

  bool namesOneDevice() const { return devices.size() == 1 && !fallback; }
};

// A compiled model, with a pool of runners that its executions reuse.
class Compilation {
 public:
  static Result<std::shared_ptr<const Compilation>> create(const CompileRequest& request);
  ~Compilation();

  const Model& model() const { return *model_; }
  const Program& program() const { return *program_; }
  bool hasOneDevice() const { return hasOneDevice_; }
  CacheUse cacheUse() const { return cacheUse_; }
  const Reporter& reporter() const { return reporter_; }

  // Runs a validated request. Several threads may call this at once; each gets its own runner.
  Result<void> run(const Request& request, Outcome& outcome) const;

  // Whether an execution that has failed with this code is to be repeated on fallback().
  bool fallsBackAfter(ResultCode failure) const;
  // Returns the model compiled for nnapi-reference. The first call compiles it, and logs `cause`.
  Result<std::shared_ptr<const Compilation>> fallback(const Error& cause) const;

 private:
  Compilation(const CompileRequest& request, const Assignment& assignment);
  static Result<std::shared_ptr<const Compilation>> createAsRequested(
      const CompileRequest& request);
  static Result<std::shared_ptr<const Compilation>> createFallback(
      std::shared_ptr<const Model> model, const Device* reference, const Error& cause);
  bool belongsToParent() const { return boundDevice_ && !owner_.isThisOne(); }
  std::unique_lock<std::mutex> lockIdleRunners() const;
  Result<void> runOn(std::unique_ptr<Runner>& runner, const Request& request,
                     Outcome& outcome) const;
  Result<void> compile(const CompileRequest& request, const Assignment& assignment, Nanos deadline);

  std::shared_ptr<const Model> model_;
  bool hasOneDevice_;
  // One of the devices whose programs only the compiling process can use, if there is any.
  const Device* boundDevice_ = nullptr;
  OwningProcess owner_;
  // Null unless the request has a fallback, and other devices have some of the work.
  const Device* fallbackDevice_ = nullptr;
  mutable std::once_flag fallbackCompiled_;
  mutable std::optional<Result<std::shared_ptr<const Compilation>>> fallback_;
  CacheUse cacheUse_ = CacheUse::None;
  Reporter reporter_;
  std::unique_ptr<Program> program_;
  // The first runner is claimed with an atomic flag, so that an execution that runs alone takes no
  // lock. Concurrent executions take theirs from `idleRunners_`.
  mutable std::atomic<bool> isFirstBusy_{false};
  mutable std::unique_ptr<Runner> firstRunner_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Runner>> idleRunners_;
};

}  // namespace nnsl::runtime
