// The C boundary: null checks, and errors and exceptions turned into result codes.
#pragma once

#include "base/guard.h"
#include "nnsl/abi.h"
#include "ops/shape.h"

// Returns UNEXPECTED_NULL, naming the arguments, if any is null.
#define NNSL_NOT_NULL(...)                                                                         \
  do {                                                                                             \
    if (::nnsl::api::anyNull(__VA_ARGS__))                                                         \
      return ::nnsl::fail(::nnsl::ResultCode::UNEXPECTED_NULL, "null is given for " #__VA_ARGS__); \
  } while (false)

#define NNSL_EXPORT extern "C" [[gnu::visibility("default")]]

namespace nnsl::api {

template <typename... Pointers>
bool anyNull(Pointers... pointers) {
  return (!pointers || ...);
}

// Logs the error, keeps it for nnsl_lastError(), and returns its code.
int report(const Error& error) noexcept;

template <auto kFunction>
struct Slot;

template <typename... Parameters, Result<void> (*kFunction)(Parameters...)>
struct Slot<kFunction> {
  static int call(Parameters... parameters) noexcept {
    const auto result = guarded([&] { return kFunction(parameters...); });
    return result.ok() ? 0 : report(result.error());
  }
};

// The C form of a function that returns a Result.
template <auto kFunction>
constexpr auto slot = &Slot<kFunction>::call;

template <typename Handle>
void freeHandle(Handle* handle) {
  delete handle;
}

inline Result<Shape> readShape(uint32_t rank, const uint32_t* dimensions) {
  NNSL_CHECK(rank == 0 || dimensions, "a rank of ", rank, " comes with no dimensions");
  return Shape::of({dimensions, rank});
}

void fillCompilationSlots(abi::Table& table);
void fillDeviceSlots(abi::Table& table);
void fillDiagnosticSlots(abi::Table& table);
void fillExecutionSlots(abi::Table& table);
void fillMemorySlots(abi::Table& table);
void fillModelSlots(abi::Table& table);

}  // namespace nnsl::api
