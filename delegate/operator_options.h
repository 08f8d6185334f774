// Reads the structures in which TFLite holds a built-in operator's options.
#pragma once

#include "host.h"
#include "tflite/graph.h"

namespace nnsl::delegate {

// Returns a node's options under the schema's names. Only those that the mapping uses are read.
tflite::Options readOptions(const Host& host, const HostNode& node);

}  // namespace nnsl::delegate
