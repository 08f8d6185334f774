#pragma once

#include "backends/npu/driver.h"
#include "backends/qnn/description.h"
#include "backends/qnn/session.h"

namespace nnsl::qnn {

// A context with one finalized graph.
class Context : public npu::Executable {
 public:
  static Result<std::unique_ptr<Context>> create(const Session& session, const npu::Graph& graph,
                                                 const CompileOptions& options);
  ~Context() override;

  Result<void> run(const void* const* inputs, void* const* outputs, const Request& request,
                   Outcome& outcome) const override;
  // The ids of the inputs and outputs, and then the binary.
  std::vector<uint8_t> save() const override;

  Result<std::vector<uint8_t>> binary() const;
  const Description& ports() const { return ports_; }

 private:
  struct Buffer {
    size_t size;
    // Memory that the DSP maps, if there is any, or else room for an output that is omitted.
    void* shared = nullptr;
    Handle registered = nullptr;
    std::vector<uint8_t> spare;
  };

  Context(const Session& session, const npu::Graph& graph, Preference preference);
  Result<void> build(const npu::Graph& graph, Configs configs);
  Result<void> restore(Span<const uint8_t> saved, Configs configs);
  void registerBuffers();
  void releaseBuffers();
  Nanos acceleratorTime() const;

  const Session& session_;
  const Interface& functions_;
  Preference preference_;
  Description ports_;
  size_t inputCount_;
  Handle context_ = nullptr, graph_ = nullptr;
  // The session's mutex guards these.
  mutable Handle profile_ = nullptr;
  mutable std::vector<TensorDescription> arguments_;
  mutable std::vector<Buffer> buffers_;
};

}  // namespace nnsl::qnn
