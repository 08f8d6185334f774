#include "backends/npu/numbers.h"
#include "backends/qnn/device.h"

namespace nnsl::qnn {
namespace {

using namespace types;
using npu::Kind;
using npu::Site;

bool isIdentity(const Site& at) {
  if (!at.is({Kind::Add, Kind::Sub, Kind::Mul}) || !at.reads(kQuant8)) return false;
  for (const size_t side : {0, 1}) {
    const Tensor& constant = at.in(side);
    if (!constant.data || npu::haveSameType(at.in(1 - side), at.out())) continue;
    const auto values = constant.values<uint8_t>();
    const bool isUniform = std::equal(values.begin() + 1, values.end(), values.begin());
    if (isUniform && ((values[0] - constant.zeroPoint) * constant.scale == at.is({Kind::Mul})))
      return true;
  }
  return false;
}

// The HTP takes a concatenation with one repeated value for a padding too.
bool padsEndOfChannels(const Site& at) {
  const npu::Integers& numbers = at.node.integers;
  if (at.is({Kind::Pad})) return numbers.end()[-2] == 0 && numbers.back() > 0;
  if (!at.is({Kind::Concatenate}) || uint32_t(numbers[0]) != at.out().shape.rank() - 1)
    return false;
  const Tensor& last = at.in(at.node.inputs.size() - 1);
  const uint8_t* bytes = last.read<uint8_t>();
  return bytes && at.node.inputs.size() == 2 &&
         std::equal(bytes + elementSize(last.type), bytes + last.byteSize(), bytes);
}

// A gather of one index may become a slice.
bool isSliceOfInput(const npu::Graph& graph, npu::Id id) {
  bool isCut = false;
  while (const npu::Node* before = graph.producer(id)) {
    const Site site{graph, *before};
    if (!site.is({Kind::Slice, Kind::Gather, Kind::Reshape, Kind::Transpose})) return false;
    isCut |= site.is({Kind::Slice}) || (site.is({Kind::Gather}) && site.in(1).count() == 1);
    id = before->inputs[0];
  }
  return isCut;
}

bool padsSlice(const Site& at) {
  const auto isSlice = [&](size_t position) {
    return isSliceOfInput(at.graph, at.node.inputs[position]);
  };
  if (!at.is({Kind::Concatenate})) return (at.is({Kind::Pad}) || at.isPaddedWindow()) && isSlice(0);
  bool hasConstant = false, hasSlice = false;
  for (size_t position = 0; position < at.node.inputs.size(); ++position)
    hasConstant |= at.in(position).data != nullptr, hasSlice |= isSlice(position);
  return hasConstant && hasSlice;
}

bool isOddAverage(const Site& at) {
  const bool isCommon = at.node.integers == npu::Integers{1, 1, 1, 1, 1, 1, 3, 3};
  return at.is({Kind::AveragePool}) && at.isPaddedWindow() &&
         !(isCommon && std::min(at.in().shape[1], at.in().shape[2]) >= 3);
}

bool gathersShortRows(const Site& at) {
  if (!at.is({Kind::Gather}) || elementSize(at.in().type) > 1) return false;
  const size_t row = at.in().shape.count(at.node.integers[0] + 1, at.in().shape.rank());
  return at.in(1).count() >= 32 && (row == 8 || row == 16 || row == 32);
}

// clang-format off
constexpr npu::Fault kFaults[]{
  {"htp-int8", "Hexagon", "the HTP loses the sign of int8 when it drops or merges a node",
   [](const Site& at) { return (at.reads(kInt8) || kInt8.contains(at.out().type)) && !at.is({Kind::Convert, Kind::Reshape, Kind::Transpose}); }},
  {"htp-identity", "Hexagon", "the HTP drops a sum with 0 or a product with 1, and its change of scale with it", isIdentity},
  {"htp-multiplier", "Hexagon", "the HTP cannot finalize an 8-bit depthwise multiplier beside a transpose",
   [](const Site& at) { return at.is({Kind::DepthwiseConvolution}) && at.reads(kQuant8) && at.in().shape.last() != at.out().shape.last(); }},
  {"htp-channel-pad", "Hexagon", "the HTP leaves padding at the channels' end unwritten if another axis is padded too", padsEndOfChannels},
  {"htp-padded-slice", "Hexagon", "the HTP pads a slice of an input with the values that were cut off", padsSlice},
  {"htp-padded-average", "Hexagon", "the HTP miscounts or crashes on most padded average pools", isOddAverage},
  {"htp-column-pool", "Hexagon", "the HTP crashes on a strided float max pool that is one column wide",
   [](const Site& at) { return at.is({Kind::MaxPool}) && at.reads(kFloat) && at.node.integers[5] > 1 && at.node.integers[7] == 1; }},
  {"htp-short-rows", "Hexagon", "the HTP gathers many rows of 8, 16 or 32 bytes wrongly", gathersShortRows},
  {"htp-one-channel", "Hexagon", "the HTP's strided float depthwise convolution of one channel is wrong",
   [](const Site& at) { return at.is({Kind::DepthwiseConvolution}) && at.reads(kFloat) && at.out().shape.last() == 1; }},
  {"htp-reduced-pad", "Hexagon", "the HTP skips a padding before a reduction, or fails to finalize",
   [](const Site& at) { return at.is({Kind::Mean, Kind::Sum, Kind::ReduceMin}) && at.comesFrom(Kind::Pad); }},
  {"htp-folded-clip", "Hexagon", "the HTP drops the bounds of an 8-bit transposed convolution",
   [](const Site& at) { return at.is({Kind::Clip}) && at.reads(kQuant8) && at.follows(Kind::TransposedConvolution); }},
};
// clang-format on

}  // namespace

Span<const npu::Fault> knownFaults() { return {kFaults, std::size(kFaults)}; }

}  // namespace nnsl::qnn
