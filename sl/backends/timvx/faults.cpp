// The known faults of TIM-VX and its driver. All were found on the simulator, whose driver is not a
// board's, so only a fault of TIM-VX itself is assumed to exist on hardware too, and one that
// gives wrong numbers without any message and costs only a copy to avoid.
// tests/npu/fault_cases.py provokes each one.
#include "backends/timvx/faults.h"

#include <set>

namespace nnsl::timvx {
namespace {

using namespace types;
using npu::FaultScope;
using npu::Kind;
using npu::NodeInGraph;

bool computesOnInt32(const NodeInGraph& at) {
  return at.reads(kInt32) && groupOf(at.node.kind) != npu::KindGroup::Movement &&
         !at.is({Kind::Cast});
}

bool copiesInt32(const NodeInGraph& at) {
  return at.is({Kind::Reshape}) && at.reads(kInt32) &&
         at.graph.role(at.node.output) == npu::Role::Output;
}

bool isNarrowMatmul(const NodeInGraph& at) { return at.is({Kind::Matmul}) && !at.reads(kFloat32); }

// For these sizes TIM-VX picks a vectorized kernel, which exists only without transposes.
bool isAlignedMatmul(const NodeInGraph& at) {
  if (!at.is({Kind::Matmul})) return false;
  const auto& matmul = at.node.get<npu::MatmulParameters>();
  const Shape& left = at.in(0).shape;
  const uint32_t rows = left[left.rank() - 2], depth = left.last(), columns = at.in(1).shape.last();
  return !matmul.transposeLeft && !matmul.transposeRight && rows % 4 == 0 && depth % 4 == 0 &&
         columns % 4 == 0;
}

bool gathersNarrowElements(const NodeInGraph& at) {
  if (!at.is({Kind::Gather}) || elementSize(at.in().type) == 4) return false;
  const Shape& shape = at.in().shape;
  return shape.count(at.node.get<npu::AxisParameters>().axis + 1, shape.rank()) == 1;
}

bool transposesUnitAxis(const NodeInGraph& at) {
  if (!at.is({Kind::Transpose}) || elementSize(at.in().type) != 4) return false;
  const npu::Integers failing[]{{1, 3, 0, 2}, {1, 3, 2, 0}, {2, 0, 3, 1}, {2, 1, 3, 0}};
  const npu::Integers& permutation = at.node.get<npu::TransposeParameters>().permutation;
  const Shape& shape = at.in().shape;
  return std::count(shape.begin(), shape.end(), 1u) == 1 &&
         std::count(std::begin(failing), std::end(failing), permutation) > 0;
}

bool slicesRearrangedTensor(const NodeInGraph& at) {
  return at.is({Kind::Slice}) && (at.follows(Kind::Reshape) || at.follows(Kind::Transpose));
}

// Returns the first axis that is larger than 1, or else the last.
uint32_t outermostAxisOf(const Shape& shape) {
  uint32_t axis = 0;
  while (axis + 1 < shape.rank() && shape[axis] == 1) ++axis;
  return axis;
}

// TIM-VX makes a view instead of a copy if a slice is contiguous, that is, if it cuts only the
// outermost axis that is larger than 1, and takes every element of its range.
bool isView(const npu::LoweredGraph& graph, npu::TensorId id) {
  const npu::Node* slice = graph.producer(id);
  if (!slice || slice->kind != Kind::Slice) return false;
  const Shape &whole = graph.tensor(slice->inputs[0]).shape, &part = graph.tensor(id).shape;
  const uint32_t axis = outermostAxisOf(whole);
  return slice->get<npu::SliceParameters>().ranges[axis].step == 1 &&
         whole.count(axis + 1, whole.rank()) == part.count(axis + 1, part.rank());
}

// The driver loses a view's size or offset when a node on either side of it reshapes it, as many do
// internally. So the lowering gathers instead. Where a gather has its own limits, the view is
// made, but only element-wise arithmetic may read it, and that includes the lowering's copy.
bool makesOrRearrangesView(const NodeInGraph& at) {
  if (groupOf(at.node.kind) == npu::KindGroup::Arithmetic) return false;
  if (isView(at.graph, at.node.output)) {
    constexpr size_t kLongestGatheredRow = 65535;
    const Shape& shape = at.in().shape;
    const size_t rowSize = shape.count(outermostAxisOf(shape) + 1, shape.rank());
    if (!at.reads(kReal) || rowSize <= kLongestGatheredRow) return true;
  }
  return std::any_of(at.node.inputs.begin(), at.node.inputs.end(),
                     [&](npu::TensorId input) { return isView(at.graph, input); });
}

bool mergesPadding(const NodeInGraph& at) {
  const bool isWindow = groupOf(at.node.kind) == npu::KindGroup::SlidingWindow;
  return (isWindow || at.is({Kind::Reshape})) && at.comesFrom(Kind::Pad);
}

bool sharesPaddedOutput(const NodeInGraph& at) {
  return at.is({Kind::Pad}) && at.graph.role(at.node.output) == npu::Role::Output &&
         !at.graph.readers(at.node.output).empty();
}

// The driver lets the node before a conversion write the converted type at once. That also loses a
// fused activation, if the first 8-bit range did its work. A maximum, which is also the lowering's
// copy, stays within the range of its inputs.
bool losesClamping(const NodeInGraph& at) {
  const bool dequantizes =
      at.is({Kind::Convert}) && at.reads(kQuant8) && kFloat.contains(at.out().type);
  if (!dequantizes && !at.widensRange()) return false;
  const npu::Node* before = at.computedBy();
  return before && before->kind != Kind::Max;
}

// If a concatenation is along the outermost axis, or the next one after an axis of 1, TIM-VX places
// its inputs inside its output. That loses an input which another node also reads or reshapes.
// TIM-VX has a switch for this, but on Android it is a property that only root may set. The next
// fault needs int32 to be placed so, and gives each input a gather of its own.
bool concatenatesInPlace(const NodeInGraph& at) {
  if (!at.is({Kind::Concatenate}) || at.reads(kInt32)) return false;
  const int32_t axis = at.node.get<npu::AxisParameters>().axis;
  return axis == 0 || (axis == 1 && at.out().shape[0] == 1);
}

// Only gathers that write straight into their places in a list are exact.
bool copiesToJoinInt32(const NodeInGraph& at) {
  if (!at.is({Kind::Concatenate}) || !at.reads(kInt32)) return false;
  const auto isGathered = [&](npu::TensorId input) {
    const npu::Node* before = at.graph.producer(input);
    return before && before->kind == Kind::Gather;
  };
  return at.out().shape.rank() > 1 ||
         !std::all_of(at.node.inputs.begin(), at.node.inputs.end(), isGathered);
}

bool padsWithNegativeValue(const NodeInGraph& at) {
  return at.is({Kind::Pad}) && at.reads(kQuant8) && at.node.get<npu::PadParameters>().value < 0;
}

bool resizesUnevenly(const NodeInGraph& at) {
  if (!at.is({Kind::ResizeBilinear}) || !at.reads(kQuant8)) return false;
  const Shape &from = at.in().shape, &to = at.out().shape;
  if (to[3] < from[3]) return from[3] < 2 * to[3];
  const uint32_t factor = to[3] / from[3];
  return at.node.get<npu::ResizeParameters>().halfPixelCenters && to[3] > from[3] &&
         (to[3] != factor * from[3] || to[2] != factor * from[2]);
}

// The driver's table of straight pieces is off by about 0.016 at the kink at -3.
bool isFineHardSwish(const NodeInGraph& at) {
  return at.is({Kind::HardSwish}) && at.reads(kQuant8) && at.out().scale < 0.01f &&
         npu::realRangeOf(at.in()).low < -2.5f;
}

// A transposed convolution leaves gaps if its stride is larger than its filter.
bool leavesGaps(const NodeInGraph& at) {
  if (!at.is({Kind::TransposedConvolution})) return false;
  const npu::WindowPlacement& window = at.node.get<npu::ConvolutionParameters>().window;
  const uint32_t filterHeight = at.in(1).shape[2], filterWidth = at.in(1).shape[3];
  return uint32_t(window.strideY) > filterHeight || uint32_t(window.strideX) > filterWidth;
}

// The driver loses a slice when it rearranges the image, as it does for a stride, a batch or a
// small result. TIM-VX slices the image for the groups, so the lowering does that itself instead.
bool rearrangesSlicedImage(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution})) return false;
  const auto& conv = at.node.get<npu::ConvolutionParameters>();
  return conv.groups > 1 ||
         (at.follows(Kind::Slice) && (conv.window.isStrided() || at.in().shape[0] > 1));
}

