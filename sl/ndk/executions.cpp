// The functions of executions and bursts that may be passed through to a support library. Those
// that set an argument are in runtime_rules.cpp.
#include "ndk/passed_execution.h"
#include "ndk/table.h"

namespace nnsl::ndk {
namespace {

Result<void> createPassed(abi::Compilation* compilation, const LibraryProgram* program,
                          abi::Execution** execution) {
  *execution = nullptr;
  *execution = new PassedExecution(compilation->compilation, *program);
  return {};
}

Result<void> createBurst(abi::Compilation* compilation, abi::Burst** burst) {
  if (burst) *burst = nullptr;
  NNSL_NOT_NULL(compilation, burst);
  NNSL_ASSIGN(auto compiled, api::finished(*compilation));
  *burst = new BurstHandle(std::move(compiled));
  return {};
}

const Shape* computedShape(abi::Execution* execution, int32_t position) {
  const PassedExecution* passed = PassedExecution::of(execution);
  return passed ? passed->computedShape(position) : nullptr;
}

}  // namespace

NNSL_EXPORT int ANeuralNetworksExecution_create(abi::Compilation* compilation,
                                                abi::Execution** execution) {
  if (compilation && compilation->compilation && execution) {
    if (const LibraryProgram* program = findPassable(*compilation->compilation))
      return api::slot<createPassed>(compilation, program, execution);
  }
  return kTable.Execution_create(compilation, execution);
}

NNSL_EXPORT void ANeuralNetworksExecution_free(abi::Execution* execution) {
  if (execution && execution->isPassed) {
    delete static_cast<PassedExecution*>(execution);
  } else {
    delete execution;
  }
}

NNSL_EXPORT int ANeuralNetworksBurst_create(abi::Compilation* compilation, abi::Burst** burst) {
  return api::slot<createBurst>(compilation, burst);
}

NNSL_EXPORT void ANeuralNetworksBurst_free(abi::Burst* burst) {
  delete static_cast<BurstHandle*>(burst);
}

NNSL_EXPORT int ANeuralNetworksExecution_setReusable(abi::Execution* execution, bool reusable) {
  PassedExecution* passed = PassedExecution::of(execution);
  if (passed && passed->passReusable(reusable)) return 0;
  return callInRuntime(kTable.Execution_setReusable, execution, reusable);
}

NNSL_EXPORT int ANeuralNetworksExecution_enableInputAndOutputPadding(abi::Execution* execution,
                                                                     bool allowed) {
  PassedExecution* passed = PassedExecution::of(execution);
  if (passed && passed->passPadding(allowed)) return 0;
  return callInRuntime(kTable.Execution_enableInputAndOutputPadding, execution, allowed);
}

NNSL_EXPORT int ANeuralNetworksExecution_compute(abi::Execution* execution) {
  PassedExecution* passed = PassedExecution::of(execution);
  if (passed && passed->passStart()) return passed->compute(nullptr);
  return callInRuntime(kTable.Execution_compute, execution);
}

NNSL_EXPORT int ANeuralNetworksExecution_burstCompute(abi::Execution* execution,
                                                      abi::Burst* burst) {
  PassedExecution* passed = PassedExecution::of(execution);
  if (passed && burst && passed->belongsTo(*burst) && !burst->isBusy.exchange(true)) {
    const bool hasStarted = passed->passStart();
    const int code = hasStarted ? passed->compute(static_cast<BurstHandle*>(burst)) : 0;
    burst->isBusy.store(false, std::memory_order_release);
    if (hasStarted) return code;
  }
  return callInRuntime(kTable.Execution_burstCompute, execution, burst);
}

NNSL_EXPORT int ANeuralNetworksExecution_getOutputOperandRank(abi::Execution* execution,
                                                              int32_t position, uint32_t* rank) {
  const Shape* shape = computedShape(execution, position);
  if (!shape || !rank)
    return callInRuntime(kTable.Execution_getOutputOperandRank, execution, position, rank);
  *rank = shape->rank();
  return 0;
}

NNSL_EXPORT int ANeuralNetworksExecution_getOutputOperandDimensions(abi::Execution* execution,
                                                                    int32_t position,
                                                                    uint32_t* dimensions) {
  const Shape* shape = computedShape(execution, position);
  if (!shape || !dimensions || shape->rank() == 0) {
    return callInRuntime(kTable.Execution_getOutputOperandDimensions, execution, position,
                         dimensions);
  }
  std::copy(shape->begin(), shape->end(), dimensions);
  return 0;
}

}  // namespace nnsl::ndk
