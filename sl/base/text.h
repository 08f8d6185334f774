// Messages put together from their parts.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "nnsl/codes.h"

namespace nnsl {

// NNAPI's name for a code, or its number if it has none.
std::string toString(ResultCode code);
std::string toString(OperandType type);
std::string toString(OperationType type);
std::string toString(double value);

template <typename Part>
void appendText(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view>) {
    text += std::string_view(part);
  } else if constexpr (std::is_integral_v<Part>) {
    text += std::to_string(part);
  } else {
    text += toString(part);
  }
}

// Joins strings, numbers and anything that has a toString().
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (appendText(text, parts), ...);
  return text;
}

// `text` as a JSON string, quotes included.
std::string jsonString(std::string_view text);

}  // namespace nnsl
