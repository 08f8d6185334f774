#pragma once

#include "backends/npu/driver.h"

namespace nnsl::npu {

// A model in which nothing is late, as one graph.
Result<std::unique_ptr<Program>> prepareGraph(const Driver& driver,
                                              std::shared_ptr<const Model> model,
                                              const CompileOptions& options);

// A model of one late operation. An execution compiles it, unless one like it came shortly before.
std::unique_ptr<Program> prepareLate(const Driver& driver, std::shared_ptr<const Model> model,
                                     const CompileOptions& options);

}  // namespace nnsl::npu
