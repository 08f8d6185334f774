// Takes the place of TIM-VX's header: see graph.h. It has each name that nodes.cpp uses.
#pragma once

#include "operation.h"

namespace tim::vx {

struct PadType {
  static constexpr Enumerator AUTO{"PadType::AUTO"};
};
struct ResizeType {
  static constexpr Enumerator BILINEAR{"ResizeType::BILINEAR"};
};
struct PoolType : Enumerator {
  static const PoolType AVG_ANDROID, MAX;
};
inline const PoolType PoolType::AVG_ANDROID{{"PoolType::AVG_ANDROID"}};
inline const PoolType PoolType::MAX{{"PoolType::MAX"}};

namespace ops {
// clang-format off
#define NNSL_NAMED(name) struct name { static constexpr const char* kName = #name; };
NNSL_NAMED(Abs) NNSL_NAMED(Add) NNSL_NAMED(ArgMax) NNSL_NAMED(ArgMin) NNSL_NAMED(Cast)
NNSL_NAMED(Clip) NNSL_NAMED(Concat) NNSL_NAMED(Conv2d) NNSL_NAMED(DataConvert) NNSL_NAMED(DeConv2d)
NNSL_NAMED(Div) NNSL_NAMED(Equal) NNSL_NAMED(Exp) NNSL_NAMED(Floor) NNSL_NAMED(FullyConnected)
NNSL_NAMED(Gather) NNSL_NAMED(Greater) NNSL_NAMED(GreaterOrEqual) NNSL_NAMED(GroupedConv2d)
NNSL_NAMED(HardSwish) NNSL_NAMED(L2Normalization) NNSL_NAMED(Less) NNSL_NAMED(LessOrEqual)
NNSL_NAMED(Log) NNSL_NAMED(LogicalAnd) NNSL_NAMED(LogicalNot) NNSL_NAMED(LogicalOr)
NNSL_NAMED(Matmul) NNSL_NAMED(Maximum) NNSL_NAMED(Minimum) NNSL_NAMED(Multiply) NNSL_NAMED(Neg)
NNSL_NAMED(NotEqual) NNSL_NAMED(PadV2) NNSL_NAMED(Pool2d) NNSL_NAMED(Pow) NNSL_NAMED(ReduceMax)
NNSL_NAMED(ReduceMean) NNSL_NAMED(ReduceMin) NNSL_NAMED(ReduceSum) NNSL_NAMED(Relu)
NNSL_NAMED(Relu1) NNSL_NAMED(Relu6) NNSL_NAMED(Reshape) NNSL_NAMED(Resize) NNSL_NAMED(Rsqrt)
NNSL_NAMED(Select) NNSL_NAMED(Sigmoid) NNSL_NAMED(Sin) NNSL_NAMED(Softmax) NNSL_NAMED(Sqrt)
NNSL_NAMED(StridedSlice) NNSL_NAMED(Sub) NNSL_NAMED(Tanh) NNSL_NAMED(Transpose)
#undef NNSL_NAMED
// clang-format on
}  // namespace ops
}  // namespace tim::vx
