// Compiling a graph with QNN, restoring it from a context binary, and executing it.
#include "backends/qnn/executable.h"

#include "backends/npu/node_times.h"
#include "backends/qnn/profile.h"
#include "base/platform.h"
#include "model/wire.h"

namespace nnsl::qnn {
namespace {

// These numbers are QNN's: a context option and a memory type.
constexpr uint32_t kContextPriority = 1, kIonMemory = 1;
// The heap and the flags for rpcmem_alloc.
constexpr int kSystemHeap = 25, kCachedMemory = 1;

uint64_t priorityOf(Priority priority) {
  if (priority == Priority::Low) return 0;
  return priority == Priority::High ? 200 : 100;
}

// The options with which the HTP compiles a graph. The other back ends get none.
class GraphOptions {
 public:
  explicit GraphOptions(const Session& session) {
    if (session.kind != Backend::Htp) return;
    // VTCM is the HTP's fast on-chip memory. On a board, QNN uses only part of it unless asked.
    add({kVtcmSize, kAllOfVtcm});
    if (session.optimizationLevel > 0)
      add({kOptimization, kFinalizeLevel, float(session.optimizationLevel)});
  }
  GraphOptions(const GraphOptions&) = delete;

  Configs list() const { return count_ > 0 ? list_ : nullptr; }

 private:
  static constexpr uint32_t kOptimization = 1, kVtcmSize = 3, kFinalizeLevel = 3, kAllOfVtcm = 0;
  static constexpr size_t kMaxOptions = 2;

  // QnnHtpGraph_CustomConfig_t, with the two members of its union that nnsl sets.
  struct HtpOption {
    uint64_t option = 0;
    uint32_t number = 0;
    float real = 0;
    uint64_t room[6] = {};
  };

  void add(const HtpOption& option) {
    options_[count_] = option;
    configs_[count_] = {0, reinterpret_cast<uintptr_t>(&options_[count_]), {}};
    list_[count_] = &configs_[count_];
    ++count_;
  }