bool transposesReshapedTranspose(const NodeInGraph& at) {
  return at.is({Kind::Transpose}) && at.reads(kReal) && at.follows(Kind::Reshape) &&
         NodeInGraph{at.graph, *at.graph.producer(at.node.inputs[0])}.follows(Kind::Transpose);
}

// The driver keeps only one of two transposes of the same memory, even if their shapes differ.
bool transposesAnotherShape(const NodeInGraph& at) {
  if (!at.is({Kind::Transpose}) || !at.reads(kReal)) return false;
  const npu::TensorId memory = at.sourcePast({Kind::Reshape});
  const auto isTwin = [&](const npu::Node& other) {
    return other.kind == Kind::Transpose && other.inputs[0] != at.node.inputs[0] &&
           other.get<npu::TransposeParameters>().permutation ==
               at.node.get<npu::TransposeParameters>().permutation;
  };
  // The lowering merges reshapes in a row, so only one can lie between the memory and a transpose.
  for (const npu::Node* reader : at.graph.readers(memory)) {
    if (isTwin(*reader)) return true;
    if (reader->kind != Kind::Reshape) continue;
    for (const npu::Node* next : at.graph.readers(reader->output))
      if (isTwin(*next)) return true;
  }
  return false;
}

bool alignsCornersOfBatch(const NodeInGraph& at) {
  return at.is({Kind::ResizeBilinear}) && at.reads(kQuant8) && at.in().shape[0] > 1 &&
         at.node.get<npu::ResizeParameters>().alignCorners;
}

