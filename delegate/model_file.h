// Finds a subgraph's inputs and outputs in the .tflite file. IF, WHILE and composite operators pass
// tensors by position, and TFLite's C interface tells a delegate nothing of that order.
#pragma once

#include <optional>
#include <vector>

#include "host.h"

namespace nnsl::delegate {

struct Ports {
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

// Returns the file that TFLite read these subgraphs from, or nothing if the model came from none.
Span<const uint8_t> findModelFile(const std::vector<Host>& subgraphs);

// Returns nothing if the file has no such subgraph.
std::optional<Ports> readPorts(Span<const uint8_t> file, size_t subgraph);

}  // namespace nnsl::delegate
