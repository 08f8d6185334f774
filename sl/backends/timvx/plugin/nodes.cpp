// Maps each kind of node to one of TIM-VX's operations. TIM-VX counts axes from the innermost, so
// every list by axis is reversed here, and its pairs are (x, y).
#include "nodes.h"

#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "packing.h"
#include "tim/vx/ops.h"

// NXP's images up to 6.1.1 have a TIM-VX without PadV2. Its Pad takes only a whole number to pad
// with.
#if __has_include("tim/vx/ops/pad_v2.h")
#define NNSL_HAS_PAD_V2
#endif

namespace nnsl::timvx {
namespace {

using namespace tim::vx;
using npu::Kind;
using Operation = std::shared_ptr<tim::vx::Operation>;

using Pair = std::array<uint32_t, 2>;

Pair pairOf(int32_t x, int32_t y) { return {uint32_t(x), uint32_t(y)}; }
Pair stridesOf(const npu::WindowPlacement& window) {
  return pairOf(window.strideX, window.strideY);
}

std::array<uint32_t, 4> paddingOf(const npu::WindowPlacement& window) {
  return {uint32_t(window.padLeft), uint32_t(window.padRight), uint32_t(window.padTop),
          uint32_t(window.padBottom)};
}

// Returns one field of each axis's entry, innermost axis first.
template <typename T, typename Entry>
std::vector<T> innermostFirst(const std::vector<Entry>& entries, int32_t Entry::* field) {
  std::vector<T> list;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry)
    list.push_back((*entry).*field);
  return list;
}

class OperationFactory {
 public:
  OperationFactory(Graph& graph, const GraphView& view, const NodeView& node)
      : graph_(graph), view_(view), node_(node) {}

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

  // These convert the node's axes to TIM-VX's numbering.
  int32_t flipped(int32_t axis) const { return int32_t(input(0).dimensions.count) - 1 - axis; }
  int32_t axis() const { return flipped(unpack<npu::AxisParameters>(node_).axis); }
  template <typename T>
  std::vector<T> flipped(const std::vector<int32_t>& axes) const {
    std::vector<T> list;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) list.push_back(flipped(*axis));
    return list;
  }

  Operation clip() const {
    const auto [low, high] = unpack<npu::ClipParameters>(node_);
    if (low == 0 && std::isinf(high)) return create<ops::Relu>();
    if (low == 0 && high == 6) return create<ops::Relu6>();
    if (low == -1 && high == 1) return create<ops::Relu1>();
    return create<ops::Clip>(low, high);
  }

  Operation convolution() const {
    const auto conv = unpack<npu::ConvolutionParameters>(node_);
    const auto padding = paddingOf(conv.window);
    const Pair strides = stridesOf(conv.window), dilation = pairOf(conv.dilationX, conv.dilationY);
    // Conv2d is depthwise unless its multiplier is 0.
    if (node_.kind == Kind::DepthwiseConvolution) {
      const int32_t outputChannels = outputShape()[2];
      return create<ops::Conv2d>(padding, strides, dilation, outputChannels / conv.groups);
    }
    if (conv.groups > 1) return create<ops::GroupedConv2d>(padding, strides, dilation, conv.groups);
    return create<ops::Conv2d>(padding, strides, dilation, /*multiplier=*/0);
  }

  Operation transposedConvolution() const {
    const npu::WindowPlacement window = unpack<npu::ConvolutionParameters>(node_).window;
    const auto filter = shapeOf(input(1));
    const int32_t outputChannels = filter[3];
    return create<ops::DeConv2d>(outputChannels, PadType::AUTO, Pair{filter[0], filter[1]},
                                 stridesOf(window), /*output_padding=*/Pair{}, paddingOf(window),
                                 /*group=*/1u);
  }

  Operation pool(PoolType type) const {
    const auto pool = unpack<npu::PoolParameters>(node_);
    return create<ops::Pool2d>(type, paddingOf(pool.window), pairOf(pool.width, pool.height),
                               stridesOf(pool.window));
  }

