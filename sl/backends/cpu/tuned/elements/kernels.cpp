// Chooses among this folder's kernels by the type of the operation.
#include "backends/cpu/tuned/elements/kernels.h"

#include "backends/cpu/elementwise.h"

namespace nnsl::cpu {

TunedKernelPtr tuneElementOperation(const Operands& op, const Machine& machine) {
  using Op = OperationType;
  if (isElementwise(op)) return tuneChain({{&op, 1}, op.operation()}, machine);
  switch (op.type()) {
    case Op::GATHER:
    case Op::EMBEDDING_LOOKUP:
      return tuneGather(op, machine);
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return tuneNearestResize(op, machine);
    case Op::RESIZE_BILINEAR:
      return tuneBilinearResize(op, machine);
    case Op::MEAN:
    case Op::REDUCE_ALL:
    case Op::REDUCE_ANY:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
    case Op::REDUCE_PROD:
    case Op::REDUCE_SUM:
      return tuneReduction(op, machine);
    case Op::ARGMAX:
    case Op::ARGMIN:
      return tuneArgExtreme(op, machine);
    case Op::TOPK_V2:
      return tuneTopK(op, machine);
    case Op::SOFTMAX:
    case Op::LOG_SOFTMAX:
    case Op::L2_NORMALIZATION:
    case Op::INSTANCE_NORMALIZATION:
      return tuneNormalization(op, machine);
    case Op::LOCAL_RESPONSE_NORMALIZATION:
      return tuneLocalResponse(op, machine);
    default:
      return tuneMovement(op, machine);
  }
}

}  // namespace nnsl::cpu
