// The known faults of the HTP. All were found on Qualcomm's emulator, and are assumed to exist on
// hardware too, which runs the same graph compiler. tests/npu/fault_cases.py provokes each one.
#include "backends/qnn/faults.h"

#include <cmath>

#include "backends/npu/driver.h"
#include "backends/npu/weights.h"

namespace nnsl::qnn {
namespace {

using namespace types;
using npu::Kind;
using npu::NodeInGraph;

bool computesOnInt8(const NodeInGraph& at) {
  return (at.reads(kInt8) || kInt8.contains(at.out().type)) &&
         !at.is({Kind::Convert, Kind::Reshape, Kind::Transpose});
}

// Whether a quantized node adds 0 or multiplies by 1, and so only changes the scale.
bool onlyRequantizes(const NodeInGraph& at) {
  if (!at.is({Kind::Add, Kind::Sub, Kind::Mul}) || !at.reads(kQuant8)) return false;
  const float neutral = at.is({Kind::Mul}) ? 1 : 0;
  for (const size_t side : {0, 1}) {
    const Tensor& constant = at.in(side);
    if (!constant.data || npu::haveSameType(at.in(1 - side), at.out())) continue;
    const auto values = constant.values<uint8_t>();
    const bool isUniform = std::equal(values.begin() + 1, values.end(), values.begin());
    if (isUniform && (values[0] - constant.zeroPoint) * constant.scale == neutral) return true;
  }
  return false;
}

// The HTP sums in 16 bits that span the coarser input's range, so a much finer result loses its low
// bits. Float16 is better only if the other input is too small to cancel large values. A chip
// without floats keeps the sum as it is.
bool sumsIntoMuchFinerSteps(const NodeInGraph& at) {
  if (!at.is({Kind::Add, Kind::Sub}) || !at.reads(kQuant8)) return false;
  const auto [finer, coarser] = std::minmax(at.in(0).scale, at.in(1).scale);
  return coarser > 32 * at.out().scale && finer < 8 * at.out().scale &&
         at.graph.driver().traits().hasFloatArithmetic;
}

bool hasDepthMultiplier(const NodeInGraph& at) {
  return at.is({Kind::DepthwiseConvolution}) && at.in().shape.last() != at.out().shape.last();
}

// Only the depthwise convolutions of common networks are reliable. If they are strided or dilated,
// their filter is 3x3 or 5x5, and they treat both axes alike, except that the lowering may have
// doubled the rows of an unstrided one to centre its weights. Those, and any in floats, have no
// more padding than SAME gives.
bool isUncommonDepthwise(const NodeInGraph& at) {
  if (!at.is({Kind::DepthwiseConvolution})) return false;
  const auto& conv = at.node.get<npu::ConvolutionParameters>();
  const npu::WindowPlacement& window = conv.window;
  const int32_t height = at.in(1).shape[0], width = at.in(1).shape[1];
  const bool isPlain = !window.isStrided() && conv.dilationY == 1 && conv.dilationX == 1;
  const bool padsLittle =
      2 * std::max(window.padTop, window.padBottom) <= height * conv.dilationY &&
      2 * std::max(window.padLeft, window.padRight) <= width * conv.dilationX;
  if (isPlain) return !padsLittle && at.reads(kFloat);
  if (!padsLittle) return true;
  if ((width != 3 && width != 5) || conv.dilationY != conv.dilationX) return true;
  if (!window.isStrided()) return height != width;
  const bool isHalving = height == width && window.strideY == 2 && window.strideX == 2;
  const bool hasDoubledRows =
      at.reads(kQuant8) && height == 2 * width && window.strideY == 2 && window.strideX == 1;
  return conv.dilationX > 1 || !(isHalving || hasDoubledRows);
}

// Whether some outputs of a convolution read nothing but padding. The HTP merges a Pad node
// into the convolution after it, so that padding counts too.
bool padsBeyondFilter(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution, Kind::DepthwiseConvolution})) return false;
  const auto& conv = at.node.get<npu::ConvolutionParameters>();
  npu::PadAmount rows{0, 0}, columns{0, 0};
  if (at.follows(Kind::Pad)) {
    const auto& amounts = at.graph.producer(at.node.inputs[0])->get<npu::PadParameters>().amounts;
    rows = amounts[1];
    columns = amounts[2];
  }
  const npu::WindowPlacement& window = conv.window;
  const int32_t height = at.in(1).shape[0], width = at.in(1).shape[1];
  return std::max(rows.before + window.padTop, rows.after + window.padBottom) >
             (height - 1) * conv.dilationY ||
         std::max(columns.before + window.padLeft, columns.after + window.padRight) >
             (width - 1) * conv.dilationX;
}

// The HTP also turns a concatenation with a uniform constant into a padding.
bool padsOnlyEndOfChannels(const NodeInGraph& at) {
  if (at.is({Kind::Pad})) {
    const npu::PadAmount channels = at.node.get<npu::PadParameters>().amounts.back();
    return channels.before == 0 && channels.after > 0;
  }
  if (!at.is({Kind::Concatenate}) || at.node.inputs.size() != 2) return false;
  const uint32_t axis = at.node.get<npu::AxisParameters>().axis;
  const Tensor& tail = at.in(1);
  const uint8_t* bytes = tail.read<uint8_t>();
  return axis == at.out().shape.rank() - 1 && bytes &&
         std::equal(bytes + elementSize(tail.type), bytes + tail.byteSize(), bytes);
}

