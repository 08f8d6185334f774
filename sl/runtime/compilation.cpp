// Compiles a model, through the cache if there is one, and hands out runners to its executions.
#include "runtime/compilation.h"

#include "base/guard.h"
#include "runtime/devices.h"
#include "runtime/log.h"
#include "runtime/sequence.h"

namespace nnsl::runtime {
namespace {

// Returns the device that can compile the whole model as one program, or null if none can.
const Device* findSoleDevice(const Model& model, const Assignment& assignment) {
  const auto& choices = assignment.of(model);
  const Device* device = *choices[0];
  if (!device || choices.size() == 1) return device;
  for (uint32_t operation = 0; operation < choices.size(); ++operation) {
    if (*choices[operation] != device || device->needsOwnPart(model, operation)) return nullptr;
  }
  return device;
}

Result<std::unique_ptr<Program>> prepare(
    const std::shared_ptr<const Model>& model, const Assignment& assignment,
    const CompileOptions& options, const std::optional<CacheFolder>& cacheFolder = std::nullopt) {
  if (const Device* device = findSoleDevice(*model, assignment)) {
    return device->prepare(model, options);
  }
  return Sequence::prepare(model, assignment, options, cacheFolder);
}

Result<std::unique_ptr<Program>> restore(const CacheEntry& entry,
                                         const std::shared_ptr<const Model>& model,
                                         const Assignment& assignment, CompileOptions options) {
  NNSL_ASSIGN(const auto saved, entry.load());
  options.saved = saved;
  return prepare(model, assignment, options);
}

Reporter makeReporter(const CompileRequest& request, const Assignment& assignment) {
  const Devices used = assignment.used();
  const auto usesReference = [](const Device* device) { return isReference(*device); };
  return Reporter(
      *request.model, used.empty() ? request.devices : used,
      used.size() > 1 ? assignment.placement() : Assignment::Placement(),
      !request.namesOneDevice() && std::any_of(used.begin(), used.end(), usesReference));
}

// Returns the device whose kind of cache a compilation uses, or null if no device has any work. A
// device that keeps its own cache comes first, since the runtime cannot save its programs, and
// one that asks for no cache comes last.
const Device* findCachingDevice(const Devices& devices, const Assignment& assignment) {
  const Devices used = assignment.used();
  const Device* found = nullptr;
  for (const Device* device : devices) {
    if (!std::count(used.begin(), used.end(), device)) continue;
    if (device->info().keepsOwnCache) return device;
    if (!found || found->info().modelCacheFiles == 0) found = device;
  }
  return found;
}

}  // namespace

Compilation::Compilation(const CompileRequest& request, const Assignment& assignment)
    : model_(request.model),
      hasOneDevice_(request.namesOneDevice()),
      reporter_(makeReporter(request, assignment)) {
  for (const Device* device : assignment.used()) {
    if (!programsSurviveFork(*device)) boundDevice_ = device;
    if (!isReference(*device)) fallbackDevice_ = request.fallback;
  }
}

// In a forked child the program and its runners are abandoned. Destroying them would call a driver
// whose threads are gone, or would release what the parent is still using.
Compilation::~Compilation() {
  if (!belongsToParent()) return;
  (void)program_.release();
  (void)firstRunner_.release();
  for (auto& runner : idleRunners_) (void)runner.release();
}

Result<std::shared_ptr<const Compilation>> Compilation::create(const CompileRequest& request) {
  auto compilation = createAsRequested(request);
  // As on Android, BAD_DATA is taken to be the caller's fault, which no other device would mend.
  if (compilation.ok() || !request.fallback || compilation.error().code == ResultCode::BAD_DATA)
    return compilation;
  return createFallback(request.model, request.fallback, compilation.error());
}

Result<std::shared_ptr<const Compilation>> Compilation::createFallback(
    std::shared_ptr<const Model> model, const Device* reference, const Error& cause) {
  log(concat("falling back to ", kReferenceDeviceName, " after ", cause.code, ": ", cause.message));
  CompileRequest request;
  request.model = std::move(model);
  request.devices = {reference};
  request.fallback = reference;
  return createAsRequested(request);
}

bool Compilation::fallsBackAfter(ResultCode failure) const {
  return fallbackDevice_ && failure != ResultCode::OUTPUT_INSUFFICIENT_SIZE &&
         failure != ResultCode::MISSED_DEADLINE_TRANSIENT &&
         failure != ResultCode::MISSED_DEADLINE_PERSISTENT;
}

Result<std::shared_ptr<const Compilation>> Compilation::fallback(const Error& cause) const {
  std::call_once(fallbackCompiled_,
                 [&] { fallback_ = createFallback(model_, fallbackDevice_, cause); });
  return *fallback_;
}

Result<std::shared_ptr<const Compilation>> Compilation::createAsRequested(
    const CompileRequest& request) {
  const Nanos start = now(), deadline = fromNow(request.timeout);
  NNSL_ASSIGN(const Assignment assignment,
              Assignment::create(*request.model, request.devices, request.preference));
  // A caller that names devices has asked what they support, and that query is in the trace.
  if (request.fallback) {
    for (const Device* device : request.devices) {
      if (const size_t count = assignment.declinedBy(device)) traceRefusal({device}, count);
    }
  }
  std::shared_ptr<Compilation> compilation(new Compilation(request, assignment));
  const auto compiled = compilation->compile(request, assignment, deadline);
  compilation->reporter_.compiled({compiled.code(), compilation->cacheUse_, now() - start});
  NNSL_TRY(compiled);
  return std::shared_ptr<const Compilation>(compilation);
}

Result<void> Compilation::compile(const CompileRequest& request, const Assignment& assignment,
                                  Nanos deadline) {
  NNSL_TRY(assignment.check(*model_));
  if (hasPassed(deadline)) {
    return fail(ResultCode::MISSED_DEADLINE_TRANSIENT, "the compilation passed its deadline");
  }
  CompileOptions options{request.preference, request.priority, deadline, {}};
  options.allowsDynamicQuantization = request.allowsDynamicQuantization;
  std::optional<CacheEntry> entry;
  const Device* caching = request.cacheFolder ? findCachingDevice(request.devices, assignment)
                          : request.cache     ? request.devices[0]
                                              : nullptr;
  const bool isPassedOn = caching && caching->info().keepsOwnCache;
  // If the cache is passed on to several parts, the Sequence opens files for each of them.
  std::optional<CacheFiles> opened;
  if (caching && request.cacheFolder && (!isPassedOn || findSoleDevice(*model_, assignment)))
    opened = request.cacheFolder->open(caching->info());
  const std::optional<CacheFiles>& files = request.cache ? request.cache : opened;
  if (isPassedOn) {
    options.cache = files ? &*files : nullptr;
    cacheUse_ = CacheUse::PassedOn;
  } else if (files && !files->model.empty()) {
    entry.emplace(*files, *model_, request.devices, request.preference);
    auto restored = restore(*entry, model_, assignment, options);
    if (restored.ok()) {
      program_ = std::move(*restored);
      cacheUse_ = CacheUse::Hit;
      return {};
    }
    options.willSave = true;
    cacheUse_ = entry->isEmpty() ? CacheUse::Miss : CacheUse::Rebuilt;
    if (cacheUse_ == CacheUse::Rebuilt)
      log(concat("the cache entry is rebuilt: ", restored.error().message));
  }
  NNSL_ASSIGN(program_, prepare(model_, assignment, options, request.cacheFolder));
  if (entry) entry->store(program_->save());
  return {};
}

Result<void> Compilation::runOn(std::unique_ptr<Runner>& runner, const Request& request,
                                Outcome& outcome) const {
  auto result = guarded([&]() -> Result<void> {
    if (!runner) {
      NNSL_ASSIGN(runner, program_->createRunner());
    }
    return runner->run(request, outcome);
  });
  // An allocation failure may have left the runner in an inconsistent state.
  if (result.code() == ResultCode::OUT_OF_MEMORY) runner.reset();
  return result;
}

// A thread of the parent may have held the mutex at the fork, and would then never release it. So a
// child does not wait for it, and makes a runner for one execution if it does not get the lock.
std::unique_lock<std::mutex> Compilation::lockIdleRunners() const {
  if (owner_.isThisOne()) return std::unique_lock(mutex_);
  return std::unique_lock(mutex_, std::try_to_lock);
}

Result<void> Compilation::run(const Request& request, Outcome& outcome) const {
  if (belongsToParent()) {
    NNSL_TRY(checkUsableHere(*boundDevice_));
    return badState("the model was compiled for ", boundDevice_->info().name,
                    " before this process was forked, and only the parent can run it; compile it "
                    "again in this process");
  }
  if (!isFirstBusy_.exchange(true, std::memory_order_acquire)) {
    auto result = runOn(firstRunner_, request, outcome);
    isFirstBusy_.store(false, std::memory_order_release);
    return result;
  }
  std::unique_ptr<Runner> runner;
  if (const auto lock = lockIdleRunners(); lock && !idleRunners_.empty()) {
    runner = std::move(idleRunners_.back());
    idleRunners_.pop_back();
  }
  auto result = runOn(runner, request, outcome);
  if (const auto lock = lockIdleRunners()) idleRunners_.push_back(std::move(runner));
  return result;
}

}  // namespace nnsl::runtime
