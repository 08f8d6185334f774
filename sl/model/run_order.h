#pragma once

#include <vector>

#include "model/draft.h"

namespace nnsl {

// Indexes of the operations, each after those that it reads from, and otherwise in the draft's
// order. Fails on a cycle, and unless each temporary and output is written exactly once.
Result<std::vector<uint32_t>> findRunOrder(const ModelDraft& draft);

}  // namespace nnsl
