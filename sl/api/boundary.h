// Helpers for the C boundary. Each function in sl/api returns a Result, and slot<> wraps it into a
// function for the table, which returns a result code and lets no exception escape.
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
struct CEntryPoint;

template <typename... Parameters, Result<void> (*kFunction)(Parameters...)>
struct CEntryPoint<kFunction> {
  static int call(Parameters... parameters) noexcept {
    const auto result = guarded([&] { return kFunction(parameters...); });
    return result.ok() ? 0 : report(result.error());
  }
};

// A pointer to the C form of a function that returns Result<void>, with the same parameters.
template <auto kFunction>
constexpr auto slot = &CEntryPoint<kFunction>::call;

template <typename Handle>
void freeHandle(Handle* handle) {
  delete handle;
}

inline Result<Shape> readShape(uint32_t rank, const uint32_t* dimensions) {
  NNSL_CHECK(rank == 0 || dimensions, "a rank of ", rank, " comes with no dimensions");
  return Shape::of({dimensions, rank});
}

// Returns the table with every slot set.
abi::Table makeTable();

// Each of these sets the table's slots for one group of functions.
void fillCompilationSlots(abi::Table& table);
void fillDeviceSlots(abi::Table& table);
void fillDiagnosticSlots(abi::Table& table);
void fillExecutionSlots(abi::Table& table);
void fillMemorySlots(abi::Table& table);
void fillModelSlots(abi::Table& table);

}  // namespace nnsl::api
