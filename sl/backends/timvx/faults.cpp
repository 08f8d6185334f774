// The known faults of TIM-VX and its driver. All were found on the simulator, whose driver is not a
// board's, so only a fault of TIM-VX itself is assumed to exist on hardware too, and one that
// gives wrong numbers without any message and costs only a copy to avoid.
// tests/npu/test_faults.py provokes each one.
#include "backends/timvx/faults.h"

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
  return at.is({Kind::Slice}) && at.reads(kReal) &&
         (at.follows(Kind::Reshape) || at.follows(Kind::Transpose));
}

// TIM-VX makes a view instead of a copy if a slice is contiguous, that is, if it cuts only the
// outermost axis that is larger than 1, and takes every element of its range.
bool isView(const npu::LoweredGraph& graph, npu::TensorId id) {
  const npu::Node* slice = graph.producer(id);
  if (!slice || slice->kind != Kind::Slice) return false;
  const Shape &whole = graph.tensor(slice->inputs[0]).shape, &part = graph.tensor(id).shape;
  uint32_t axis = 0;
  while (axis + 1 < whole.rank() && whole[axis] == 1) ++axis;
  return slice->get<npu::SliceParameters>().ranges[axis].step == 1 &&
         whole.count(axis + 1, whole.rank()) == part.count(axis + 1, part.rank());
}

// The driver loses a view's size or offset when a node reshapes it, as many do internally. Only
// element-wise arithmetic is trusted with one, and that includes the copy which avoids the fault.
bool rearrangesView(const NodeInGraph& at) {
  if (groupOf(at.node.kind) == npu::KindGroup::Arithmetic) return false;
  return std::any_of(at.node.inputs.begin(), at.node.inputs.end(), [&](npu::TensorId input) {
    return kReal.contains(at.graph.tensor(input).type) && isView(at.graph, input);
  });
}

bool mergesPadding(const NodeInGraph& at) {
  const bool isWindow = groupOf(at.node.kind) == npu::KindGroup::SlidingWindow;
  return (isWindow || at.is({Kind::Reshape})) && at.comesFrom(Kind::Pad);
}

bool isCopy(const npu::Node& node) {
  return node.kind == Kind::Max && node.inputs[0] == node.inputs[1];
}

// The driver lets the node before a conversion write the converted type at once. That also loses a
// fused activation, if the first 8-bit range did its work.
bool losesClamping(const NodeInGraph& at) {
  if (!at.widensRange()) return false;
  const npu::Node* before = at.computedBy();
  return before && !isCopy(*before);
}

// If a concatenation is along the outermost axis, or the next one after an axis of 1, TIM-VX places
// its inputs inside its output. That loses an input which another node also reads or reshapes.
// TIM-VX has a switch for this, but on Android it is a property that only root may set.
bool concatenatesInPlace(const NodeInGraph& at) {
  if (!at.is({Kind::Concatenate})) return false;
  const int32_t axis = at.node.get<npu::AxisParameters>().axis;
  return axis == 0 || (axis == 1 && at.out().shape[0] == 1);
}

bool padsWithNegativeValue(const NodeInGraph& at) {
  return at.is({Kind::Pad}) && at.reads(kQuant8) && at.node.get<npu::PadParameters>().value < 0;
}

bool enlargesUnevenly(const NodeInGraph& at) {
  if (!at.is({Kind::ResizeBilinear}) || !at.reads(kQuant8)) return false;
  const Shape &from = at.in().shape, &to = at.out().shape;
  return at.node.get<npu::ResizeParameters>().halfPixelCenters && to[3] % from[3] == 0 &&
         to[3] > from[3] && to[2] != to[3] / from[3] * from[2];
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

// clang-format off
constexpr npu::Fault kFaults[]{
  {"vsi-int32", FaultScope::Everywhere,
   "TIM-VX computes int32 in floats, and loses low bits",
   computesOnInt32},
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
   rearrangesView},
  {"vsi-merged-pad", FaultScope::SimulatorOnly,
   "it merges a padding into the window or the reshape after it, which then misplaces those cells",
   mergesPadding},
  {"vsi-lost-clamping", FaultScope::Everywhere,
   "it does not clamp an 8-bit result that it merges with a requantization",
   losesClamping},
  {"vsi-concatenation-view", FaultScope::Everywhere,
   "TIM-VX loses an input of a concatenation that another node also reads",
   concatenatesInPlace},
  {"vsi-negative-pad", FaultScope::SimulatorOnly,
   "it aborts on an 8-bit padding with a negative value",
   padsWithNegativeValue},
  {"vsi-uneven-resize", FaultScope::Everywhere,
   "its 8-bit bilinear resize is wrong if only the width grows by a whole factor",
   enlargesUnevenly},
  {"vsi-coarse-hard-swish", FaultScope::SimulatorOnly,
   "its 8-bit hard swish is several steps off near -3 if the result's steps are small",
   isFineHardSwish},
  {"vsi-sparse-deconvolution", FaultScope::SimulatorOnly,
   "its transposed convolution is wrong where strides leave gaps",
   leavesGaps},
};
// clang-format on

}  // namespace

Span<const npu::Fault> knownFaults() { return {kFaults, std::size(kFaults)}; }

}  // namespace nnsl::timvx
