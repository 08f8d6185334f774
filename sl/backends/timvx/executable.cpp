// Runs a graph that TIM-VX has compiled, with or without copying its inputs and outputs.
//
// A tensor's memory cannot be replaced once its graph is compiled. So every executable has one
// graph through which data is copied. If a caller passes the same buffers several times in a row, a
// second graph is loaded from the network binary and bound to them, and those runs copy nothing.
#include "backends/timvx/executable.h"

#include <sys/mman.h>

#include "backends/npu/node_times.h"
#include "backends/timvx/plugin_loader.h"
#include "backends/timvx/profile.h"
#include "backends/timvx/view.h"
#include "base/aligned_buffer.h"

namespace nnsl::timvx {
namespace {

using OwnedGraph = std::unique_ptr<Compiled, void (*)(Compiled*)>;

// For each input and then each output, the caller's buffer if the NPU can use it in place, and
// otherwise null.
struct Buffers {
  std::vector<void*> addresses;
  // A new memory may be mapped at the address of a freed one, so the memories are compared too.
  std::vector<const Memory*> memories;

  bool operator==(const Buffers& other) const {
    return addresses == other.addresses && memories == other.memories;
  }
  uint32_t count() const {
    return addresses.size() - std::count(addresses.begin(), addresses.end(), nullptr);
  }

  // A buffer qualifies if it is writable, because the driver pins its pages for writing, and
  // aligned and padded to cache lines, because it flushes whole lines. It must also belong to a
  // memory object, since only that can be kept mapped while the pages are pinned.
  void add(const void* data, size_t size, const std::vector<Argument>& arguments) {
    const auto fits = [&](const Argument& each) {
      return each.data == data && each.memory && (each.memory->protection() & PROT_WRITE) &&
             reinterpret_cast<uintptr_t>(data) % kCacheLine == 0 &&
             each.length >= roundUp(size, kCacheLine);
    };
    const auto found = std::find_if(arguments.begin(), arguments.end(), fits);
    addresses.push_back(found == arguments.end() ? nullptr : found->data);
    memories.push_back(found == arguments.end() ? nullptr : found->memory.get());
  }
};

class VsiExecutable : public npu::Executable {
 public:
  VsiExecutable(const PluginApi& api, const npu::LoweredGraph& graph, OwnedGraph copying,
                std::vector<uint8_t> binary)
      : api_(api),
        graph_(graph),
        binary_(std::move(binary)),
        copying_(std::move(copying)),
        bound_(nullptr, api.free) {
    for (const npu::GraphInput& input : graph.inputs())
      inputSizes_.push_back(graph.tensor(input.id).byteSize());
    for (const npu::TensorId id : graph.outputs())
      outputSizes_.push_back(graph.tensor(id).byteSize());
  }

  ~VsiExecutable() override {
    const std::lock_guard lock(driverMutex);
    bound_.reset();
    copying_.reset();
  }

  Result<void> run(const void* const* inputs, void* const* outputs, const Request& request,
                   Outcome& outcome) const override {
    Buffers buffers;
    for (size_t at = 0; at < inputSizes_.size(); ++at)
      buffers.add(inputs[at], inputSizes_[at], request.inputs);
    for (size_t at = 0; at < outputSizes_.size(); ++at)
      buffers.add(outputs[at], outputSizes_[at], request.outputs);
    const std::lock_guard lock(driverMutex);
    const bool isInPlace = bindIfRepeated(buffers, request);
    const Nanos start = now();
    if (start > request.deadline)
      return fail(ResultCode::MISSED_DEADLINE_TRANSIENT,
                  "the deadline passed while the NPU was busy");
    const auto run = [&] {
      return callDriver(api_.run, (isInPlace ? bound_ : copying_).get(), inputs, outputs);
    };
    if (npu::isProfiling()) {
      NNSL_ASSIGN(auto steps, profiled(graph_, run));
      if (request.measureTiming) outcome.steps = std::move(steps);
    } else {
      NNSL_TRY(run());
    }
    outcome.hardwareTime = now() - start;
    outcome.argumentsInPlace = isInPlace ? buffers.count() : 0;
    return {};
  }

  std::vector<uint8_t> save() const override { return binary_; }

 private:
  // Binds the second graph to these buffers if they have come often enough in a row. Returns
  // whether it is bound to them.
  bool bindIfRepeated(const Buffers& buffers, const Request& request) const {
    runsInARow_ = buffers == lastSeen_ ? runsInARow_ + 1 : 1;
    lastSeen_ = buffers;
    if (bound_ && buffers == boundTo_) return true;
    if (runsInARow_ < runsToBind_ || buffers.count() == 0) return false;
    // The threshold doubles each time. So a caller that keeps changing its buffers, or a driver
    // that refuses them, causes only a few loads.
    runsToBind_ *= 2;
    bound_.reset();
    pinned_.clear();
    for (const auto* arguments : {&request.inputs, &request.outputs})
      for (const Argument& each : *arguments) pinned_.push_back(each.memory);
    boundTo_ = buffers;
    Compiled* made = nullptr;
    if (!callDriver(api_.bind, copying_.get(), buffers.addresses.data(), &made).ok())
      pinned_.clear();
    bound_.reset(made);
    return made != nullptr;
  }

  const PluginApi& api_;
  const npu::LoweredGraph& graph_;
  const std::vector<uint8_t> binary_;
  std::vector<size_t> inputSizes_, outputSizes_;
  OwnedGraph copying_;
  // These are guarded by driverMutex.
  mutable OwnedGraph bound_;
  mutable std::vector<std::shared_ptr<const Memory>> pinned_;
  mutable Buffers boundTo_, lastSeen_;
  mutable uint64_t runsInARow_ = 0, runsToBind_ = 2;
};

}  // namespace

Result<std::unique_ptr<npu::Executable>> compileGraph(const PluginApi& api,
                                                      const npu::LoweredGraph& graph,
                                                      uint32_t device,
                                                      const CompileOptions& options) {
  const OwnedGraphView view(graph, device);
  const std::lock_guard lock(driverMutex);
  // To the profiler a network binary is a single layer, so a graph that is profiled has none.
  NNSL_CHECK(options.saved.empty() || !npu::isProfiling(), "a cached graph cannot be profiled");
  List<uint8_t> binary{options.saved.data(), options.saved.size()};
  std::vector<uint8_t> toSave;
  // If no network binary can be made, the graph may still compile and run. It is then not cached.
  if (options.willSave && !npu::isProfiling() &&
      callDriver(api.compileToBinary, &view, &binary).ok())
    toSave.assign(binary.begin(), binary.end());
  Compiled* made = nullptr;
  NNSL_TRY(callDriver(api.compile, &view, binary, &made));
  OwnedGraph compiled(made, api.free);
  return std::make_unique<VsiExecutable>(api, graph, std::move(compiled), std::move(toSave));
}

}  // namespace nnsl::timvx
