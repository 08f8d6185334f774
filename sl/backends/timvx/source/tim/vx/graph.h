// Takes the place of TIM-VX's header when the plug-in's nodes.cpp is compiled into libnnsl.so. A
// graph here creates no operation. It writes down the C++ that would, so a reproducer's source
// always makes the same calls as the plug-in.
#pragma once

#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <vector>

#include "base/text.h"
#include "operation.h"

namespace tim::vx {

// These return C++ for a value, of exactly its type, since that chooses among TIM-VX's overloads.
inline std::string literal(bool value) { return value ? "true" : "false"; }
inline std::string literal(int32_t value) { return nnsl::concat(value); }
inline std::string literal(uint32_t value) { return nnsl::concat(value, "u"); }
inline std::string literal(Enumerator value) { return nnsl::concat("vx::", value.name); }

inline std::string literal(float value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  char text[32];
  std::snprintf(text, sizeof text, "%#.9gf", value);  // Nine digits read back bit for bit.
  return text;
}

template <typename List>
std::string braced(const List& items) {
  std::string text;
  for (const auto& item : items) text += nnsl::concat(text.empty() ? "" : ", ", literal(item));
  return nnsl::concat("{", text, "}");
}

template <size_t kCount>
std::string literal(const std::array<uint32_t, kCount>& items) {
  return nnsl::concat("std::array<uint32_t, ", kCount, ">", braced(items));
}

template <typename T>
std::string literal(const std::vector<T>& items) {
  static_assert(std::is_same_v<T, int32_t> || std::is_same_v<T, uint32_t>);
  return nnsl::concat("std::vector<", std::is_signed_v<T> ? "int32_t>" : "uint32_t>",
                      braced(items));
}

struct Graph {
  template <typename Type, typename... Arguments>
  std::shared_ptr<Operation> CreateOperation(const Arguments&... arguments) {
    return std::make_shared<Operation>(Operation{Type::kName, {literal(arguments)...}});
  }
};

}  // namespace tim::vx
