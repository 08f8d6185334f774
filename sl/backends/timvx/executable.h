#pragma once

#include "backends/npu/driver.h"
#include "backends/timvx/plugin/abi.h"

namespace nnsl::timvx {

Result<std::unique_ptr<npu::Executable>> compileGraph(const PluginApi& api, const npu::Graph& graph,
                                                      uint32_t device,
                                                      const CompileOptions& options);

}  // namespace nnsl::timvx
