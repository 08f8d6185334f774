// The library's entry point, which returns the table of functions, and the record of each thread's
// last error.
#include "api/boundary.h"
#include "nnsl/extras.h"
#include "runtime/log.h"

namespace nnsl::api {
namespace {

// This is a plain array so that recording a failure allocates nothing, and so that no destructor of
// ours has to run when a thread ends.
thread_local char lastError[1024];

}  // namespace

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

int report(const Error& error) noexcept {
  const size_t length = error.message.copy(lastError, sizeof lastError - 1);
  lastError[length] = '\0';
  // Callers pass a small buffer on purpose to learn an output's shape, so that is not logged.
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