// Whether a tensor is cut out of a graph input, with nothing computed in between. The HTP may turn
// a gather of one index into a slice.
bool isSliceOfInput(const npu::LoweredGraph& graph, npu::TensorId id) {
  bool isCut = false;
  while (const npu::Node* before = graph.producer(id)) {
    const NodeInGraph at{graph, *before};
    if (!at.is({Kind::Slice, Kind::Gather, Kind::Reshape, Kind::Transpose})) return false;
    if (at.is({Kind::Slice}) || (at.is({Kind::Gather}) && at.in(1).count() == 1)) isCut = true;
    id = before->inputs[0];
  }
  return isCut;
}

// Whether the node's input is an image from which columns have been cut off. After a transpose or a
// reshape, any slice may have done that.
bool readsCutColumns(const NodeInGraph& at) {
  if (!at.comesFrom(Kind::Slice) || at.in().shape.rank() != 4) return false;
  if (!at.follows(Kind::Slice)) return true;
  const NodeInGraph slice{at.graph, *at.graph.producer(at.node.inputs[0])};
  return slice.in().shape[2] != slice.out().shape[2];
}

// Whether nothing is computed between the graph's inputs and a tensor, although something is cut,
// joined or padded on the way. The walk gives up after `depth` nodes, and then says yes.
bool isRearrangedInput(const npu::LoweredGraph& graph, npu::TensorId id, bool isRearranged = false,
                       int depth = 8) {
  const npu::Node* before = graph.producer(id);
  if (!before) return isRearranged && graph.role(id) == npu::Role::Input;
  const NodeInGraph at{graph, *before};
  if (groupOf(before->kind) != npu::KindGroup::Movement && !at.is({Kind::Convert})) return false;
  if (depth == 0) return true;
  if (!at.is({Kind::Convert, Kind::Reshape, Kind::Transpose})) isRearranged = true;
  if (!at.is({Kind::Concatenate}))
    return isRearrangedInput(graph, before->inputs[0], isRearranged, depth - 1);
  // Nested concatenations could take exponential time, so only one more is followed.
  return std::any_of(before->inputs.begin(), before->inputs.end(), [&](npu::TensorId part) {
    return isRearrangedInput(graph, part, true, depth / 3);
  });
}

bool slidesOverRearrangedInput(const NodeInGraph& at) {
  return groupOf(at.node.kind) == npu::KindGroup::SlidingWindow &&
         isRearrangedInput(at.graph, at.node.inputs[0]);
}

bool padsSlice(const NodeInGraph& at) {
  // A window can read the columns that were cut off even if it has no padding.
  if (groupOf(at.node.kind) == npu::KindGroup::SlidingWindow && readsCutColumns(at)) return true;
  if (at.is({Kind::Pad}) || at.isPaddedWindow())
    return isSliceOfInput(at.graph, at.node.inputs[0]) || readsCutColumns(at);
  if (!at.is({Kind::Concatenate})) return false;
  bool hasConstant = false, hasSlice = false;
  for (const npu::TensorId input : at.node.inputs) {
    if (at.graph.tensor(input).data) hasConstant = true;
    if (isSliceOfInput(at.graph, input)) hasSlice = true;
  }
  return hasConstant && hasSlice;
}

// The one padded average pool that is right is the common one: 3 by 3, with a stride and a padding
// of 1, on an image that is at least as large as the window. In floats, its channels must also fill
// whole vectors, and in 8 bits there must be more than one.
bool isUncommonPaddedAverage(const NodeInGraph& at) {
  if (!at.is({Kind::AveragePool}) || !at.isPaddedWindow()) return false;
  const uint32_t channels = at.in().shape.last();
  if (at.reads(kFloat) ? channels % 64 != 0 : channels == 1) return true;
  const auto& pool = at.node.get<npu::PoolParameters>();
  const npu::WindowPlacement& window = pool.window;
  const bool isPaddedByOne =
      window.padTop == 1 && window.padBottom == 1 && window.padLeft == 1 && window.padRight == 1;
  const bool isCommon = pool.height == 3 && pool.width == 3 && window.strideY == 1 &&
                        window.strideX == 1 && isPaddedByOne;
  const uint32_t height = at.in().shape[1], width = at.in().shape[2];
  return !isCommon || height < 3 || width < 3;
}

bool isUncommonStridedMaximum(const NodeInGraph& at) {
  if (!at.is({Kind::MaxPool})) return false;
  const auto& pool = at.node.get<npu::PoolParameters>();
  if (!pool.window.isStrided()) return false;
  // The HTP takes this for the maximum of the whole row, although the window ends before that.
  if (pool.height == 1 && at.out().shape[2] == 1 && uint32_t(pool.width) < at.in().shape[2])
    return true;
  if (!at.reads(kFloat)) return pool.width == 1 && pool.height == 1;
  if ((pool.width == 2 && pool.window.padLeft > 0) || (pool.height == 2 && pool.window.padTop > 0))
    return true;
  return (pool.window.strideX > 1 && pool.width == 1) || std::max(pool.width, pool.height) > 3;
}

bool gathersShortRows(const NodeInGraph& at) {
  if (!at.is({Kind::Gather}) || at.reads(kFloat)) return false;
  const Shape& shape = at.in().shape;
  const size_t rowBytes = shape.count(at.node.get<npu::AxisParameters>().axis + 1, shape.rank()) *
                          elementSize(at.in().type);
  return at.in(1).count() >= 32 && (rowBytes == 8 || rowBytes == 16 || rowBytes == 32);
}