bool hasUnequalStrides(const NodeInGraph& at) {
  if (!at.is({Kind::DepthwiseConvolution})) return false;
  const auto& conv = at.node.get<npu::ConvolutionParameters>();
  return conv.window.strideY != conv.window.strideX || conv.dilationY != conv.dilationX ||
         (conv.window.strideY > 1 && conv.dilationY > 1);
}

bool padsOnlyRows(const NodeInGraph& at) {
  if (!at.is({Kind::DepthwiseConvolution})) return false;
  const npu::WindowPlacement& window = at.node.get<npu::ConvolutionParameters>().window;
  const bool hasOnlyRows = (window.padLeft == 0 && window.padRight == 0) || at.in().count() == 1;
  return (at.in(1).channels || at.reads(kFloat16)) && window.padTop > 0 && hasOnlyRows;
}

// The driver takes a window of the image's size for a global pool, even if it is padded.
bool padsGlobalAverage(const NodeInGraph& at) {
  if (!at.is({Kind::AveragePool}) || !at.isPaddedWindow()) return false;
  const auto& pool = at.node.get<npu::PoolParameters>();
  return uint32_t(pool.height) == at.in().shape[2] && uint32_t(pool.width) == at.in().shape[3];
}

bool padsPoolThatEndsEarly(const NodeInGraph& at) {
  if (!at.is({Kind::MaxPool})) return false;
  const auto& pool = at.node.get<npu::PoolParameters>();
  const auto endsEarly = [&](uint32_t axis, int64_t size, int64_t stride, int64_t padding) {
    return padding > 0 &&
           (at.out().shape[axis] - 1) * stride + size - padding < at.in().shape[axis];
  };
  return endsEarly(2, pool.height, pool.window.strideY, pool.window.padTop) ||
         endsEarly(3, pool.width, pool.window.strideX, pool.window.padLeft);
}

bool averagesSeparateAxes(const NodeInGraph& at) {
  if (!at.is({Kind::Mean}) || !at.reads(kFloat16)) return false;
  const auto& axes = at.node.get<npu::ReductionParameters>().axes;
  return size_t(axes.back() - axes.front()) >= axes.size();
}

bool averagesManyHalves(const NodeInGraph& at) {
  if (!at.is({Kind::AveragePool}) || !at.reads(kFloat16)) return false;
  const auto& pool = at.node.get<npu::PoolParameters>();
  return std::max(pool.height, pool.width) > 7;
}

// The driver merges conversions in a row, so the first one's input counts.
bool requantizesToFarLargerSteps(const NodeInGraph& at) {
  if (!at.is({Kind::Convert}) || !kQuant8.contains(at.out().type)) return false;
  const Tensor& source = at.graph.tensor(at.sourcePast({Kind::Convert}));
  return kInt8.contains(source.type) && at.out().scale > 128 * source.scale;
}

bool joinsResultTwice(const NodeInGraph& at) {
  if (!at.is({Kind::Concatenate})) return false;
  std::set<npu::TensorId> seen;
  for (size_t position = 0; position < at.node.inputs.size(); ++position) {
    const npu::TensorId source = at.sourcePast({Kind::Reshape}, position);
    if (at.graph.producer(source) && !seen.insert(source).second) return true;
  }
  return false;
}

