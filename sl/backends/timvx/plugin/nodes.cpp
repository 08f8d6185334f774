#include "nodes.h"

#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "tim/vx/ops.h"

namespace nnsl::timvx {
namespace {

using namespace tim::vx;
using npu::Kind;
using Operation = std::shared_ptr<tim::vx::Operation>;

// TIM-VX counts axes from the fastest.
class Maker {
 public:
  Maker(Graph& graph, const GraphView& view, const NodeView& node)
      : graph_(graph),
        view_(view),
        node_(node),
        numbers_(node.integers.begin(), node.integers.end()),
        rank_(input(0).dimensions.count) {}

  Operation make() const;

 private:
  template <typename Type, typename... Arguments>
  Operation create(Arguments... arguments) const {
    return graph_.CreateOperation<Type>(arguments...);
  }

  const TensorView& input(size_t position) const {
    return view_.tensors.items[node_.inputs.items[position]];
  }
  std::vector<uint32_t> outputShape() const { return shapeOf(view_.tensors.items[node_.output]); }
  int32_t axis(size_t position) const { return rank_ - 1 - numbers_.at(position); }
  std::array<uint32_t, 2> pair(size_t first) const {
    return {uint32_t(numbers_.at(first + 1)), uint32_t(numbers_.at(first))};
  }
  std::array<uint32_t, 4> padding() const {
    return {pair(2)[1], pair(2)[0], pair(0)[1], pair(0)[0]};
  }

  template <typename T>
  std::vector<T> axes() const {
    std::vector<T> list;
    for (size_t position = numbers_.size(); position-- > 0;) list.push_back(axis(position));
    return list;
  }

  // One of the numbers that each axis has.
  template <typename T>
  std::vector<T> column(size_t index) const {
    std::vector<T> list;
    for (size_t each = rank_; each-- > 0;)
      list.push_back(numbers_.at(each * numbers_.size() / rank_ + index));
    return list;
  }

  Operation clip(float low, float high) const {
    if (low == 0 && std::isinf(high)) return create<ops::Relu>();
    if (low == 0 && high == 6) return create<ops::Relu6>();
    return low == -1 && high == 1 ? create<ops::Relu1>() : create<ops::Clip>(low, high);
  }

  Operation transposedConvolution() const {
    const auto filter = shapeOf(input(1));
    return create<ops::DeConv2d>(int32_t(filter[3]), PadType::AUTO,
                                 std::array{filter[0], filter[1]}, pair(4),
                                 std::array<uint32_t, 2>{}, padding(), 1u);
  }

  Graph& graph_;
  const GraphView& view_;
  const NodeView& node_;
  std::vector<int32_t> numbers_;
  size_t rank_;
};

Operation Maker::make() const {
  // clang-format off
  switch (node_.kind) {
    case Kind::Abs: return create<ops::Abs>();
    case Kind::Exp: return create<ops::Exp>();
    case Kind::Floor: return create<ops::Floor>();
    case Kind::Log: return create<ops::Log>();
    case Kind::Neg: return create<ops::Neg>();
    case Kind::Not: return create<ops::LogicalNot>();
    case Kind::Rsqrt: return create<ops::Rsqrt>();
    case Kind::Sin: return create<ops::Sin>();
    case Kind::Sqrt: return create<ops::Sqrt>();
    case Kind::HardSwish: return create<ops::HardSwish>();
    case Kind::Sigmoid: return create<ops::Sigmoid>();
    case Kind::Tanh: return create<ops::Tanh>();
    case Kind::Clip: return clip(node_.reals.items[0], node_.reals.items[1]);
    case Kind::Convert: return create<ops::DataConvert>();
    case Kind::Cast: return create<ops::Cast>();
    case Kind::Add: return create<ops::Add>();
    case Kind::Sub: return create<ops::Sub>();
    case Kind::Mul: return create<ops::Multiply>();
    case Kind::Div: return create<ops::Div>();
    case Kind::Max: return create<ops::Maximum>();
    case Kind::Min: return create<ops::Minimum>();
    case Kind::Pow: return create<ops::Pow>();
    case Kind::And: return create<ops::LogicalAnd>();
    case Kind::Or: return create<ops::LogicalOr>();
    case Kind::Select: return create<ops::Select>();
    case Kind::Equal: return create<ops::Equal>();
    case Kind::NotEqual: return create<ops::NotEqual>();
    case Kind::Greater: return create<ops::Greater>();
    case Kind::GreaterEqual: return create<ops::GreaterOrEqual>();
    case Kind::Less: return create<ops::Less>();
    case Kind::LessEqual: return create<ops::LessOrEqual>();
    case Kind::Convolution:
      if (numbers_.at(8) > 1) return create<ops::GroupedConv2d>(padding(), pair(4), pair(6), numbers_[8]);
      return create<ops::Conv2d>(padding(), pair(4), pair(6), 0);
    case Kind::DepthwiseConvolution:
      return create<ops::Conv2d>(padding(), pair(4), pair(6), int32_t(outputShape()[2]) / numbers_.at(8));
    case Kind::TransposedConvolution: return transposedConvolution();
    case Kind::AveragePool: return create<ops::Pool2d>(PoolType::AVG_ANDROID, padding(), pair(6), pair(4));
    case Kind::MaxPool: return create<ops::Pool2d>(PoolType::MAX, padding(), pair(6), pair(4));
    case Kind::ResizeBilinear:
      return create<ops::Resize>(ResizeType::BILINEAR, 0.0f, numbers_.at(0) != 0, numbers_.at(1) != 0,
                                 int(outputShape()[1]), int(outputShape()[0]));
    case Kind::FullyConnected: return create<ops::FullyConnected>(0u, outputShape()[0]);
    case Kind::Matmul: return create<ops::Matmul>(numbers_.at(0) != 0, numbers_.at(1) != 0);
    case Kind::Softmax: return create<ops::Softmax>(node_.reals.items[0], 0);
    case Kind::L2Normalize: return create<ops::L2Normalization>(0);
    case Kind::Mean: return create<ops::ReduceMean>(axes<int32_t>(), true);
    case Kind::Sum: return create<ops::ReduceSum>(axes<int32_t>(), true);
    case Kind::ReduceMax: return create<ops::ReduceMax>(axes<int32_t>(), true);
    case Kind::ReduceMin: return create<ops::ReduceMin>(axes<int32_t>(), true);
    case Kind::ArgMax: return create<ops::ArgMax>(axis(0));
    case Kind::ArgMin: return create<ops::ArgMin>(axis(0));
    case Kind::Reshape: return create<ops::Reshape>(outputShape());
    case Kind::Transpose: return create<ops::Transpose>(axes<uint32_t>());
    case Kind::Concatenate: return create<ops::Concat>(uint32_t(axis(0)), int(node_.inputs.count));
    case Kind::Gather: return create<ops::Gather>(axis(0));
    case Kind::Slice:
      return create<ops::StridedSlice>(column<int32_t>(0), column<int32_t>(1), column<int32_t>(2), 0, 0, 0);
    case Kind::Pad: return create<ops::PadV2>(column<uint32_t>(0), column<uint32_t>(1), node_.reals.items[0]);
  }
  // clang-format on
  throw std::runtime_error("the plug-in does not know a kind of node");
}

}  // namespace

std::shared_ptr<tim::vx::Operation> createOperation(tim::vx::Graph& graph, const GraphView& view,
                                                    const NodeView& node) {
  return Maker(graph, view, node).make();
}

}  // namespace nnsl::timvx
