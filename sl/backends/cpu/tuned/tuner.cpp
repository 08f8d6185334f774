#include "backends/cpu/kernel.h"
namespace nnsl::cpu {
Result<std::unique_ptr<Tuner>> createTuner() { return opFailed("no tuned kernels were built"); }
}  // namespace nnsl::cpu
