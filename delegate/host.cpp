// Checks the running TFLite's structures, and makes the calls that differ between its releases.
#include "host.h"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

namespace nnsl::delegate {
namespace {

using OwnedArray = std::unique_ptr<tfl::IntArray, decltype(&std::free)>;

OwnedArray arrayOf(Span<const int32_t> values) {
  auto* words = static_cast<int32_t*>(std::malloc((values.size() + 1) * sizeof(int32_t)));
  if (!words) throw std::bad_alloc();
  words[0] = values.size();
  std::copy(values.begin(), values.end(), words + 1);
  return {reinterpret_cast<tfl::IntArray*>(words), std::free};
}

// Whether a pointer leads into the machine code of something that is loaded.
template <typename Function>
bool isCode(Function* function) {
  auto address = reinterpret_cast<uintptr_t>(function);
  const auto holdsIt = [](dl_phdr_info* file, size_t, void* wanted) -> int {
    const uintptr_t offset = *static_cast<uintptr_t*>(wanted) - file->dlpi_addr;
    return std::any_of(file->dlpi_phdr, file->dlpi_phdr + file->dlpi_phnum, [&](const auto& part) {
      return part.p_type == PT_LOAD && (part.p_flags & PF_X) &&
             offset - part.p_vaddr < part.p_memsz;
    });
  };
  return dl_iterate_phdr(holdsIt, &address) != 0;
}

// If TFLite's tensors had another size than ours, other fields would lie where these are expected.
bool isPlausible(const tfl::Tensor& tensor) {
  constexpr uint32_t kAboveAnyEnum = 256;
  const bool isUnset = tensor.type == tfl::Type::None && !tensor.data;
  return static_cast<uint32_t>(tensor.type) < kAboveAnyEnum &&
         static_cast<uint32_t>(tensor.allocation) < kAboveAnyEnum &&
         static_cast<uint32_t>(tensor.quantization.kind) < kAboveAnyEnum && tensor.isStale <= 1 &&
         tensor.isVariable <= 1 &&
         (tensor.bufferHandle == tfl::kNoBufferHandle || tensor.delegate || isUnset);
}

Error incompatible(const char* what) {
  return opFailed("this TFLite cannot be used, since ", what,
                  ". The delegate works with TFLite 2.9 to 2.20 and LiteRT 1 and 2");
}

void ignoreError(tfl::Context*, const char*, ...) {}

// The only way to find the last node or subgraph is to ask for one too many, and TFLite would print
// that as an error.
template <typename Call>
bool succeedsQuietly(tfl::Context* context, Call call) {
  const auto report = std::exchange(context->reportError, ignoreError);
  const tfl::Status status = call();
  context->reportError = report;
  return status == tfl::Status::Ok;
}

template <typename Word, size_t kCount>
struct LongerRegistration {
  tfl::Registration known;
  Word laterFields[kCount];
};

template <typename Registration>
tfl::Status replaceWith(tfl::Context* context, const tfl::Registration& kernel,
                        const tfl::IntArray* nodes, tfl::Delegate* delegate) {
  Registration whole{};
  std::memcpy(&whole, &kernel, sizeof kernel);
  using Replace = tfl::Status(tfl::Context*, Registration, const tfl::IntArray*, tfl::Delegate*);
  return reinterpret_cast<Replace*>(context->replaceNodes)(context, whole, nodes, delegate);
}

// TFLite takes the registration by value. A 64-bit machine passes it apart from the other
// arguments, so one that is too long does no harm. A 32-bit machine puts the other arguments right
// after it, so there it needs exactly the size that this TFLite gives it.
Result<decltype(&replaceWith<tfl::Registration>)> fittingCall(const Host& host) {
  if constexpr (sizeof(void*) == 8) return &replaceWith<LongerRegistration<void*, 24>>;
  using Of210 = LongerRegistration<void*, 1>;
  using Of213 = LongerRegistration<void*, 2>;
  using Of214 = LongerRegistration<uint64_t, 2>;
  const auto first = host.node(0), second = host.node(1);
  if (!second) {
    if (host.is214OrLater()) return &replaceWith<Of214>;
    return opFailed("a 32-bit TFLite before 2.14 cannot delegate a graph of a single node");
  }
  // TFLite keeps each node and its registration together, in one array.
  const size_t size = reinterpret_cast<const char*>(second->node) -
                      reinterpret_cast<const char*>(first->registration);
  if (size == sizeof(tfl::Registration)) return &replaceWith<tfl::Registration>;
  if (size == sizeof(Of210)) return &replaceWith<Of210>;
  if (size == sizeof(Of213)) return &replaceWith<Of213>;
  if (size == sizeof(Of214)) return &replaceWith<Of214>;
  return incompatible("its TfLiteRegistration has an unknown size");
}

}  // namespace

PartitionTensors PartitionTensors::of(const tfl::Partition& partition) {
  return {copyOf(partition.nodes), copyOf(partition.inputs), copyOf(partition.outputs)};
}

// A context is a member of a larger object, so reading past the end of an older one is harmless.
// What lies there is never a pair of functions.
Result<Host> Host::of(tfl::Context* context) {
  if (!isCode(context->getExecutionPlan) || !isCode(context->resizeTensor) ||
      !isCode(context->getNode) || !isCode(context->replaceNodes) ||
      !isCode(context->previewPartitions) || !isCode(context->getMetadata)) {
    return incompatible("its TfLiteContext lacks a function, so it is probably older than 2.7");
  }
  const Host host(context, isCode(context->acquireSubgraph) && isCode(context->releaseSubgraph));
  if (!std::all_of(host.tensors().begin(), host.tensors().end(), isPlausible))
    return incompatible("its TfLiteTensor has an unknown layout");
  return host;
}

Result<std::vector<int32_t>> Host::plan() const {
  tfl::IntArray* plan = nullptr;
  if (context_->getExecutionPlan(context_, &plan) != tfl::Status::Ok)
    return opFailed("TFLite gives no execution plan");
  return copyOf(plan);
}

std::optional<HostNode> Host::node(int32_t index) const {
  tfl::Node* node = nullptr;
  tfl::Registration* registration = nullptr;
  const auto get = [&] { return context_->getNode(context_, index, &node, &registration); };
  if (!succeedsQuietly(context_, get)) return std::nullopt;
  return HostNode{node, registration};
}

// TFLite appends the kernels of delegates to the nodes of the file.
std::vector<int32_t> Host::originalNodes() const {
  std::vector<int32_t> indexes;
  for (auto each = node(0); each && each->registration->code != tfl::kDelegateKernelCode;
       each = node(indexes.size())) {
    indexes.push_back(indexes.size());
  }
  return indexes;
}

Result<std::vector<PartitionTensors>> Host::partitions(const std::vector<int32_t>& nodes) const {
  tfl::Partition* found = nullptr;
  int count = 0;
  if (context_->previewPartitions(context_, arrayOf(nodes).get(), &found, &count) !=
      tfl::Status::Ok) {
    return opFailed("TFLite cannot partition the graph");
  }
  std::vector<PartitionTensors> copies;
  for (const tfl::Partition& each : Span(found, count))
    copies.push_back(PartitionTensors::of(each));
  return copies;
}

Result<void> Host::replaceNodes(const std::vector<int32_t>& nodes, const tfl::Registration& kernel,
                                tfl::Delegate* delegate) const {
  NNSL_ASSIGN(const auto replace, fittingCall(*this));
  if (replace(context_, kernel, arrayOf(nodes).get(), delegate) != tfl::Status::Ok)
    return opFailed("TFLite did not hand over the nodes");
  return {};
}

Subgraphs::Subgraphs(const Host& host) : context_(host.context()) {
  tfl::Context* other = nullptr;
  const auto next = [&] { return context_->acquireSubgraph(context_, all_.size(), &other); };
  while (host.is214OrLater() && succeedsQuietly(context_, next)) all_.push_back(Host(other, true));
}

Subgraphs::~Subgraphs() {
  for (size_t index = 0; index < all_.size(); ++index) context_->releaseSubgraph(context_, index);
}

Result<void> resize(tfl::Context* context, int32_t tensor, Span<const int32_t> shape) {
  if (context->resizeTensor(context, &context->tensors[tensor], arrayOf(shape).release()) !=
      tfl::Status::Ok) {
    return opFailed("TFLite cannot resize tensor ", tensor);
  }
  return {};
}

}  // namespace nnsl::delegate