bool isFloatDepthwiseOfOneChannel(const NodeInGraph& at) {
  return at.is({Kind::DepthwiseConvolution}) && at.reads(kFloat) && at.out().shape.last() == 1;
}

// The HTP also turns a concatenation with a constant into a padding.
bool readsPadding(const NodeInGraph& at) {
  if (at.comesFrom(Kind::Pad)) return true;
  const npu::Node* before = at.producerPast({Kind::Convert});
  return before && before->kind == Kind::Concatenate &&
         std::any_of(before->inputs.begin(), before->inputs.end(),
                     [&](npu::TensorId part) { return at.graph.tensor(part).data; });
}

bool reducesPadding(const NodeInGraph& at) {
  return at.is({Kind::Mean, Kind::Sum, Kind::ReduceMin}) && readsPadding(at);
}

// The HTP handles each image of a batch by itself, so an image of padding becomes a constant.
bool padsBatch(const NodeInGraph& at) {
  return at.is({Kind::Pad}) && at.in().shape.rank() == 4 && at.out().shape[0] > at.in().shape[0];
}

// The lowering has already taken the padding of common networks into the convolution after it.
bool mergesPadding(const NodeInGraph& at) {
  const bool isWindow = groupOf(at.node.kind) == npu::KindGroup::SlidingWindow;
  return (isWindow || at.is({Kind::Slice, Kind::Pad})) && readsPadding(at);
}

// The HTP merges a clip into the node before it, even across transposes, and drops both bounds if
// one of them is at or beyond an end of the 8-bit range. A tenth of a step inside it is enough.
bool clipsBeyondRange(const NodeInGraph& at) {
  if (!at.is({Kind::Clip}) || !at.reads(kQuant8)) return false;
  const auto [low, high] = at.node.get<npu::ClipParameters>();
  const Tensor& tensor = at.out();
  const int32_t zero = tensor.zeroPoint - (kInt8.contains(tensor.type) ? INT8_MIN : 0);
  constexpr float kMargin = 0.1f;
  return !std::isinf(high) &&
         (low / tensor.scale + zero < kMargin || high / tensor.scale + zero > UINT8_MAX - kMargin);
}

// The limit is the largest filter of common networks, which is that of FCN-32s. The filter is in
// QNN's order, with its height and width first.
bool hasLongTransposedFilter(const NodeInGraph& at) {
  constexpr uint32_t kLongestSide = 64;
  return at.is({Kind::TransposedConvolution}) &&
         std::max(at.in(1).shape[0], at.in(1).shape[1]) > kLongestSide;
}

bool hasWeights(const NodeInGraph& at) {
  return at.is({Kind::Convolution, Kind::DepthwiseConvolution, Kind::TransposedConvolution,
                Kind::FullyConnected});
}

// The HTP multiplies by signed 8-bit weights. If a weight minus its zero point does not fit in one,
// it rescales that output channel's weights, and so rounds them a second time.
bool hasOffCentreWeights(const NodeInGraph& at) {
  // The right factor of a matrix product may not be a constant, so only floats can avoid the fault.
  // A chip without them keeps the product, whose factor is then off by up to one step.
  if (at.is({Kind::Matmul}))
    return npu::isOffCentre(at.in(1)) && at.graph.driver().traits().hasFloatArithmetic;
  return hasWeights(at) && npu::isOffCentre(at.in(1));
}

// The HTP handles each image of a batch by itself, so only a scalar is safe, beside a larger image.
bool isExtremeWithFullConstant(const NodeInGraph& at) {
  if (!at.is({Kind::Max, Kind::Min}) || !at.reads(kQuant8)) return false;
  const Shape& shape = at.out().shape;
  const size_t imageSize = shape.count(shape.rank() > 3 ? 1 : 0, shape.rank());
  const auto isFull = [&](const Tensor& side) {
    return side.data && (side.count() > 1 || imageSize == 1);
  };
  return isFull(at.in(0)) || isFull(at.in(1));
}

// The HTP merges these pairs, and the first node's result is then not clamped to its 8-bit range.
// That also loses a fused activation, if the range did its work. A merged hard swish is also wrong
// for inputs far below the range of its own result.
bool losesClamping(const NodeInGraph& at) {
  const npu::Node* before = at.computedBy();
  if (before && before->kind == Kind::Clip) before = NodeInGraph{at.graph, *before}.computedBy();
  if (!before || !at.reads(kQuant8)) return false;
  const NodeInGraph writer{at.graph, *before};
  if (at.is({Kind::Convert}) && kFloat.contains(at.out().type))
    return writer.is({Kind::Convert}) && writer.reads(kFloat);
  if (at.is({Kind::Softmax})) return writer.is({Kind::Mul}) && writer.hasConstantOperand();
  if (!at.is({Kind::HardSwish})) return writer.is({Kind::Add}) && at.widensRange();
  return hasWeights(writer);
}

bool averagesNarrowImage(const NodeInGraph& at) {
  if (!at.is({Kind::AveragePool}) || !at.reads(kFloat)) return false;
  return at.out().shape[1] > 8 && (at.in().shape[2] < 12 || at.out().shape[2] <= 8);
}

