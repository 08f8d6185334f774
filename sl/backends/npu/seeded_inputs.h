// Inputs for a model that nobody has given any for. The same seed gives the same bytes everywhere.
#pragma once

#include <random>

#include "backends/npu/graph.h"
#include "model/model.h"

namespace nnsl::npu {

// The bytes of each of a model's inputs, or of each of its outputs.
using TensorBytes = std::vector<std::vector<uint8_t>>;

enum class Pattern {
  // Every element is drawn on its own: floats from -1 to 1, and 8-bit values from their whole
  // range.
  Noise,
  // Neighbours are alike, as in a picture, and floats lie from 0 to 1. A network that was trained
  // on
  // pictures averages noise away, so that its later layers would see next to nothing.
  Patches,
};

// Indexes stay within the limits that `graph`, which is lowered from the model, has for them.
TensorBytes seededInputs(const Model& model, const LoweredGraph& graph, Pattern pattern,
                         std::mt19937& random);

// Moves each 8-bit value by up to one step, and each float by up to `share` of itself.
TensorBytes nudged(const Model& model, TensorBytes inputs, double share, std::mt19937& random);

}  // namespace nnsl::npu