// The driver takes the constant into the bias or the weights. The first result is then not clamped
// to its range, which also loses a fused activation if the range did its work. It even does so if
// the constant varies along another axis than the channels.
bool mergesConstantIntoLayer(const NodeInGraph& at) {
  if (!at.is({Kind::Add, Kind::Sub, Kind::Mul}) || !at.hasConstantOperand()) return false;
  const Shape& constant = at.in(at.in(0).data ? 0 : 1).shape;
  const bool isAlongOtherAxis = constant.rank() == 4 && constant.count() != constant[1];
  return (at.reads(kQuant8) || isAlongOtherAxis) &&
         at.appliesConstantTo({Kind::Convolution, Kind::DepthwiseConvolution,
                               Kind::TransposedConvolution, Kind::FullyConnected, Kind::Mean,
                               Kind::AveragePool});
}

// The driver merges a factor and an offset into one batch norm. It then loses the product's
// clamping and its other readers, and takes the first image's constants for a whole batch. It also
// merges two offsets, and aborts if a reshape lies between them.
bool scalesAndShifts(const NodeInGraph& at) {
  if (!at.is({Kind::Add})) return false;
  return at.appliesConstantTo({Kind::Mul}) ||
         (at.follows(Kind::Reshape) && at.appliesConstantTo({Kind::Add}));
}

// The driver moves the activation before the reshape, to merge it into the layer.
bool activatesReshapedLayer(const NodeInGraph& at) {
  if (!at.is({Kind::Clip}) || !at.follows(Kind::Reshape)) return false;
  const npu::Node* before = at.computedBy();
  return before && (groupOf(before->kind) == npu::KindGroup::SlidingWindow ||
                    before->kind == Kind::FullyConnected);
}

bool dilatesFarAlongOneAxis(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution}) || !at.reads(kQuant8)) return false;
  constexpr uint32_t kLongestSpan = 15;
  const auto& conv = at.node.get<npu::ConvolutionParameters>();
  const uint32_t rows = (at.in(1).shape[2] - 1) * conv.dilationY + 1,
                 columns = (at.in(1).shape[3] - 1) * conv.dilationX + 1;
  return conv.dilationY != conv.dilationX && std::max(rows, columns) > kLongestSpan;
}

bool squaresCopiedValues(const NodeInGraph& at) {
  if (!at.is({Kind::Mul}) || at.node.inputs[0] != at.node.inputs[1]) return false;
  const npu::Node* before = at.graph.producer(at.node.inputs[0]);
  return before && (groupOf(before->kind) == npu::KindGroup::Movement ||
                    NodeInGraph{at.graph, *before}.is({Kind::Min, Kind::Max, Kind::Convert}));
}

bool stridesOverWidePadding(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution, Kind::DepthwiseConvolution}) || !at.isStridedWindow())
    return false;
  const npu::WindowPlacement& window = at.node.get<npu::ConvolutionParameters>().window;
  return std::max(window.padTop, window.padLeft) > 14;
}

