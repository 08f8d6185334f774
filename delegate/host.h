// The TFLite that has loaded the delegate. It exports no version, so this checks its structures and
// works out from them what it can do.
#pragma once

#include <vector>

#include "base/result.h"
#include "tflite_abi.h"

namespace nnsl::delegate {

// A node of the graph. The pointers last until nodes are replaced.
struct HostNode {
  const tfl::Node* node;
  const tfl::Registration* registration;
};

// A copy of a tfl::Partition, which TFLite frees at its next call.
struct PartitionTensors {
  std::vector<int32_t> nodes;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;

  static PartitionTensors of(const tfl::Partition& partition);
};

// One subgraph of an interpreter. It may be used only while TFLite applies the delegate.
class Host {
 public:
  // Fails, saying what does not fit, unless the structures are laid out as tflite_abi.h declares.
  static Result<Host> of(tfl::Context* context);

  tfl::Context* context() const { return context_; }
  Span<const tfl::Tensor> tensors() const { return {context_->tensors, context_->tensorCount}; }

  // Whether this is TFLite 2.14 or later, which lets a delegate see the other subgraphs.
  bool is214OrLater() const { return is214OrLater_; }

  // The indexes of the nodes that will run, in their order.
  Result<std::vector<int32_t>> plan() const;
  // Returns nothing past the last node.
  std::optional<HostNode> node(int32_t index) const;
  // The indexes of the nodes of the file, whether or not a delegate has taken them.
  std::vector<int32_t> originalNodes() const;

  // The partitions that TFLite would form if the delegate took these nodes.
  Result<std::vector<PartitionTensors>> partitions(const std::vector<int32_t>& nodes) const;
  // Takes the nodes. TFLite calls the kernel's `init` for each partition before this returns.
  Result<void> replaceNodes(const std::vector<int32_t>& nodes, const tfl::Registration& kernel,
                            tfl::Delegate* delegate) const;

 private:
  friend class Subgraphs;
  Host(tfl::Context* context, bool is214OrLater) : context_(context), is214OrLater_(is214OrLater) {}

  tfl::Context* context_;
  bool is214OrLater_;
};

// All subgraphs of a host's model, held open for as long as this exists. Before TFLite 2.14 there
// are none.
class Subgraphs {
 public:
  explicit Subgraphs(const Host& host);
  Subgraphs(const Subgraphs&) = delete;
  ~Subgraphs();

  const std::vector<Host>& all() const { return all_; }

 private:
  tfl::Context* context_;
  std::vector<Host> all_;
};

// Gives a tensor a shape. A dynamic tensor gets its memory at once, and any other before the run.
Result<void> resize(tfl::Context* context, int32_t tensor, Span<const int32_t> shape);

}  // namespace nnsl::delegate
