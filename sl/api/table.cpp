#include "api/boundary.h"
#include "nnsl/extras.h"
#include "runtime/log.h"

namespace nnsl::api {
namespace {

// Not a string, so that a failure needs no memory and a thread's end runs none of our code.
thread_local char lastError[1024];

abi::Table makeTable() {
  abi::Table table{};
  // TFLite refuses any higher level.
  table.featureLevel = kFeatureLevel7;
  table.getRuntimeFeatureLevel = [] { return kFeatureLevel7; };
  table.getDefaultLoopTimeout = [] { return kDefaultLoopTimeoutNanos; };
  table.getMaximumLoopTimeout = [] { return kMaximumLoopTimeoutNanos; };
  for (const auto fill : {fillCompilationSlots, fillDeviceSlots, fillDiagnosticSlots,
                          fillExecutionSlots, fillMemorySlots, fillModelSlots}) {
    fill(table);
  }
  return table;
}

}  // namespace

int report(const Error& error) noexcept {
  lastError[error.message.copy(lastError, sizeof lastError - 1)] = 0;
  // A buffer that is too small is how a caller asks for an output's shape.
  if (error.code != ResultCode::OUTPUT_INSUFFICIENT_SIZE) {
    ignoringExceptions([&] { runtime::log(concat(error.code, ": ", error.message)); });
  }
  return static_cast<int>(error.code);
}

}  // namespace nnsl::api

NNSL_EXPORT const nnsl::abi::Table* ANeuralNetworks_getSLDriverImpl() {
  static const nnsl::abi::Table table = nnsl::api::makeTable();
  return &table;
}

NNSL_EXPORT const char* nnsl_lastError() { return nnsl::api::lastError; }

NNSL_EXPORT void nnsl_setLogging(int enabled) { nnsl::runtime::setLogging(enabled); }