  HtpOption options_[kMaxOptions];
  Config configs_[kMaxOptions] = {};
  const Config* list_[kMaxOptions + 1] = {};
  size_t count_ = 0;
};

}  // namespace

Context::Context(const Session& session, const npu::LoweredGraph& graph,
                 const CompileOptions& options)
    : session_(session),
      functions_(session.functions),
      lowered_(graph),
      preference_(options.preference),
      priority_(options.priority),
      inputCount_(graph.inputs().size()),
      saved_(options.saved.begin(), options.saved.end()),
      ports_(GraphDescription::ofPorts(graph)) {
  for (const npu::GraphInput& input : graph.inputs())
    buffers_.push_back({graph.tensor(input.id).byteSize(), {}, {}, {}});
  for (const npu::TensorId output : graph.outputs())
    buffers_.push_back({graph.tensor(output).byteSize(), {}, {}, {}});
}

Result<std::unique_ptr<Context>> Context::create(const Session& session,
                                                 const npu::LoweredGraph& graph,
                                                 const CompileOptions& options) {
  std::unique_ptr<Context> context(new Context(session, graph, options));
  const std::lock_guard lock(session.mutex);
  session.contexts.insert(context.get());
  NNSL_TRY(context->survivingRestart([&] { return context->load(); }));
  return context;
}

Context::~Context() {
  const std::lock_guard lock(session_.mutex);
  unload();
  session_.contexts.erase(this);
}

// After a restart of the DSP, QNN wants all of the process's contexts freed before any is made
// again. The work is tried only once more, since it may be what brings the DSP down.
Result<void> Context::survivingRestart(const std::function<Result<void>()>& work) const {
  const auto attempt = [&] {
    const auto done = work();
    if (done.code() != ResultCode::UNAVAILABLE_DEVICE) return done;
    platform::log(concat("the DSP has restarted: ", done.error().message));
    for (const Context* context : session_.contexts) context->unload();
    if (session_.power) session_.power->forget();
    return done;
  };
  const auto first = attempt();
  return first.code() == ResultCode::UNAVAILABLE_DEVICE ? attempt() : first;
}

Result<void> Context::load() const {
  const Config priority{kContextPriority, priorityOf(priority_), {}};
  const Config* configs[]{session_.kind == Backend::Htp ? &priority : nullptr, nullptr};
  const auto loaded = saved_.empty() ? build(configs) : restore(configs);
  if (!loaded.ok()) {
    unload();
    return loaded;
  }
  arguments_.assign(ports_.tensors.begin(), ports_.tensors.end());
  if (session_.sharedMemory) registerBuffers();
  return {};
}

void Context::unload() const {
  releaseBuffers();
  if (context_ && functions_.contextFree) functions_.contextFree(context_, nullptr);
  if (profile_ && functions_.profileFree) functions_.profileFree(profile_);
  context_ = graph_ = profile_ = nullptr;
}

Result<void> Context::build(Configs configs) const {
  NNSL_ASSIGN(GraphDescription whole, GraphDescription::of(lowered_));
  NNSL_TRY(NNSL_QNN_CALL(functions_, contextCreate, session_.backend, session_.device, configs,
                         &context_));
  const GraphOptions options(session_);
  NNSL_TRY(NNSL_QNN_CALL(functions_, graphCreate, context_, kGraphName, options.list(), &graph_));
  for (TensorDescription& tensor : whole.tensors)
    NNSL_TRY(NNSL_QNN_CALL(functions_, tensorCreateGraphTensor, graph_, &tensor));
  for (const OpDescription& operation : whole.operations)
    NNSL_TRY(NNSL_QNN_CALL(functions_, graphAddNode, graph_, whole.configOf(operation)));
  // QNN has given each tensor an id, by which graphExecute identifies the ports.
  for (size_t port = 0; port < buffers_.size(); ++port)
    ports_.tensors[port].id = whole.tensors[port].id;
  const auto finalized = NNSL_QNN_CALL(functions_, graphFinalize, graph_, nullptr, nullptr);
  // The HTP's compiler gives the code for a lack of memory when it has no kernel for a node.
  if (finalized.code() == ResultCode::OUT_OF_MEMORY) return opFailed(finalized.error().message);
  return finalized;
}

Result<void> Context::restore(Configs configs) const {
  wire::Reader in(saved_);
  for (TensorDescription& port : ports_.tensors) port.id = in.get<uint32_t>();
  const Span<const uint8_t> bytes = in.getBytes();
  NNSL_TRY(in.finish("the saved context"));
  NNSL_TRY(NNSL_QNN_CALL(functions_, contextCreateFromBinary, session_.backend, session_.device,
                         configs, bytes.data(), bytes.size(), &context_, nullptr));
  return NNSL_QNN_CALL(functions_, graphRetrieve, context_, kGraphName, &graph_);
}

Result<std::vector<uint8_t>> Context::binary() const {
  const std::lock_guard lock(session_.mutex);
  if (!context_) NNSL_TRY(load());
  uint64_t size = 0;
  NNSL_TRY(NNSL_QNN_CALL(functions_, contextGetBinarySize, context_, &size));
  std::vector<uint8_t> bytes(size);
  NNSL_TRY(
      NNSL_QNN_CALL(functions_, contextGetBinary, context_, bytes.data(), bytes.size(), &size));
  bytes.resize(size);
  return bytes;
}

std::vector<uint8_t> Context::save() const {
  const auto bytes = binary();
  if (!bytes.ok()) return {};
  wire::Writer out;
  for (const TensorDescription& port : ports_.tensors) out.put(port.id);
  out.putList(*bytes);
  return std::move(out.bytes());
}

// Gives each port a registered rpcmem buffer, which saves FastRPC a copy and a mapping in every
// execution. If that fails for any port, all ports use ordinary memory.
void Context::registerBuffers() const {
  const SharedMemoryApi& api = *session_.sharedMemory;
  for (size_t port = 0; port < buffers_.size(); ++port) {
    Buffer& buffer = buffers_[port];
    const TensorDescription& tensor = arguments_[port];
    if (buffer.size <= INT32_MAX)
      buffer.shared = api.allocate(kSystemHeap, kCachedMemory, buffer.size);
    if (!buffer.shared) return releaseBuffers();
    const MemoryDescription memory{tensor.rank, tensor.dimensions, nullptr,
                                   tensor.type, kIonMemory,        api.descriptorOf(buffer.shared),
                                   {}};
    if (!NNSL_QNN_CALL(functions_, memRegister, context_, &memory, 1, &buffer.registered).ok())
      return releaseBuffers();
  }
}

void Context::releaseBuffers() const {
  for (Buffer& buffer : buffers_) {
    if (buffer.registered && functions_.memDeRegister)
      functions_.memDeRegister(&buffer.registered, 1);
    if (buffer.shared) session_.sharedMemory->free(buffer.shared);
    buffer.registered = buffer.shared = nullptr;
  }
}

Result<void> Context::run(const void* const* inputs, void* const* outputs, const Request& request,
                          Outcome& outcome) const {
  const std::lock_guard lock(session_.mutex);
  if (hasPassed(request.deadline))
    return fail(ResultCode::MISSED_DEADLINE_TRANSIENT,
                "the deadline passed while the NPU was busy");
  const auto work = [&] { return execute(inputs, outputs, request, outcome); };
  // A std::function holds a reference without allocating.
  return survivingRestart(std::cref(work));
}

Result<void> Context::execute(const void* const* inputs, void* const* outputs,
                              const Request& request, Outcome& outcome) const {
  if (!context_) NNSL_TRY(load());
  for (size_t port = 0; port < buffers_.size(); ++port) {
    Buffer& buffer = buffers_[port];
    const void* data = port < inputCount_ ? inputs[port] : outputs[port - inputCount_];
    if (buffer.shared && port < inputCount_) std::memcpy(buffer.shared, data, buffer.size);
    if (!data) {
      buffer.spare.resize(buffer.size);
      data = buffer.spare.data();
    }
    arguments_[port].memoryType = buffer.shared ? kRegisteredMemory : kRawMemory;
    arguments_[port].data = buffer.shared ? buffer.registered : data;
    arguments_[port].byteSize = buffer.size;
  }
  if (session_.power) NNSL_TRY(session_.power->castFor(preference_));
  if (request.measureTiming && !profile_) {
    NNSL_ASSIGN(profile_, createProfile(session_));
  }
  const Nanos start = now();
  const auto executed =
      NNSL_QNN_CALL(functions_, graphExecute, graph_, arguments_.data(), inputCount_,
                    arguments_.data() + inputCount_, buffers_.size() - inputCount_,
                    request.measureTiming ? profile_ : nullptr, nullptr);
  const Nanos end = now();
  if (session_.power) session_.power->idleSince(end);
  NNSL_TRY(executed);
  for (size_t port = inputCount_; port < buffers_.size(); ++port) {
    if (void* target = outputs[port - inputCount_]; target && buffers_[port].shared)
      std::memcpy(target, buffers_[port].shared, buffers_[port].size);
  }
  if (!request.measureTiming) return {};
  outcome.hardwareTime = acceleratorTime(session_, profile_);
  if (npu::isProfiling()) {
    // The emulator may not say how long the accelerator took.
    const bool isKnown = outcome.hardwareTime != kUnknownDuration && outcome.hardwareTime > 0;
    outcome.steps =
        npu::stepsFromCosts(lowered_, nodeCosts(session_, profile_, lowered_.nodes().size()),
                            isKnown ? outcome.hardwareTime : end - start);
  }
  return {};
}

}  // namespace nnsl::qnn