// A stride along an axis with one tap only skips pixels. Even a ResNet's shortcut goes wrong, if it
// reads 32 channels of more than 16 rows.
bool skipsPixels(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution})) return false;
  const npu::WindowPlacement& window = at.node.get<npu::ConvolutionParameters>().window;
  const bool skipsRows = at.in(1).shape[0] == 1 && window.strideY > 1,
             skipsColumns = at.in(1).shape[1] == 1 && window.strideX > 1;
  return skipsRows || skipsColumns;
}

// It goes wrong if the smaller factor comes from a reduction, even through other nodes.
bool scalesRowsOfBatch(const NodeInGraph& at) {
  const Shape& shape = at.out().shape;
  if (!at.is({Kind::Mul}) || !at.reads(kFloat) || shape.rank() != 4) return false;
  const auto isBroadcast = [&](const Tensor& side) {
    return !side.data && side.shape[0] > 1 && side.shape[2] < shape[2];
  };
  return shape[1] == 1 && (isBroadcast(at.in(0)) || isBroadcast(at.in(1)));
}

bool broadcastsRearrangedFactors(const NodeInGraph& at) {
  if (!at.is({Kind::Mul}) || !at.reads(kQuant8) || at.in(0).shape == at.in(1).shape) return false;
  const auto isRearranged = [&](size_t side) {
    const npu::Node* before = at.producerPast({Kind::Convert}, side);
    return before && (before->kind == Kind::Reshape || before->kind == Kind::Transpose);
  };
  return isRearranged(0) && isRearranged(1);
}

bool reducesToFloatMinimum(const NodeInGraph& at) {
  return at.is({Kind::ReduceMin}) && at.reads(kFloat);
}

bool padsCastFloats(const NodeInGraph& at) {
  return at.is({Kind::Pad}) && at.reads(kFloat) && at.follows(Kind::Convert) &&
         at.node.get<npu::PadParameters>().value != 0;
}

// It goes wrong on several rows, if the nodes around it keep their images in tiles.
bool isExtremeOfRows(const NodeInGraph& at) {
  const Shape& shape = at.out().shape;
  const uint32_t rank = shape.rank();
  if (!at.is({Kind::Max, Kind::Min}) || !at.reads(kQuant8) || rank < 3) return false;
  return shape[rank - 3] > (shape[rank - 2] == 1 ? 1 : 8);
}

// The HTP takes a transpose between reshapes for a channel shuffle or a move of blocks, and an axis
// of size 1 can make it choose the wrong one.
bool reshapesNarrowTranspose(const NodeInGraph& at) {
  if (!at.is({Kind::Reshape})) return false;
  const npu::Node* before = at.producerPast({Kind::Convert});
  if (!before || before->kind != Kind::Transpose) return false;
  const Shape& shape = at.in().shape;
  return shape.rank() == 4 && std::count(shape.begin() + 1, shape.end(), 1u) > 0;
}

// The HTP rearranges an image of few channels for a stride or a long filter, and can do so in the
// same step in which it narrows float32.
bool rearrangesNarrowedImage(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution}) || !at.reads(kFloat)) return false;
  const npu::Node* before = at.producerPast({Kind::Reshape, Kind::Transpose});
  if (before && before->kind != Kind::Convert) return false;
  const bool isLong = std::max(at.in(1).shape[0], at.in(1).shape[1]) > 7;
  return (at.isStridedWindow() || isLong) && at.in().shape.last() < 8;
}

// The HTP takes a constant, or any one value for each channel, for a bias. So it adds that before
// the activation and the clamping.
bool addsToTransposedConvolution(const NodeInGraph& at) {
  if (!at.is({Kind::Add})) return false;
  const auto isBias = [&](size_t side) {
    const npu::Node* other =
        at.producerPast({Kind::Convert, Kind::Clip, Kind::Transpose}, 1 - side);
    return other && other->kind == Kind::TransposedConvolution &&
           at.in(side).count() <= at.out().shape.last();
  };
  return at.appliesConstantTo({Kind::TransposedConvolution}) || isBias(0) || isBias(1);
}

bool stridesOverJoinedChannels(const NodeInGraph& at) {
  return at.is({Kind::Convolution}) && at.comesFrom(Kind::Concatenate) && at.isStridedWindow() &&
         at.in().shape.last() < 8;
}

// It goes wrong if a padding, even several nodes earlier, has shifted the base within its vectors.
bool broadcastsExponent(const NodeInGraph& at) {
  return at.is({Kind::Pow}) && at.in(1).count() == 1 && at.out().count() > 1;
}

bool doublesSlice(const NodeInGraph& at) {
  return at.is({Kind::Add}) && at.node.inputs[0] == at.node.inputs[1] && at.comesFrom(Kind::Slice);
}

// The HTP takes a filter of the image's size for a fully connected layer, even if it is padded.
bool padsFullyConnected(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution}) || !at.isPaddedWindow()) return false;
  const Shape &image = at.in().shape, &filter = at.in(1).shape;
  return filter[0] == image[1] && filter[1] == image[2] && at.out().shape.count(1, 3) == 1;
}

// The HTP makes a padding of two uniform constants, and gives both sides the first one's value.
bool joinsBetweenConstants(const NodeInGraph& at) {
  return at.is({Kind::Concatenate}) && at.reads(kQuant8) && at.node.inputs.size() > 2 &&
         at.in().data && at.in(at.node.inputs.size() - 1).data;
}

