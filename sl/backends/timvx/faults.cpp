#include "backends/timvx/device.h"

namespace nnsl::timvx {
namespace {

using namespace types;
using npu::Kind;
using npu::Site;

bool transposesUnitAxis(const Site& at) {
  const npu::Integers failing[]{{1, 3, 0, 2}, {1, 3, 2, 0}, {2, 0, 3, 1}, {2, 1, 3, 0}};
  const Shape& shape = at.in().shape;
  return at.is({Kind::Transpose}) && elementSize(at.in().type) == 4 &&
         std::count(shape.begin(), shape.end(), 1u) == 1 &&
         std::count(std::begin(failing), std::end(failing), at.node.integers) > 0;
}

// clang-format off
constexpr npu::Fault kFaults[]{
  {"vsi-int32", "", "TIM-VX computes int32 in floats, and loses low bits",
   [](const Site& at) { return at.reads(kInt32) && at.node.kind < Kind::Reshape && at.node.kind != Kind::Cast; }},
  {"vsi-narrow-matmul", "simulator", "its matrix product starts only in float32",
   [](const Site& at) { return at.is({Kind::Matmul}) && !at.reads(kFloat32); }},
  {"vsi-narrow-gather", "simulator", "its gather along the innermost axis starts only with 32-bit elements",
   [](const Site& at) { return at.is({Kind::Gather}) && elementSize(at.in().type) < 4 && at.in().shape.count(at.node.integers[0] + 1, at.in().shape.rank()) == 1; }},
  {"vsi-unit-transpose", "simulator", "some 32-bit transposes with an axis of 1 do not compile", transposesUnitAxis},
  {"vsi-merged-slice", "simulator", "it merges a slice into the reshape or transpose before it, and is then wrong or aborts",
   [](const Site& at) { return at.is({Kind::Slice}) && at.reads(kReal) && (at.follows(Kind::Reshape) || at.follows(Kind::Transpose)); }},
  {"vsi-merged-pad", "simulator", "it merges a padding into the pool after it, which then skips those cells",
   [](const Site& at) { return at.is({Kind::MaxPool, Kind::AveragePool}) && at.comesFrom(Kind::Pad); }},
  {"vsi-sparse-deconvolution", "simulator", "its transposed convolution is wrong where strides leave gaps",
   [](const Site& at) { return at.is({Kind::TransposedConvolution}) && (uint32_t(at.node.integers[4]) > at.in(1).shape[2] || uint32_t(at.node.integers[5]) > at.in(1).shape[3]); }},
};
// clang-format on

}  // namespace

Span<const npu::Fault> knownFaults() { return {kFaults, std::size(kFaults)}; }

}  // namespace nnsl::timvx
