// The entry points of TFLite's external delegate interface, and the callbacks that TFLite calls. No
// exception passes from here into TFLite.
#include <mutex>
#include <utility>

#include "base/guard.h"
#include "kernel.h"
#include "selection.h"

namespace nnsl::delegate {
namespace {

// One delegate may serve several interpreters, on several threads.
struct Delegate {
  tfl::Delegate face{};
  std::shared_ptr<const Target> target;
  std::mutex mutex;
  // Subgraphs that are compiled as a part of their callers, and that TFLite is yet to offer. It may
  // never do so, and the count of tensors tells such a context from a later one at its address.
  std::set<std::pair<const tfl::Context*, size_t>> absorbed;
};

// TFLite passes a kernel's `init` nothing of ours but the delegate, and calls it on the same thread
// while the nodes are being replaced.
thread_local const std::shared_ptr<Plan>* planBeingApplied = nullptr;

template <typename Function>
tfl::Status reported(tfl::Context* context, Function&& function) noexcept {
  const Result<void> result = guarded(function);
  if (result.ok()) return tfl::Status::Ok;
  context->reportError(context, "nnsl: delegate: %s. ", result.error().message.c_str());
  return tfl::Status::Error;
}

void* createKernel(tfl::Context*, const char* partition, size_t) noexcept {
  Kernel* kernel = nullptr;
  ignoringExceptions([&] {
    kernel = new Kernel(*planBeingApplied,
                        PartitionTensors::of(*reinterpret_cast<const tfl::Partition*>(partition)));
  });
  return kernel;
}

void freeKernel(tfl::Context*, void* kernel) noexcept { delete static_cast<Kernel*>(kernel); }

template <Result<void> (Kernel::*kMethod)(tfl::Context*)>
tfl::Status callKernel(tfl::Context* context, tfl::Node* node) noexcept {
  return reported(context, [&]() -> Result<void> {
    if (!node->kernel) return fail(ResultCode::OUT_OF_MEMORY, "out of memory");
    return (static_cast<Kernel*>(node->kernel)->*kMethod)(context);
  });
}

constexpr tfl::Registration kKernel{createKernel,
                                    freeKernel,
                                    callKernel<&Kernel::prepare>,
                                    callKernel<&Kernel::invoke>,
                                    nullptr,
                                    tfl::kDelegateKernelCode,
                                    "NnslDelegate",
                                    1};

// TFLite goes on to offer the bodies of the IF and WHILE nodes that were taken, though it will
// never run them. One that another node still calls is worth delegating.
void noteAbsorbed(Delegate& delegate, const HostGraph& source, const Selection& selection) {
  std::vector<const tflite::Node*> taken, declined;
  for (size_t node = 0; node < selection.refusals.size(); ++node)
    (selection.refusals[node].empty() ? taken : declined).push_back(&source.subgraph().nodes[node]);
  const std::set<size_t> stillCalled = allCalleesOf(*source.graph, declined);
  const std::lock_guard lock(delegate.mutex);
  for (const size_t callee : allCalleesOf(*source.graph, taken)) {
    if (callee > source.position && stillCalled.count(callee) == 0)
      delegate.absorbed.emplace(source.contexts[callee],
                                source.graph->subgraphs[callee].tensors.size());
  }
}

bool wasAbsorbed(Delegate& delegate, const tfl::Context* context) {
  const std::lock_guard lock(delegate.mutex);
  return delegate.absorbed.erase({context, context->tensorCount}) > 0;
}

Result<void> apply(Delegate& delegate, tfl::Context* context) {
  if (wasAbsorbed(delegate, context)) return {};
  NNSL_ASSIGN(const Host host, Host::of(context));
  NNSL_ASSIGN(HostGraph graph, readGraph(host));
  // A subgraph with no results, such as the one that initializes variables, gains nothing.
  if (graph.subgraph().outputs.empty()) return {};
  NNSL_ASSIGN(const auto plan, Plan::create(delegate.target, std::move(graph), host));
  NNSL_ASSIGN(const Selection selection, selectNodes(*plan, host));
  logSelection(*plan, selection);
  if (selection.taken.empty()) return {};
  planBeingApplied = &plan;
  NNSL_TRY(host.replaceNodes(selection.taken, kKernel, &delegate.face));
  noteAbsorbed(delegate, plan->source(), selection);
  return {};
}

tfl::Status applyDelegate(tfl::Context* context, tfl::Delegate* face) noexcept {
  return reported(context, [&] { return apply(*static_cast<Delegate*>(face->owner), context); });
}

Result<tfl::Delegate*> create(const char* const* names, const char* const* values, size_t count) {
  Options options;
  for (size_t index = 0; index < count; ++index) {
    NNSL_CHECK(names && values && names[index] && values[index], "option ", index, " is null");
    NNSL_TRY(options.set(names[index], values[index]));
  }
  NNSL_ASSIGN(Target target, Target::open(std::move(options)));
  auto delegate = std::make_unique<Delegate>();
  delegate->target = std::make_shared<const Target>(std::move(target));
  delegate->face.owner = delegate.get();
  delegate->face.prepare = applyDelegate;
  delegate->face.flags = tfl::kAllowsDynamicTensors;
  return &delegate.release()->face;
}

}  // namespace
}  // namespace nnsl::delegate

extern "C" {
#pragma GCC visibility push(default)

// Python's load_delegate() passes the count as an int, so the upper half of its register may hold
// anything. benchmark_model passes no function for errors, and would go on in silence.
void* tflite_plugin_create_delegate(const char* const* names, const char* const* values,
                                    size_t count, void (*reportError)(const char*)) {
  using namespace nnsl;
  const auto made =
      guarded([&] { return delegate::create(names, values, static_cast<uint32_t>(count)); });
  if (made.ok()) return *made;
  ignoringExceptions([&] {
    const std::string message = "it cannot start: " + made.error().message;
    reportError ? reportError(("nnsl: delegate: " + message).c_str())
                : delegate::Target::warn(message);
  });
  return nullptr;
}

void tflite_plugin_destroy_delegate(void* face) {
  using namespace nnsl::delegate;
  if (face) delete static_cast<Delegate*>(static_cast<tfl::Delegate*>(face)->owner);
}

#pragma GCC visibility pop
}
