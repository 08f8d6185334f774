// Finding one of QNN's libraries, and its table of functions.
#pragma once

#include <algorithm>

#include "backends/qnn/abi.h"
#include "base/result.h"
#include "base/span.h"

namespace nnsl::qnn {

// Numbered as QNN numbers them.
enum class Backend : uint32_t { Cpu = 3, Gpu, Dsp, Htp };

Result<const Provider*> loadProvider(Backend backend);

// Turns a status into an error with the step, QNN's code and its name.
Result<void> checked(const Interface& functions, const char* step, Status status);

template <typename... Parameters, typename... Arguments>
Result<void> call(const Interface& functions, const char* step, Status (*function)(Parameters...),
                  Arguments... arguments) {
  if (!function) return opFailed("QNN's library has no ", step);
  return checked(functions, step, function(arguments...));
}

#define NNSL_QNN_CALL(functions, name, ...) \
  ::nnsl::qnn::call(functions, #name, (functions).name, __VA_ARGS__)

// Keeps QNN's last complaint for the next error of this thread, and logs it if the setting asks.
void forwardLog(const char* format, uint32_t level, uint64_t time, va_list arguments);

}  // namespace nnsl::qnn
