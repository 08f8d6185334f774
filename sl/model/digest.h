#pragma once

#include <array>

#include "model/model.h"

namespace nnsl {

// Tells models apart by accident, not against an adversary.
using Digest = std::array<uint64_t, 4>;

// Of the graph, its types and its small constants; with `weights`, of all constants too.
Digest digestOf(const Model& model, bool weights);

// The model and each model that it refers to, once each, after those that they refer to.
std::vector<const Model*> allGraphs(const Model& model);

}  // namespace nnsl
