// The operations that NNAPI's are lowered to. Each NPU's back end maps those that it has.
#pragma once

#include <cstdint>

namespace nnsl::npu {

// The comments give a node's integers. A window is: padding top, bottom, left, right; stride y, x.
// Images and filters are in the driver's layouts.
// clang-format off
#define NNSL_NPU_KINDS(X) \
  X(Abs) X(Exp) X(Floor) X(Log) X(Neg) X(Not) X(Rsqrt) X(Sin) X(Sqrt) \
  X(HardSwish) X(Sigmoid) X(Tanh) \
  X(Clip)                 /* its reals are the bounds */ \
  X(Convert)              /* the same real values in another type */ \
  X(Cast)                 /* between floats, and int32 or booleans */ \
  X(Add) X(Sub) X(Mul) X(Div) X(Max) X(Min) X(Pow) X(And) X(Or) X(Select) \
  X(Equal) X(NotEqual) X(Greater) X(GreaterEqual) X(Less) X(LessEqual) \
  X(Convolution)          /* window, dilation y, x, groups */ \
  X(DepthwiseConvolution) /* the same */ \
  X(TransposedConvolution) /* the same */ \
  X(AveragePool) X(MaxPool) /* window, size y, x */ \
  X(ResizeBilinear)       /* align corners, half-pixel centers */ \
  X(FullyConnected) \
  X(Matmul)               /* whether the left, and the right, is transposed */ \
  X(Softmax)              /* on the last axis; its real is beta */ \
  X(L2Normalize)          /* on the last axis */ \
  X(Mean) X(Sum) X(ReduceMax) X(ReduceMin) /* axes, which are kept */ \
  X(ArgMax) X(ArgMin)     /* the axis, which is dropped */ \
  X(Reshape) \
  X(Transpose)            /* for each axis, the input's that it comes from */ \
  X(Concatenate) X(Gather) /* axis */ \
  X(Slice)                /* for each axis: start, end, step */ \
  X(Pad)                  /* for each axis: before, after; its real is the value */
// clang-format on

#define NNSL_ENUMERATOR(name) name,
enum class Kind : uint32_t { NNSL_NPU_KINDS(NNSL_ENUMERATOR) };
#undef NNSL_ENUMERATOR

inline const char* toString(Kind kind) {
#define NNSL_NAME(name) #name,
  constexpr const char* kNames[]{NNSL_NPU_KINDS(NNSL_NAME)};
#undef NNSL_NAME
  return kNames[static_cast<uint32_t>(kind)];
}

}  // namespace nnsl::npu
