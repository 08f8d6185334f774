// The outcome of a call that can fail: a value, or a result code with its cause.
#pragma once

#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "base/text.h"
#include "nnsl/codes.h"

namespace nnsl {

struct Error {
  ResultCode code;
  std::string message;
};

template <typename... Parts>
[[gnu::cold, gnu::noinline]] Error fail(ResultCode code, const Parts&... parts) {
  return {code, concat(parts...)};
}

template <typename... Parts>
Error badData(const Parts&... parts) {
  return fail(ResultCode::BAD_DATA, parts...);
}

template <typename... Parts>
Error badState(const Parts&... parts) {
  return fail(ResultCode::BAD_STATE, parts...);
}

template <typename... Parts>
Error opFailed(const Parts&... parts) {
  return fail(ResultCode::OP_FAILED, parts...);
}

// For a system call that has just failed: the parts, then errno's text.
template <typename... Parts>
Error systemError(const Parts&... parts) {
  return opFailed(parts..., ": ", std::strerror(errno));
}

// The same error, with the parts and a colon before its message.
template <typename... Parts>
Error within(const Error& error, const Parts&... parts) {
  return fail(error.code, parts..., ": ", error.message);
}

template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename U = T, typename = std::enable_if_t<std::is_convertible_v<U, T>>>
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  const Error& error() const { return std::get<1>(state_); }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() {}
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  const Error& error() const { return *error_; }
  ResultCode code() const { return ok() ? ResultCode::NO_ERROR : error_->code; }

 private:
  std::optional<Error> error_;
};

}  // namespace nnsl

// Returns the error of a failed result.
#define NNSL_TRY(expression)                                                             \
  do {                                                                                   \
    if (const auto& nnslTried = (expression); !nnslTried.ok()) return nnslTried.error(); \
  } while (false)

// As NNSL_TRY, and moves the value into `target`, which may be a declaration.
#define NNSL_ASSIGN(target, expression) \
  NNSL_ASSIGN_VIA(NNSL_JOIN(nnslResult, __COUNTER__), target, expression)
#define NNSL_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                       \
  if (!result.ok()) return result.error();          \
  target = std::move(*result)
#define NNSL_JOIN(a, b) NNSL_JOIN_EXPANDED(a, b)
#define NNSL_JOIN_EXPANDED(a, b) a##b

// Returns BAD_DATA, with a message made of the other arguments, unless the condition holds.
#define NNSL_CHECK(condition, ...)                         \
  do {                                                     \
    if (!(condition)) return ::nnsl::badData(__VA_ARGS__); \
  } while (false)