bool padsOneColumn(const NodeInGraph& at) {
  return at.is({Kind::Convolution}) && at.isPaddedWindow() && at.in().shape[2] == 1 &&
         at.in().shape[1] > 1;
}

bool slidesOverProduct(const NodeInGraph& at) {
  return groupOf(at.node.kind) == npu::KindGroup::SlidingWindow && at.comesFrom(Kind::Matmul);
}

// It is right if 8-bit channels fill whole vectors, or if float columns fill whole tiles.
bool enlargesFourfold(const NodeInGraph& at) {
  if (!at.is({Kind::ResizeBilinear})) return false;
  const Shape &from = at.in().shape, &to = at.out().shape;
  return to[1] == 4 * from[1] && to[2] == 4 * from[2] &&
         (at.reads(kQuant8) ? from[3] % 32 : from[2] % 8) != 0;
}

bool dilatesFewChannels(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution}) || !at.reads(kFloat)) return false;
  const auto& conv = at.node.get<npu::ConvolutionParameters>();
  return (conv.dilationY > 1 || conv.dilationX > 1) && at.in(1).shape[2] < 8;
}

bool findsLesserOfTwoFloats(const NodeInGraph& at) {
  return at.is({Kind::ArgMin}) && at.reads(kFloat) &&
         at.in().shape[at.node.get<npu::AxisParameters>().axis] == 2;
}

bool isSoftmaxOfProduct(const NodeInGraph& at) {
  if (!at.is({Kind::Softmax}) || !at.reads(kQuant8)) return false;
  const npu::Node* before = at.computedBy();
  return before && before->kind == Kind::Matmul;
}

bool resizesOneColumn(const NodeInGraph& at) {
  return at.is({Kind::ResizeBilinear}) && at.in().shape[2] == 1;
}

// The HTP turns a gather of one constant index into a slice.
bool slicesQuarterOfShortRows(const NodeInGraph& at) {
  const bool gathersOne = at.is({Kind::Gather}) && at.in(1).data && at.in(1).count() == 1;
  if (!at.is({Kind::Slice}) && !gathersOne) return false;
  const Shape &whole = at.in().shape, &part = at.out().shape;
  uint32_t axis = whole.rank() - 1;
  while (axis > 0 && whole[axis] == part[axis]) --axis;
  const size_t rowBytes = whole.count(axis, whole.rank()) * elementSize(at.in().type);
  return whole[axis] == 4 * part[axis] && part.count(0, axis) > 1 && rowBytes <= 256;
}

bool slicesReshapedSlice(const NodeInGraph& at) {
  return at.is({Kind::Slice}) && isSliceOfInput(at.graph, at.node.inputs[0]);
}

bool isUnreliableGather(const NodeInGraph& at) {
  if (!at.is({Kind::Gather})) return false;
  const Shape& shape = at.in().shape;
  const uint32_t axis = at.node.get<npu::AxisParameters>().axis;
  const bool hasOuterAxes = shape.count(0, axis) > 1;
  if (!at.reads(kFloat))
    return hasOuterAxes && shape.count(axis + 1, shape.rank()) == 1 && at.in(1).count() > 256;
  if (axis + 1 < shape.rank()) return hasOuterAxes && !at.in(1).data;
  return at.follows(Kind::Transpose);
}

// Whether a node moves the pixels of a computed image to other rows or columns. A reshape of a
// transpose does not count, since the transpose has already copied them.
bool shiftsPixels(const NodeInGraph& at) {
  const Shape &from = at.in().shape, &to = at.out().shape;
  if (to.rank() != 4) return false;
  if (at.is({Kind::Concatenate})) return at.node.get<npu::AxisParameters>().axis < 3;
  if (at.is({Kind::Slice}) || (at.is({Kind::Gather}) && at.in(1).count() == 1))
    return from.count(0, 3) != to.count(0, 3);
  if (!at.is({Kind::Reshape})) return false;
  const npu::Node* before = at.producerPast({Kind::Convert});
  return before && before->kind != Kind::Transpose;
}

// The HTP keeps an image in tiles of 8 by 8 pixels. It does not copy the pixels for a slice, a
// concatenation or a reshape, and some windows then misread an image that starts within a tile.
bool slidesOverShiftedPixels(const NodeInGraph& at) {
  return groupOf(at.node.kind) == npu::KindGroup::SlidingWindow && at.in().shape.count(1, 4) > 1 &&
         at.readsElementsOf(shiftsPixels);
}

// The HTP folds the row into several before the convolution, and then pads each of those.
bool foldsPaddedRow(const NodeInGraph& at) {
  const Shape& shape = at.out().shape;
  if (!at.is({Kind::Reshape}) || shape.rank() < 3 || shape.count(0, shape.rank() - 2) == 1)
    return false;
  return at.readsElementsOf([](const NodeInGraph& before) {
    if (!before.is({Kind::Convolution}) || !before.isPaddedWindow()) return false;
    return before.out().shape[1] == 1 && before.out().shape[2] > 1;
  });
}

// The HTP simplifies (a - b) + b to a, although the difference may have been clamped.
bool addsSubtrahendBack(const NodeInGraph& at) {
  if (!at.is({Kind::Add}) || !at.reads(kQuant8)) return false;
  const auto cancels = [&](size_t side) {
    const npu::Node* before = at.producerPast({Kind::Convert}, side);
    return before && before->kind == Kind::Sub && before->inputs[1] == at.node.inputs[1 - side];
  };
  return cancels(0) || cancels(1);
}

