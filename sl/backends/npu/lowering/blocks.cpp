// Operations that trade blocks, as transposes of rank 4 with the channels last.
#include "backends/npu/lowering/lowering.h"
#include "ops/block.h"
#include "ops/rearrangement.h"

namespace nnsl::npu {
namespace {

Value swapped(Value value, const Shape& shape, const Shape& permutation) {
  return transposed(reshaped(value, shape), permutation);
}

Value spaceToDepth(Value image, const Blocks& op) {
  const Image& out = op.output;
  return swapped(image,
                 {out.batches * out.height, op.height, out.width, op.width * op.input.channels},
                 {0, 2, 1, 3});
}

Value depthToSpace(Value image, const Blocks& op) {
  const Image& in = op.input;
  return swapped(image,
                 {in.batches * in.height, in.width, op.height, op.width * op.output.channels},
                 {0, 2, 1, 3});
}

Value spaceToBatch(Value image, const Blocks& op) {
  const Image& out = op.output;
  const uint32_t rows = op.input.batches * out.height;
  image = padded(image, {0, op.padTop, op.padLeft, 0}, {0, op.padBottom, op.padRight, 0});
  image = swapped(image, {rows * op.height, out.width, op.width, out.channels}, {2, 0, 1, 3});
  return swapped(image, {op.width, rows, op.height, out.width * out.channels}, {2, 0, 1, 3});
}

Value batchToSpace(Value image, const Blocks& op) {
  const Image& in = op.input;
  const uint32_t rows = op.output.batches * in.height;
  image = swapped(image, {op.height, op.width, rows, in.width * in.channels}, {1, 2, 0, 3});
  return swapped(image, {op.width, rows * op.height, in.width, in.channels}, {1, 2, 0, 3});
}

template <Value (*kMove)(Value, const Blocks&)>
Result<void> blocks(const Step& step) {
  NNSL_ASSIGN(const Blocks op, decodeBlocks(step));
  const Shape toLast = op.input.nchw ? Shape{0, 2, 3, 1} : Shape{0, 1, 2, 3};
  const Value moved = kMove(transposed(step.read(0), toLast), op);
  step.write(swapped(moved, permuted(step.out().shape, toLast), inverse(toLast)));
  return {};
}

Result<void> channelShuffle(const Step& step) {
  NNSL_ASSIGN(const ChannelShuffle op, decodeChannelShuffle(step));
  const Shape parts = around(step.in(0).shape, op.axis);
  step.write(
      swapped(step.read(0), {parts[0], op.groups, parts[1] / op.groups, parts[2]}, {0, 2, 1, 3}));
  return {};
}

}  // namespace

Lowerings blockLowerings() {
  return {{Op::SPACE_TO_DEPTH, {blocks<spaceToDepth>, Late::Movement}},
          {Op::DEPTH_TO_SPACE, {blocks<depthToSpace>, Late::Movement}},
          {Op::SPACE_TO_BATCH_ND, {blocks<spaceToBatch>, Late::Movement}},
          {Op::BATCH_TO_SPACE_ND, {blocks<batchToSpace>, Late::Movement}},
          {Op::CHANNEL_SHUFFLE, {channelShuffle, Late::Movement}}};
}

}  // namespace nnsl::npu
