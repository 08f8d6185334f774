// A graph that QNN has compiled, and how it is run, saved and restored.
#pragma once

#include "backends/npu/driver.h"
#include "backends/qnn/description.h"
#include "backends/qnn/session.h"

namespace nnsl::qnn {

// A QNN context that holds one finalized graph. The graph's inputs and outputs are together called
// its ports, with the inputs first.
//
// When the DSP restarts, it loses every context. Each is then made again at its next run.
class Context : public npu::Executable {
 public:
  static Result<std::unique_ptr<Context>> create(const Session& session,
                                                 const npu::LoweredGraph& graph,
                                                 const CompileOptions& options);
  ~Context() override;

  Result<void> run(const void* const* inputs, void* const* outputs, const Request& request,
                   Outcome& outcome) const override;
  // Returns the tensor ids of the ports, followed by the context binary.
  std::vector<uint8_t> save() const override;

  // Returns QNN's context binary.
  Result<std::vector<uint8_t>> binary() const;
  const GraphDescription& ports() const { return ports_; }

 private:
  // The memory of one port.
  struct Buffer {
    size_t size;
    // rpcmem memory that the DSP maps, and QNN's handle for it. Both are null without rpcmem.
    void* shared = nullptr;
    Handle registered = nullptr;
    // QNN writes every output, so one that the caller omits goes here.
    std::vector<uint8_t> spare;
  };

  Context(const Session& session, const npu::LoweredGraph& graph, const CompileOptions& options);

  // These must be called with the session's mutex held.
  Result<void> load() const;
  Result<void> build(Configs configs) const;
  Result<void> restore(Configs configs) const;
  void unload() const;
  void registerBuffers() const;
  void releaseBuffers() const;
  Result<void> execute(const void* const* inputs, void* const* outputs, const Request& request,
                       Outcome& outcome) const;
  Result<void> survivingRestart(const std::function<Result<void>()>& work) const;

  const Session& session_;
  const Interface& functions_;
  const npu::LoweredGraph& lowered_;
  Preference preference_;
  Priority priority_;
  size_t inputCount_;
  // What the context was restored from, or nothing if it was compiled. It is kept for a restart of
  // the DSP, because the lowered graph of a restored context has no weights.
  std::vector<uint8_t> saved_;
  // These are guarded by the session's mutex.
  mutable GraphDescription ports_;
  mutable Handle context_ = nullptr, graph_ = nullptr, profile_ = nullptr;
  mutable std::vector<TensorDescription> arguments_;
  mutable std::vector<Buffer> buffers_;
};

}  // namespace nnsl::qnn