bool isExtremeOfRequantizedExtreme(const NodeInGraph& at) {
  if (!at.is({Kind::Max, Kind::Min}) || !at.reads(kQuant8)) return false;
  const auto isRequantizedExtreme = [&](size_t side) {
    const npu::Node* before = at.producerPast({Kind::Convert}, side);
    return before && NodeInGraph{at.graph, *before}.is({Kind::Max, Kind::Min}) &&
           !npu::haveSameType(at.graph.tensor(before->output), at.in(side));
  };
  return isRequantizedExtreme(0) || isRequantizedExtreme(1);
}

bool slicesTransposedBatch(const NodeInGraph& at) {
  if (!at.is({Kind::Slice}) || at.in().shape[0] == 1) return false;
  const npu::Node* before = at.producerPast({Kind::Convert});
  return before && before->kind == Kind::Transpose;
}

bool splitsInt32Row(const NodeInGraph& at) {
  if (!at.is({Kind::Reshape}) || !at.reads(kInt32)) return false;
  const Shape &from = at.in().shape, &to = at.out().shape;
  return from.last() % 64 == 0 && to.last() % 32 == 0 && to.last() < from.last() &&
         to[to.rank() - 2] > 1;
}

// The exponent of the result wraps around, as that of a float32 would.
bool isUnboundedExponential(const NodeInGraph& at) {
  if (!at.is({Kind::Exp})) return false;
  const npu::Node* before = at.producerPast({Kind::Convert, Kind::Reshape, Kind::Transpose});
  if (!before || before->kind != Kind::Clip) return true;
  const auto [low, high] = before->get<npu::ClipParameters>();
  return low < -80 || high > 80;
}

// The HTP cuts a row into 8 pieces, and gives each the pixels of only its two neighbours.
bool padsShortRow(const NodeInGraph& at) {
  if (!at.is({Kind::Convolution}) || !at.reads(kFloat) || at.out().shape[1] > 1) return false;
  const npu::WindowPlacement& window = at.node.get<npu::ConvolutionParameters>().window;
  const int32_t width = at.in().shape[2];
  return width % 8 == 0 && std::max(window.padLeft, window.padRight) > width / 8;
}

// The HTP drops the reshapes around a layer where that is wrong: if they restore an image's height
// and width, as in the bottleneck of an autoencoder, and in many ways if the input is a batch.
bool unflattensFullyConnected(const NodeInGraph& at) {
  if (!at.is({Kind::Reshape}) || !at.reads(kFloat)) return false;
  const npu::Node* before = at.producerPast({Kind::Convert});
  if (!before || before->kind != Kind::FullyConnected) return false;
  const NodeInGraph layer{at.graph, *before};
  const Shape& source = at.graph.tensor(layer.sourcePast({Kind::Convert, Kind::Reshape})).shape;
  if (source.rank() > 3 && source.count(0, source.rank() - 3) > 1) return true;
  return source.last() != layer.in().shape.last() && at.out().shape.last() != at.in().shape.last();
}

// As an image, a matrix is one row of pixels. This reshape makes a column of them.
bool turnsBiasedRowIntoColumn(const NodeInGraph& at) {
  const Shape &from = at.in().shape, &to = at.out().shape;
  if (!at.is({Kind::Reshape}) || from.rank() < 2 || to.rank() < 3) return false;
  const uint32_t pixels = from[from.rank() - 2];
  if (pixels == 1 || to[to.rank() - 3] != pixels || to[to.rank() - 2] != 1) return false;
  const npu::Node* before = at.producerPast({Kind::Convert});
  return before && before->kind == Kind::Add && NodeInGraph{at.graph, *before}.hasConstantOperand();
}

// The HTP takes an exponential over its own sum for a softmax along the last axis, if that sum is
// a single number.
bool normalizesColumn(const NodeInGraph& at) {
  return at.is({Kind::Div}) && at.in(1).count() == 1 && at.in().count() > at.in().shape.last() &&
         at.comesFrom(Kind::Exp);
}

// The HTP merges a factor and an offset into one batch norm, so the product is not clamped.
bool scalesAndShifts(const NodeInGraph& at) {
  return at.is({Kind::Add}) && at.reads(kQuant8) && at.appliesConstantTo({Kind::Mul});
}

// It goes wrong if a product follows, even after a copy. That is how a hard sigmoid is written.
bool addsScalarToRow(const NodeInGraph& at) {
  const Shape& shape = at.out().shape;
  const uint32_t rank = shape.rank();
  if (!at.is({Kind::Add}) || !at.reads(kQuant8) || !at.hasConstantOperand() || rank < 2)
    return false;
  const bool isOneRow = rank == 2 || shape[rank - 3] == 1;
  return at.in(at.in(0).data ? 0 : 1).count() == 1 && isOneRow && shape[rank - 2] % 8 == 0 &&
         shape.last() > 1;
}

// This matrix fills exactly one of the HTP's tiles, for which it lacks the kernel that it picks.
// It would remove a mere detour through floats.
bool transposesOneTile(const NodeInGraph& at) {
  if (!at.is({Kind::Transpose}) || !isQuant8(at.graph.tensor(at.sourcePast({Kind::Convert})).type))
    return false;
  const Shape &from = at.in().shape, &to = at.out().shape;
  return from.count() == 64 * 32 && from.last() == 32 && from[from.rank() - 2] == 64 &&
         to.last() == 64 && to[to.rank() - 2] == 32;
}