// clang-format off
constexpr npu::Fault kFaults[]{
  {"vsi-int32", FaultScope::Everywhere,
   "TIM-VX computes int32 in floats, and loses low bits",
   computesOnInt32},
  {"vsi-int32-copy", FaultScope::Everywhere,
   "TIM-VX copies int32 to an output through floats, and loses low bits",
   copiesInt32},
  {"vsi-narrow-matmul", FaultScope::SimulatorOnly,
   "its matrix product starts only in float32",
   isNarrowMatmul},
  {"vsi-aligned-matmul", FaultScope::SimulatorOnly,
   "its matrix product does not compile if all three sizes are multiples of 4",
   isAlignedMatmul},
  {"vsi-transposed-matmul", FaultScope::Everywhere,
   "TIM-VX transposes only the left factor of a matrix product if it should transpose both",
   npu::transposesBothFactors},
  {"vsi-narrow-gather", FaultScope::SimulatorOnly,
   "its gather along the innermost axis starts only with 32-bit elements",
   gathersNarrowElements},
  {"vsi-unit-transpose", FaultScope::SimulatorOnly,
   "some 32-bit transposes with an axis of 1 do not compile",
   transposesUnitAxis},
  {"vsi-merged-slice", FaultScope::SimulatorOnly,
   "it merges a slice into the reshape or transpose before it, and is then wrong or aborts",
   slicesRearrangedTensor},
  {"vsi-slice-view", FaultScope::Everywhere,
   "a reshape, a resize or a matrix product reads the wrong part of a contiguous slice",
   makesOrRearrangesView},
  {"vsi-merged-pad", FaultScope::SimulatorOnly,
   "it merges a padding into the window or the reshape after it, which then misplaces those cells",
   mergesPadding},
  {"vsi-lost-clamping", FaultScope::Everywhere,
   "it does not clamp an 8-bit result that it merges with a conversion",
   losesClamping},
  {"vsi-concatenation-view", FaultScope::Everywhere,
   "TIM-VX loses an input of a concatenation that another node also reads",
   concatenatesInPlace},
  {"vsi-int32-join", FaultScope::Everywhere,
   "TIM-VX concatenates int32 through floats, and loses low bits",
   copiesToJoinInt32},
  {"vsi-negative-pad", FaultScope::SimulatorOnly,
   "it aborts on an 8-bit padding with a negative value",
   padsWithNegativeValue},
  {"vsi-uneven-resize", FaultScope::Everywhere,
   "its 8-bit bilinear resize can be wrong if the width changes by an uneven factor",
   resizesUnevenly},
  {"vsi-coarse-hard-swish", FaultScope::SimulatorOnly,
   "its 8-bit hard swish is several steps off near -3 if the result's steps are small",
   isFineHardSwish},
  {"vsi-sparse-deconvolution", FaultScope::SimulatorOnly,
   "its transposed convolution is wrong where strides leave gaps",
   leavesGaps},
  {"vsi-sliced-convolution", FaultScope::SimulatorOnly,
   "a convolution of groups, or a strided one of a slice, can fail",
   rearrangesSlicedImage},
  {"vsi-merged-transposes", FaultScope::Everywhere,
   "it merges transposes across a reshape, and is then wrong",
   transposesReshapedTranspose},
  {"vsi-twin-transposes", FaultScope::Everywhere,
   "it takes the transposes of a tensor and of a reshape of it for the same",
   transposesAnotherShape},
  {"vsi-batched-resize", FaultScope::Everywhere,
   "TIM-VX's 8-bit bilinear resize with aligned corners can miss all but the first image",
   alignsCornersOfBatch},
  {"vsi-unequal-strides", FaultScope::SimulatorOnly,
   "its depthwise convolution is wrong with unequal strides or dilations, or with both",
   hasUnequalStrides},
  {"vsi-padded-rows", FaultScope::SimulatorOnly,
   "its per-channel or float16 depthwise convolution is wrong if it pads only the rows",
   padsOnlyRows},
  {"vsi-early-pool", FaultScope::SimulatorOnly,
   "its max pool is wrong if it pads the start of an axis and does not reach the end",
   padsPoolThatEndsEarly},
  {"vsi-separate-axes", FaultScope::SimulatorOnly,
   "its float16 mean is wrong over axes that are not neighbours",
   averagesSeparateAxes},
  {"vsi-repeated-input", FaultScope::SimulatorOnly,
   "it can crash on a concatenation that has one result twice",
   joinsResultTwice},
  {"vsi-late-bias", FaultScope::Everywhere,
   "it applies a constant to a layer's result before that is clamped, or along the wrong axis",
   mergesConstantIntoLayer},
  {"vsi-zero-power", FaultScope::Everywhere,
   "TIM-VX takes 0 to the power of 0 for minus infinity in float16",
   npu::mayRaiseZeroToZero},
  {"vsi-wide-average", FaultScope::SimulatorOnly,
   "its float16 average pool can be wrong if the window is large",
   averagesManyHalves},
  {"vsi-coarse-requantize", FaultScope::Everywhere,
   "its int8 requantization is wrong if the new steps are hundreds of times the old",
   requantizesToFarLargerSteps},
  {"vsi-global-average", FaultScope::SimulatorOnly,
   "its padded average pool is wrong if the window has the size of the image",
   padsGlobalAverage},
  {"vsi-padded-output", FaultScope::SimulatorOnly,
   "it leaves a padding's result unwritten if that is an output and another node reads it too",
   sharesPaddedOutput},
  {"vsi-batch-norm", FaultScope::Everywhere,
   "it merges a product and a sum with constants, and can then be wrong",
   scalesAndShifts},
  {"vsi-reshaped-activation", FaultScope::SimulatorOnly,
   "it can crash on an activation of a layer's reshaped result",
   activatesReshapedLayer},
  {"vsi-far-dilation", FaultScope::SimulatorOnly,
   "its 8-bit convolution is wrong if it is dilated along one axis to over 15 pixels",
   dilatesFarAlongOneAxis},
  {"vsi-shared-square", FaultScope::Everywhere,
   "its square of a reshape or a minimum is wrong if another node reads that too",
   squaresCopiedValues},
  {"vsi-wide-padding", FaultScope::SimulatorOnly,
   "it aborts on a strided convolution with a very wide padding",
   stridesOverWidePadding},
};
// clang-format on

}  // namespace

Span<const npu::Fault> knownFaults() { return {kFaults, std::size(kFaults)}; }

}  // namespace nnsl::timvx
