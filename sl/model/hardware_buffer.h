#pragma once

#include "model/memory.h"
#include "nnsl/abi.h"

namespace nnsl {

// Locks a BLOB buffer for the CPU, and holds it for as long as the memory lives.
Result<std::shared_ptr<Memory>> mapHardwareBuffer(const AHardwareBuffer* buffer);

}  // namespace nnsl
