// Reads the options of a custom operator that are stored as a FlexBuffer.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace nnsl::tflite {

// Returns the numbers and flags of a FlexBuffer whose root is a map, and skips its other entries.
// It refuses bytes that are no such FlexBuffer.
std::map<std::string, double> readFlexMap(const std::vector<uint8_t>& bytes);

}  // namespace nnsl::tflite
