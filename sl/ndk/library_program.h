// Compiles and executes a model in any vendor's support library.
#pragma once

#include "backends/device.h"
#include "consumer/built_model.h"

namespace nnsl::ndk {

// Builds a model in a library. The result keeps the model alive.
Result<consumer::BuiltModel> buildInLibrary(const consumer::SupportLibrary& library,
                                            const Model& model);

Result<std::unique_ptr<Program>> compileInLibrary(const consumer::SupportLibrary& library,
                                                  const abi::Device* device,
                                                  std::shared_ptr<const Model> model,
                                                  const CompileOptions& options);

}  // namespace nnsl::ndk
