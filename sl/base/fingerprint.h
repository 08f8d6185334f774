#pragma once

#include <cstdint>

#include "base/span.h"

namespace nnsl {

// FarmHash's Fingerprint64: fast, and not cryptographic. LSH_PROJECTION's results rest on it.
uint64_t fingerprint(Span<const uint8_t> bytes);

}  // namespace nnsl
