#pragma once

#include "conformance/case.h"

namespace nnsl::conformance {

// Holds an output to the case's, within AOSP's tolerances. `data` has room for the expected value.
Result<void> compareOutput(const Case& expected, size_t position, const Shape& shape,
                           const uint8_t* data);

}  // namespace nnsl::conformance
