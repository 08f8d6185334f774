#pragma once

#include "model/draft.h"

namespace nnsl {

// Where the data starts among the inputs of IF and of WHILE.
constexpr size_t kFirstBranchInput = 3;
constexpr size_t kFirstLoopInput = 2;

// Checks that the operands of an IF or a WHILE match those of its subgraphs. Others pass.
Result<void> validateSubgraphs(const ModelDraft& draft, const Operation& operation);

}  // namespace nnsl
