// Groups a model's operations into the parts that are compiled one by one.
#pragma once

#include "runtime/assignment.h"

namespace nnsl::runtime {

// Returns the operations of each part, with the parts in an order in which they can run. A part is
// for one device. An IF or a WHILE that the runtime executes is a part by itself, and so is an
// operation that its device wants alone. Every operation must be supported.
std::vector<std::vector<uint32_t>> partition(const Model& model, const Assignment& assignment);

}  // namespace nnsl::runtime
