#pragma once

#include <exception>
#include <new>

#include "base/result.h"

namespace nnsl {

// Runs a function that returns a Result, and turns what it throws into an error.
template <typename Function>
auto guarded(Function&& function) noexcept -> decltype(function()) {
  try {
    return function();
  } catch (const std::bad_alloc&) {
    // Short enough for a string to hold without allocating.
    return Error{ResultCode::OUT_OF_MEMORY, "out of memory"};
  } catch (const std::exception& error) {
    return opFailed(error.what());
  } catch (...) {
    return Error{ResultCode::OP_FAILED, "unknown error"};
  }
}

// For work that the caller can do without, such as a log line.
template <typename Function>
void ignoringExceptions(Function&& function) noexcept {
  try {
    function();
  } catch (...) {
  }
}

}  // namespace nnsl
