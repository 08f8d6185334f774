// The `verify` setting: each graph that an NPU has compiled is run on seeded inputs, and compared
// with nnsl-ref, before any caller gets to use it.
#pragma once

#include "backends/device.h"
#include "backends/npu/graph.h"

namespace nnsl::npu {

// Opens nnsl-ref. registry.cpp defines this function, since only that file names back ends.
Result<std::unique_ptr<Device>> openReference();

// Succeeds if `program`, which was compiled from `graph`, computes what nnsl-ref does for the
// model. Otherwise it fails with OP_FAILED, and says which output differs and by how much.
Result<void> verify(const std::shared_ptr<const Model>& model, const LoweredGraph& graph,
                    const Program& program);

}  // namespace nnsl::npu
