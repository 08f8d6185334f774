#include "backends/npu/lowering/lowering.h"
#include "ops/concatenation.h"
#include "ops/lookup.h"
#include "ops/pad.h"
#include "ops/rearrangement.h"
#include "ops/slice.h"

namespace nnsl::npu {
namespace {

// On each axis, takes `source(axis, position)` for each position of a shape.
template <typename Source>
Value rearranged(Value value, const Shape& shape, Source source) {
  for (uint32_t axis = 0; axis < shape.rank(); ++axis) {
    Integers indexes;
    while (indexes.size() < shape[axis]) indexes.push_back(source(axis, int32_t(indexes.size())));
    value = picked(value, axis, indexes);
  }
  return value;
}

Result<void> reshape(const Step& step) {
  step.write(step.read(0));
  return {};
}

Result<void> transpose(const Step& step) {
  NNSL_ASSIGN(const Shape permutation, decodeTranspose(step));
  step.write(transposed(step.read(0), permutation));
  return {};
}

Result<void> concatenate(const Step& step) {
  NNSL_ASSIGN(const Concatenation op, decodeConcatenation(step));
  Values parts;
  for (size_t position = op.first; position < op.first + op.count; ++position) {
    const Value part = converted(step.read(position), step.out());
    parts.push_back(step.type() == Op::PACK ? reshaped(part, resized(step.out().shape, op.axis, 1))
                                            : part);
  }
  step.write(joined(parts, op.axis));
  return {};
}

Result<void> split(const Step& step) {
  NNSL_ASSIGN(const uint32_t axis, decodeSplit(step));
  const uint32_t size = step.out().shape[axis];
  for (size_t part = 0; part < step.outputCount(); ++part)
    step.write(sliced(step.read(0), axis, part * size, size), part);
  return {};
}

Result<void> slice(const Step& step) {
  NNSL_ASSIGN(const Slice op, decodeSlice(step));
  step.write(rearranged(step.read(0), op.sizes, [&](uint32_t axis, int32_t position) {
    return op.starts[axis] + position * op.steps[axis];
  }));
  return {};
}

Result<void> pad(const Step& step) {
  NNSL_ASSIGN(const Pad op, decodePad(step));
  const Tensor& input = step.in(0);
  float real = 0;
  if (step.type() == Op::PAD_V2)
    real = isQuant8(input.type) ? (step.integer(2) - input.zeroPoint) * input.scale : step.real(2);
  if (op.mode == PadMode::Constant) {
    step.write(padded(step.read(0), op.before, op.after, real));
    return {};
  }
  const int32_t repeated = op.mode == PadMode::Symmetric;
  step.write(rearranged(step.read(0), step.out().shape, [&](uint32_t axis, int32_t position) {
    const int32_t index = position - op.before[axis], last = input.shape[axis] - 1;
    return index < 0 ? -index - repeated : index > last ? 2 * last - index + repeated : index;
  }));
  return {};
}

Result<void> tile(const Step& step) {
  step.write(rearranged(step.read(0), step.out().shape, [&](uint32_t axis, int32_t position) {
    return position % step.in(0).shape[axis];
  }));
  return {};
}

Result<void> reverse(const Step& step) {
  NNSL_ASSIGN(const uint32_t reversed, decodeReverse(step));
  const Shape& shape = step.out().shape;
  step.write(rearranged(step.read(0), shape, [&](uint32_t axis, int32_t position) {
    return axis == reversed ? shape[axis] - 1 - position : position;
  }));
  return {};
}

Result<void> fill(const Step& step) {
  Shape ones;
  while (ones.rank() < step.out().shape.rank()) ones.append(1);
  const double number =
      types::kInt32.contains(step.out().type) ? double(step.integer(1)) : step.real(1);
  const Value one = constantOf(step.graph, withShape(step.out(), ones), {number});
  step.write(rearranged(one, step.out().shape, [](uint32_t, int32_t) { return 0; }));
  return {};
}

Result<void> rank(const Step& step) {
  step.write(constantOf(step.graph, plain(OperandType::TENSOR_INT32, {1}),
                        {double(step.in(0).shape.rank())}));
  return {};
}

Result<void> gather(const Step& step) {
  NNSL_ASSIGN(const Gather op, decodeGather(step));
  NNSL_TRY(limitIndexes(step, op.indexes, step.in(op.values).shape[op.axis]));
  step.write(gathered(step.read(op.values), op.axis, step.read(op.indexes)));
  return {};
}

}  // namespace

Lowerings shapeLowerings() {
  const std::map<Op, Result<void> (*)(const Step&)> all{
      {Op::RESHAPE, reshape},
      {Op::SQUEEZE, reshape},
      {Op::EXPAND_DIMS, reshape},
      {Op::TRANSPOSE, transpose},
      {Op::CONCATENATION, concatenate},
      {Op::PACK, concatenate},
      {Op::SPLIT, split},
      {Op::SLICE, slice},
      {Op::STRIDED_SLICE, slice},
      {Op::PAD, pad},
      {Op::PAD_V2, pad},
      {Op::MIRROR_PAD, pad},
      {Op::TILE, tile},
      {Op::REVERSE, reverse},
      {Op::FILL, fill},
      {Op::RANK, rank},
      {Op::GATHER, gather},
      {Op::EMBEDDING_LOOKUP, gather},
  };
  Lowerings lowerings;
  for (const auto& [type, lower] : all) lowerings[type] = {lower, Late::Movement};
  return lowerings;
}

}  // namespace nnsl::npu