  Operation resizeBilinear() const {
    const auto resize = unpack<npu::ResizeParameters>(node_);
    const int width = outputShape()[0], height = outputShape()[1];
    return create<ops::Resize>(ResizeType::BILINEAR, /*factor=*/0.0f, resize.alignCorners,
                               resize.halfPixelCenters, height, width);
  }

  Operation matmul() const {
    const auto matmul = unpack<npu::MatmulParameters>(node_);
    return create<ops::Matmul>(matmul.transposeLeft, matmul.transposeRight);
  }

  template <typename Type>
  Operation reduction() const {
    return create<Type>(flipped<int32_t>(unpack<npu::ReductionParameters>(node_).axes),
                        /*keep_dims=*/true);
  }

  Operation transpose() const {
    return create<ops::Transpose>(
        flipped<uint32_t>(unpack<npu::TransposeParameters>(node_).permutation));
  }

  Operation slice() const {
    using npu::SliceRange;
    const auto ranges = unpack<npu::SliceParameters>(node_).ranges;
    constexpr int32_t kNoMask = 0;
    return create<ops::StridedSlice>(innermostFirst<int32_t>(ranges, &SliceRange::start),
                                     innermostFirst<int32_t>(ranges, &SliceRange::end),
                                     innermostFirst<int32_t>(ranges, &SliceRange::step), kNoMask,
                                     kNoMask, kNoMask);
  }

  Operation pad() const {
#ifdef NNSL_HAS_PAD_V2
    const auto pad = unpack<npu::PadParameters>(node_);
    return create<ops::PadV2>(innermostFirst<uint32_t>(pad.amounts, &npu::PadAmount::before),
                              innermostFirst<uint32_t>(pad.amounts, &npu::PadAmount::after),
                              pad.value);
#else
    throw std::runtime_error("this release of TIM-VX has no PadV2");
#endif
  }

  Graph& graph_;
  const GraphView& view_;
  const NodeView& node_;
};

Operation OperationFactory::make() const {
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
    case Kind::Clip: return clip();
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
    case Kind::Convolution: return convolution();
    case Kind::DepthwiseConvolution: return convolution();
    case Kind::TransposedConvolution: return transposedConvolution();
    case Kind::AveragePool: return pool(PoolType::AVG_ANDROID);
    case Kind::MaxPool: return pool(PoolType::MAX);
    case Kind::ResizeBilinear: return resizeBilinear();
    case Kind::FullyConnected: return create<ops::FullyConnected>(/*axis=*/0u, outputShape()[0]);
    case Kind::Matmul: return matmul();
    case Kind::Softmax: return create<ops::Softmax>(unpack<npu::SoftmaxParameters>(node_).beta, /*axis=*/0);
    case Kind::L2Normalize: return create<ops::L2Normalization>(/*axis=*/0);
    case Kind::Mean: return reduction<ops::ReduceMean>();
    case Kind::Sum: return reduction<ops::ReduceSum>();
    case Kind::ReduceMax: return reduction<ops::ReduceMax>();
    case Kind::ReduceMin: return reduction<ops::ReduceMin>();
    case Kind::ArgMax: return create<ops::ArgMax>(axis());
    case Kind::ArgMin: return create<ops::ArgMin>(axis());
    case Kind::Reshape: return create<ops::Reshape>(outputShape());
    case Kind::Transpose: return transpose();
    case Kind::Concatenate: return create<ops::Concat>(uint32_t(axis()), int(node_.inputs.count));
    case Kind::Gather: return create<ops::Gather>(axis());
    case Kind::Slice: return slice();
    case Kind::Pad: return pad();
  }
  // clang-format on
  throw std::runtime_error("the plug-in does not know a kind of node");
}

}  // namespace

std::shared_ptr<tim::vx::Operation> createOperation(tim::vx::Graph& graph, const GraphView& view,
                                                    const NodeView& node) {
  return OperationFactory(graph, view, node).make();
}

#ifndef NNSL_HAS_PAD_V2
extern "C" [[gnu::visibility("default")]] bool nnsl_timvxLacksKind(Kind kind) {
  return kind == Kind::Pad;
}
#endif

}  // namespace nnsl::timvx
