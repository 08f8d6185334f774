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

// clang-format off
constexpr npu::Fault kFaults[]{
  {"htp-int8", "Hexagon", "the HTP loses the sign of int8 when it drops or merges a node",
   [](const Site& at) { return (at.reads(kInt8) || kInt8.contains(at.out().type)) && !at.is({Kind::Convert, Kind::Reshape, Kind::Transpose}); }},
  {"htp-identity", "Hexagon", "the HTP drops a sum with 0 or a product with 1, and its change of scale with it", isIdentity},
  {"htp-multiplier", "Hexagon", "the HTP cannot finalize an 8-bit depthwise multiplier beside a transpose",
   [](const Site& at) { return at.is({Kind::DepthwiseConvolution}) && at.reads(kQuant8) && at.in().shape.last() != at.out().shape.last(); }},
  {"htp-channel-pad", "Hexagon", "the HTP leaves padding at the channels' end unwritten if another axis is padded too", padsEndOfChannels},
  {"htp-folded-clip", "Hexagon", "the HTP drops the bounds of an 8-bit transposed convolution",
   [](const Site& at) { return at.is({Kind::Clip}) && at.reads(kQuant8) && at.follows(Kind::TransposedConvolution); }},
};
// clang-format on

}  // namespace

Span<const npu::Fault> knownFaults() { return {kFaults, std::size(kFaults)}; }

}  // namespace nnsl::qnn
