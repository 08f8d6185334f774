// Each kind of node as one of QNN's operations.
#include <cmath>

#include "backends/qnn/description.h"

namespace nnsl::qnn {
namespace {

using npu::Kind;

Scalar count(uint32_t value) { return {DataType::Uint32, value}; }
Scalar integer(int32_t value) { return {DataType::Int32, uint32_t(value)}; }
Scalar flag(bool value) { return {DataType::Bool, value}; }
Scalar real(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return {DataType::Float32, bits};
}

const char* typeOf(const npu::Node& node, const Tensor& input, const Tensor& output) {
  static const auto& kTypes = *new std::map<Kind, const char*>{
      {Kind::Abs, "ElementWiseAbs"},
      {Kind::Exp, "ElementWiseExp"},
      {Kind::Floor, "ElementWiseFloor"},
      {Kind::Log, "ElementWiseLog"},
      {Kind::Neg, "ElementWiseNeg"},
      {Kind::Not, "ElementWiseNot"},
      {Kind::Rsqrt, "ElementWiseRsqrt"},
      {Kind::Sin, "ElementWiseSin"},
      {Kind::Sqrt, "ElementWiseSquareRoot"},
      {Kind::Add, "ElementWiseAdd"},
      {Kind::Sub, "ElementWiseSubtract"},
      {Kind::Mul, "ElementWiseMultiply"},
      {Kind::Div, "ElementWiseDivide"},
      {Kind::Max, "ElementWiseMaximum"},
      {Kind::Min, "ElementWiseMinimum"},
      {Kind::Pow, "ElementWisePower"},
      {Kind::And, "ElementWiseAnd"},
      {Kind::Or, "ElementWiseOr"},
      {Kind::Select, "ElementWiseSelect"},
      {Kind::Equal, "ElementWiseEqual"},
      {Kind::NotEqual, "ElementWiseNotEqual"},
      {Kind::Greater, "ElementWiseGreater"},
      {Kind::GreaterEqual, "ElementWiseGreaterEqual"},
      {Kind::Less, "ElementWiseLess"},
      {Kind::LessEqual, "ElementWiseLessEqual"},
      {Kind::Convolution, "Conv2d"},
      {Kind::DepthwiseConvolution, "DepthWiseConv2d"},
      {Kind::TransposedConvolution, "TransposeConv2d"},
      {Kind::AveragePool, "PoolAvg2d"},
      {Kind::MaxPool, "PoolMax2d"},
      {Kind::Matmul, "MatMul"},
      {Kind::L2Normalize, "L2Norm"},
      {Kind::Mean, "ReduceMean"},
      {Kind::Sum, "ReduceSum"},
      {Kind::ArgMax, "Argmax"},
      {Kind::ArgMin, "Argmin"},
      {Kind::Concatenate, "Concat"},
      {Kind::Slice, "StridedSlice"},
  };
  if (node.kind == Kind::Clip) return std::isinf(node.reals[1]) ? "Relu" : "ReluMinMax";
  if (node.kind == Kind::Convert) {
    const bool from = isQuant8(input.type), to = isQuant8(output.type);
    return from && to ? "Convert" : from ? "Dequantize" : to ? "Quantize" : "Cast";
  }
  const auto found = kTypes.find(node.kind);
  return found == kTypes.end() ? toString(node.kind) : found->second;
}

}  // namespace

Result<void> Description::add(const npu::Node& node) {
  Operation operation{typeOf(node, graph_.tensor(node.inputs[0]), graph_.tensor(node.output)),
                      concat("n", operations.size()),
                      {},
                      0,
                      {},
                      {}};
  for (const npu::Id input : node.inputs)
    operation.inputs.push_back(indexOf(input, TensorRole::Input));
  operation.output = indexOf(node.output, TensorRole::Output);
  operations.push_back(std::move(operation));
  const bool pads =
      node.kind != Kind::TransposedConvolution || (node.integers[1] >= 0 && node.integers[3] >= 0);
  NNSL_CHECK(pads, "QNN takes no negative padding");
  addParameters(node);
  return {};
}

void Description::addParameters(const npu::Node& node) {
  const npu::Integers& numbers = node.integers;
  const Tensor& input = graph_.tensor(node.inputs[0]);
  const uint32_t rank = input.shape.rank();
  auto& scalars = operations.back().scalars;
  const auto pair = [&](const char* name, size_t first) {
    addList(name, {2}, {numbers[first], numbers[first + 1]});
  };
  if (node.kind >= Kind::Convolution && node.kind <= Kind::MaxPool) {
    addList("pad_amount", {2, 2}, {numbers.begin(), numbers.begin() + 4});
    pair("stride", 4);
  }
  switch (node.kind) {
    case Kind::Clip:
      if (!std::isinf(node.reals[1]))
        scalars = {{"min_value", real(node.reals[0])}, {"max_value", real(node.reals[1])}};
      break;
    case Kind::Convolution:
      scalars = {{"group", count(numbers[8])}};
      [[fallthrough]];
    case Kind::DepthwiseConvolution:
      return pair("dilation", 6);
    case Kind::AveragePool:
      scalars = {{"count_pad_for_edges", flag(false)}};
      [[fallthrough]];
    case Kind::MaxPool:
      return pair("filter_size", 6);
    case Kind::ResizeBilinear:
      scalars = {{"align_corners", flag(numbers[0])}, {"half_pixel_centers", flag(numbers[1])}};
      break;
    case Kind::Matmul:
      scalars = {{"transpose_in0", flag(numbers[0])}, {"transpose_in1", flag(numbers[1])}};
      break;
    case Kind::Softmax:
      scalars = {{"axis", count(rank - 1)}, {"beta", real(node.reals[0])}};
      break;
    case Kind::L2Normalize:
      scalars = {{"axis", count(rank - 1)}, {"epsilon", real(1e-6f)}};
      break;
    case Kind::Mean:
    case Kind::Sum:
    case Kind::ReduceMax:
    case Kind::ReduceMin:
      scalars = {{"keep_dims", flag(true)}};
      return addList("axes", {uint32_t(numbers.size())}, numbers);
    case Kind::ArgMax:
    case Kind::ArgMin:
      scalars = {{"axis", count(numbers[0])}, {"keep_dims", flag(false)}};
      break;
    case Kind::Transpose:
      return addList("perm", {rank}, numbers);
    case Kind::Concatenate:
      scalars = {{"axis", count(numbers[0])}};
      break;
    case Kind::Gather:
      scalars = {{"axis", integer(numbers[0])}};
      break;
    case Kind::Slice:
      return addList("ranges", {rank, 3}, numbers, DataType::Int32);
    case Kind::Pad: {
      const float value = node.reals[0];
      scalars = {{"scheme", count(0)},
                 {"pad_constant_value",
                  isQuant8(input.type) ? integer(std::lround(value / input.scale) + input.zeroPoint)
                                       : real(value)}};
      return addList("pad_amount", {rank, 2}, numbers);
    }
    default:
      break;
  }
}

}  // namespace nnsl::qnn
