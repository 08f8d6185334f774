// What the service does with a device, whichever transport asks: describe it, say which operations
// it supports, and compile models. A transport decodes its messages into the types here.
#pragma once

#include <optional>

#include "backends/device.h"
#include "consumer/built_model.h"
#include "service/core/cache_guard.h"
#include "service/instance.h"

namespace nnsl::service {

// A client's model that the served library has compiled. It never changes, and any number of
// threads may execute it at once.
struct PreparedModel {
  consumer::SupportLibrary library;
  consumer::BuiltModel model;
  consumer::Handle<abi::Compilation> compilation;
};

struct PrepareOptions {
  Preference preference = Preference::FastSingleAnswer;
  Priority priority = Priority::Medium;
  Nanos deadline = kNever;
  // Ignored unless it has exactly as many files as the device asked for.
  std::optional<CacheFiles> cache;
};

struct VendorExtension {
  std::string name;
  std::vector<abi::ExtensionOperandType> operandTypes;
};

// One instance, ready to serve. It never changes, and any thread may call it.
class ServedDevice {
 public:
  // With a guard, model caches are checked for tampering. Without one, the client's files go
  // straight to the library, which suits only clients that are trusted.
  static Result<std::shared_ptr<const ServedDevice>> open(Instance instance,
                                                          std::optional<CacheGuard> guard = {});

  const consumer::SupportLibrary& library() const { return instance_.library; }
  // The name is the instance's, and the version starts with the name of the library's device.
  const DeviceInfo& info() const { return info_; }
  const std::vector<VendorExtension>& extensions() const { return extensions_; }

  // One answer for each operation of the model's main graph.
  Result<std::vector<Support>> supports(const consumer::BuiltModel& model) const;

  // A cache that cannot be used is left out, and does not make the compilation fail.
  Result<std::shared_ptr<const PreparedModel>> prepare(consumer::BuiltModel model,
                                                       const PrepareOptions& options) const;

 private:
  ServedDevice(Instance instance, std::optional<CacheGuard> guard)
      : instance_(std::move(instance)), guard_(std::move(guard)) {}
  Result<void> readExtensions();
  Result<std::optional<GuardedCache>> attachCache(abi::Compilation* compilation,
                                                  const ModelDraft& model,
                                                  const CacheFiles& cache) const;

  Instance instance_;
  std::optional<CacheGuard> guard_;
  DeviceInfo info_;
  std::vector<VendorExtension> extensions_;
};

}  // namespace nnsl::service
