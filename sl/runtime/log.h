#pragma once

#include <string>

namespace nnsl::runtime {

// Writes a line to the platform's log, unless a setting or setLogging() has turned that off.
void log(const std::string& line);
void setLogging(bool enabled);

}  // namespace nnsl::runtime