// This is how a model normalizes its image: a mean for each channel, and then one factor.
bool scalesShiftedFloats(const NodeInGraph& at) {
  if (!at.is({Kind::Mul}) || !at.reads(kFloat) || !at.appliesConstantTo({Kind::Add})) return false;
  const size_t factor = at.in(0).data ? 0 : 1;
  return at.in(factor).count() == 1 &&
         NodeInGraph{at.graph, *at.computedBy(1 - factor)}.hasConstantOperand();
}

constexpr npu::FaultScope kEverywhere = npu::FaultScope::Everywhere;

// clang-format off
constexpr npu::Fault kFaults[]{
  {"htp-int8", kEverywhere,
   "the HTP loses the sign of int8 when it drops or merges a node",
   computesOnInt8},
  {"htp-identity", kEverywhere,
   "the HTP drops a sum with 0 or a product with 1, and its change of scale with it",
   onlyRequantizes},
  {"htp-multiplier", kEverywhere,
   "the HTP's depthwise multiplier is wrong in floats, and may not finalize in 8 bits",
   hasDepthMultiplier},
  {"htp-uncommon-depthwise", kEverywhere,
   "the HTP's depthwise convolution is wrong or fails with unusual strides or padding",
   isUncommonDepthwise},
  {"htp-wide-padding", kEverywhere,
   "the HTP's convolution is wrong if its padding is as wide as its filter",
   padsBeyondFilter},
  {"htp-channel-pad", kEverywhere,
   "the HTP leaves padding at the channels' end unwritten if another axis is padded too",
   padsOnlyEndOfChannels},
  {"htp-padded-slice", kEverywhere,
   "the HTP pads a slice with the values that were cut off",
   padsSlice},
  {"htp-padded-average", kEverywhere,
   "the HTP miscounts or crashes on most padded average pools",
   isUncommonPaddedAverage},
  {"htp-column-pool", kEverywhere,
   "the HTP's strided max pool is wrong or crashes if its window is thin, or large",
   isUncommonStridedMaximum},
  {"htp-short-rows", kEverywhere,
   "the HTP gathers many rows of 8, 16 or 32 bytes wrongly",
   gathersShortRows},
  {"htp-one-channel", kEverywhere,
   "the HTP's strided float depthwise convolution of one channel is wrong",
   isFloatDepthwiseOfOneChannel},
  {"htp-reduced-pad", kEverywhere,
   "the HTP skips a padding before a reduction, or fails to finalize",
   reducesPadding},
  {"htp-folded-clip", kEverywhere,
   "the HTP drops an 8-bit RELU1 or RELU6 if only one of its bounds is within the range",
   clipsBeyondRange},
  {"htp-off-centre-weights", kEverywhere,
   "the HTP rounds 8-bit weights again if they are far from their zero point",
   hasOffCentreWeights},
  {"htp-constant-extreme", kEverywhere,
   "the HTP cannot finalize an 8-bit maximum or minimum with most constants",
   isExtremeWithFullConstant},
  {"htp-lost-clamping", kEverywhere,
   "the HTP does not clamp an 8-bit result that it merges with some of the nodes after it",
   losesClamping},
  {"htp-narrow-average", kEverywhere,
   "the HTP's float average pool is wrong on a tall and narrow image",
   averagesNarrowImage},
  {"htp-narrow-pointwise", kEverywhere,
   "the HTP's convolution can be wrong if it strides along an axis with one tap",
   skipsPixels},
  {"htp-merged-pad", kEverywhere,
   "the HTP merges a padding into the window, slice or padding after it, and is then wrong",
   mergesPadding},
  {"htp-coarse-sum", kEverywhere,
   "the HTP's 8-bit sum is several steps off if an input's steps are far larger than the result's",
   sumsIntoMuchFinerSteps},
  {"htp-batch-pad", kEverywhere,
   "the HTP cannot finalize some nodes on an image that is nothing but padding",
   padsBatch},
  {"htp-rearranged-input", kEverywhere,
   "the HTP's convolutions and pools are wrong or crash on a slice or a concatenation of inputs",
   slidesOverRearrangedInput},
  {"htp-reshaped-transpose", kEverywhere,
   "the HTP merges a transpose that has an axis of 1 with the reshape after it, and is then wrong",
   reshapesNarrowTranspose},
  {"htp-strided-float32", kEverywhere,
   "the HTP's strided or long convolution of few channels can be wrong on a float32 image",
   rearrangesNarrowedImage},
  {"htp-late-bias", kEverywhere,
   "the HTP adds a bias to a transposed convolution's result before that is clamped",
   addsToTransposedConvolution},
  {"htp-joined-channels", kEverywhere,
   "the HTP's strided convolution of few channels can be wrong after a concatenation",
   stridesOverJoinedChannels},
  {"htp-single-exponent", kEverywhere,
   "the HTP's power with a single exponent can be wrong after a padding",
   broadcastsExponent},
  {"htp-zero-power", kEverywhere,
   "the HTP takes 0 to the power of 0 for 0",
   npu::mayRaiseZeroToZero},
  {"htp-doubled-slice", kEverywhere,
   "the HTP's sum of a slice and itself can be wrong",
   doublesSlice},
  {"htp-whole-image", kEverywhere,
   "the HTP's padded convolution is wrong if its filter has the size of the image",
   padsFullyConnected},
  {"htp-two-constants", kEverywhere,
   "the HTP's 8-bit concatenation can repeat its first constant in place of its last",
   joinsBetweenConstants},
  {"htp-padded-column", kEverywhere,
   "the HTP's padded convolution of one column is wrong next to a reshape or a transpose",
   padsOneColumn},
  {"htp-product-window", kEverywhere,
   "the HTP merges a matrix product into the convolution after it, and is then wrong",
   slidesOverProduct},
  {"htp-fourfold-resize", kEverywhere,
   "the HTP's bilinear resize to four times the size is wrong or crashes",
   enlargesFourfold},
  {"htp-thin-dilation", kEverywhere,
   "the HTP cannot finalize a dilated float convolution of few channels",
   dilatesFewChannels},
  {"htp-long-transposed", kEverywhere,
   "the HTP takes minutes to finalize a transposed convolution with a very long filter",
   hasLongTransposedFilter},
  {"htp-batched-scaling", kEverywhere,
   "the HTP scales a batch of float images of one row by the first image's factors",
   scalesRowsOfBatch},
  {"htp-reshaped-factors", kEverywhere,
   "the HTP's 8-bit product with a broadcast is wrong if both factors are reshaped",
   broadcastsRearrangedFactors},
  {"htp-float-minimum", kEverywhere,
   "the HTP cannot finalize a float REDUCE_MIN after some nodes",
   reducesToFloatMinimum},
  {"htp-product-softmax", kEverywhere,
   "the HTP cannot finalize an 8-bit softmax of a matrix product",
   isSoftmaxOfProduct},
  {"htp-cast-pad", kEverywhere,
   "the HTP misreads the value of a padding that follows a cast between float types",
   padsCastFloats},
  {"htp-column-extreme", kEverywhere,
   "the HTP's 8-bit maximum and minimum can be wrong on a tall image, or one of one column",
   isExtremeOfRows},
  {"htp-argmin-of-two", kEverywhere,
   "the HTP's float ARGMIN is wrong along an axis of size 2",
   findsLesserOfTwoFloats},
  {"htp-column-resize", kEverywhere,
   "the HTP's bilinear resize is wrong on an image of one column",
   resizesOneColumn},
  {"htp-quarter-slice", kEverywhere,
   "the HTP gets the last rows wrong if it slices a quarter out of short rows",
   slicesQuarterOfShortRows},
  {"htp-sliced-slice", kEverywhere,
   "the HTP cuts the wrong part out of a reshaped slice of an input",
   slicesReshapedSlice},
  {"htp-inner-gather", kEverywhere,
   "some of the HTP's gathers along an inner axis are wrong, or do not finalize",
   isUnreliableGather},
  {"htp-transposed-matmul", kEverywhere,
   "the HTP's product of two transposed factors is wrong, or crashes",
   npu::transposesBothFactors},
  {"htp-shifted-pixels", kEverywhere,
   "the HTP's convolutions and pools are wrong or crash on a sliced, joined or reshaped image",
   slidesOverShiftedPixels},
  {"htp-folded-row", kEverywhere,
   "the HTP's padded convolution of one row is wrong if a reshape folds its result",
   foldsPaddedRow},
  {"htp-cancelled-difference", kEverywhere,
   "the HTP does not clamp an 8-bit difference to which the subtrahend is added again",
   addsSubtrahendBack},
  {"htp-nested-extremes", kEverywhere,
   "the HTP can crash on an 8-bit maximum or minimum of another that has been requantized",
   isExtremeOfRequantizedExtreme},
  {"htp-transposed-batch", kEverywhere,
   "the HTP's slice of a transposed batch can be wrong",
   slicesTransposedBatch},
  {"htp-int32-rows", kEverywhere,
   "the HTP loses the low bits of int32 when a reshape splits a row into rows of 32 or 64",
   splitsInt32Row},
  {"htp-wide-exponential", kEverywhere,
   "the HTP's exponential is wrong below -88 and above 88",
   isUnboundedExponential},
  {"htp-short-row", kEverywhere,
   "the HTP's float convolution of one row is wrong if it is padded by over an eighth of that",
   padsShortRow},
  {"htp-unflattened-layer", kEverywhere,
   "the HTP's float fully connected layer is wrong or fails between some pairs of reshapes",
   unflattensFullyConnected},
  {"htp-biased-column", kEverywhere,
   "the HTP's sum with a constant is wrong if a reshape turns its one row into a column",
   turnsBiasedRowIntoColumn},
  {"htp-column-softmax", kEverywhere,
   "the HTP takes a softmax of one column, written with an exponential, for one along the rows",
   normalizesColumn},
  {"htp-batch-norm", kEverywhere,
   "the HTP does not clamp an 8-bit product with a constant if it adds a constant to that",
   scalesAndShifts},
  {"htp-scalar-on-row", kEverywhere,
   "the HTP's 8-bit sum of one row and a scalar can be wrong in all channels but the first",
   addsScalarToRow},
  {"htp-one-tile", kEverywhere,
   "the HTP cannot finalize the transpose of an 8-bit matrix of 64 by 32",
   transposesOneTile},
  {"htp-scaled-offsets", kEverywhere,
   "the HTP's float product with a scalar can be wrong after a sum with a constant",
   scalesShiftedFloats},
};
// clang-format on

}  // namespace

Span<const npu::Fault> htpFaults() { return {kFaults, std::size(kFaults)}; }

}  // namespace nnsl::qnn
