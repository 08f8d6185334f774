// The tuned kernel of the operations that move elements by a fixed pattern. It describes each as a
// few boxes for the copy engine.
#include "backends/cpu/reference/elements.h"
#include "backends/cpu/tuned/elements/kernels.h"
#include "backends/cpu/tuned/elements/strided_copy.h"
#include "ops/block.h"
#include "ops/concatenation.h"
#include "ops/pad.h"
#include "ops/rearrangement.h"
#include "ops/slice.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// An operation that would need more boxes than this for one input keeps its reference kernel.
constexpr size_t kMaxBoxes = 4096;
// Several boxes that share cache lines are copied in bands of about this size, one band of each
// box in turn.
constexpr size_t kBandBytes = 16 << 10, kSmallestPieceBytes = 1 << 10;

ptrdiff_t strideOf(const Shape& shape, uint32_t axis) {
  return shape.count(axis + 1, shape.rank());
}

// Returns the box of `sizes` at the start of two tensors of one rank.
CopyBox boxOf(const Shape& sizes, const Shape& source, const Shape& target) {
  CopyBox box;
  for (uint32_t axis = 0; axis < sizes.rank(); ++axis)
    box.axes.push_back({sizes[axis], strideOf(source, axis), strideOf(target, axis)});
  return box;
}

// The strides of an image's axes, in either layout.
struct ImageStrides {
  ptrdiff_t batch, y, x, channel;

  explicit ImageStrides(const Image& image)
      : batch(image.index(1, 0, 0, 0)),
        y(image.index(0, 1, 0, 0)),
        x(image.index(0, 0, 1, 0)),
        channel(image.index(0, 0, 0, 1)) {}
};

class Movement : public TunedKernel {
 public:
  Movement(const Operands& op, const Machine& machine)
      : machine_(machine), elementSize_(elementSize(op.out().type)) {}

  // Returns false if the kernel does not cover the operation.
  bool describe(const Operands& op) {
    switch (op.type()) {
      case Op::RESHAPE:
      case Op::SQUEEZE:
      case Op::EXPAND_DIMS:
      case Op::CAST:
        return add({{{op.out().count(), 1, 1}}});
      case Op::FILL:
        setFiller(op, 1);
        return add({{{op.out().count(), 0, 1}}}, kFiller);
      case Op::TRANSPOSE:
        return transpose(op);
      case Op::SLICE:
      case Op::STRIDED_SLICE:
        return slice(op);
      case Op::REVERSE:
        return reverse(op);
      case Op::TILE:
        return tile(op);
      case Op::CHANNEL_SHUFFLE:
        return shuffleChannels(op);
      case Op::CONCATENATION:
      case Op::PACK:
        return concatenate(op);
      case Op::SPLIT:
        return split(op);
      case Op::PAD:
      case Op::PAD_V2:
      case Op::MIRROR_PAD:
        return pad(op);
      case Op::SPACE_TO_BATCH_ND:
        return spaceToBatch(op);
      case Op::DEPTH_TO_SPACE:
      case Op::SPACE_TO_DEPTH:
      case Op::BATCH_TO_SPACE_ND:
        return moveBlocks(op);
      default:
        return false;
    }
  }

  void run(const KernelCall& call) const override {
    const size_t bands =
        pieces_.size() == 1
            ? 1
            : bytes_ / std::max(kBandBytes, pieces_.size() * kSmallestPieceBytes) + 1;
    const size_t tasks = machine_.tasksFor(bytes_ * kByteWork), parts = roundUp(bands, tasks);
    machine_.threads.run(tasks, [&](size_t task, size_t) {
      for (size_t part = task * (parts / tasks); part < (task + 1) * (parts / tasks); ++part) {
        for (const Piece& piece : pieces_) {
          const uint8_t* source =
              piece.input == kFiller ? filler_ : call.in(piece.input).read<uint8_t>();
          piece.copy.run(machine_.elements.copy, source, call.out(piece.output).write<uint8_t>(),
                         part, parts);
        }
      }
    });
  }

 private:
  // This stands in place of an input's position for the value that fills padding.
  static constexpr size_t kFiller = SIZE_MAX;

  struct Piece {
    size_t input, output;
    StridedCopy copy;
  };

  bool add(CopyBox box, size_t input = 0, size_t output = 0) {
    size_t count = 1;
    for (const CopyAxis& axis : box.axes) count *= axis.size;
    bytes_ += count * elementSize_;
    if (count > 0) pieces_.push_back({input, output, StridedCopy(std::move(box), elementSize_)});
    return true;
  }

  // The filler is the stored value in a scalar input, or the real value zero if there is none.
  void setFiller(const Operands& op, size_t position) {
    Tensor cell = op.out();
    cell.data = filler_;
    if (position >= op.inputCount()) return storeStored(cell, 0, cell.zeroPoint);
    const bool isInteger = op.in(position).type == OperandType::INT32;
    storeStored(cell, 0, isInteger ? double(op.integer(position)) : op.real(position));
  }

  bool transpose(const Operands& op) {
    const Shape order = *decodeTranspose(op);
    CopyBox box = boxOf(op.out().shape, op.in(0).shape, op.out().shape);
    for (uint32_t axis = 0; axis < order.rank(); ++axis)
      box.axes[axis].source = strideOf(op.in(0).shape, order[axis]);
    return add(box);
  }

  bool slice(const Operands& op) {
    const Slice slice = *decodeSlice(op);
    CopyBox box = boxOf(slice.sizes, op.in(0).shape, slice.sizes);
    for (uint32_t axis = 0; axis < slice.sizes.rank(); ++axis) {
      box.source += ptrdiff_t(slice.starts[axis]) * box.axes[axis].source;
      // A step beyond the tensor could overflow, and is never taken.
      if (slice.sizes[axis] > 1) box.axes[axis].source *= slice.steps[axis];
    }
    return add(box);
  }

  bool reverse(const Operands& op) {
    CopyBox box = boxOf(op.out().shape, op.out().shape, op.out().shape);
    CopyAxis& axis = box.axes[*decodeReverse(op)];
    box.source = ptrdiff_t(axis.size - 1) * axis.source;
    axis.source = -axis.source;
    return add(box);
  }

  bool tile(const Operands& op) {
    const Shape &in = op.in(0).shape, &out = op.out().shape;
    CopyBox box = boxOf(in, in, out);
    for (uint32_t axis = 0; axis < in.rank(); ++axis)
      box.axes.push_back({out[axis] / in[axis], 0, ptrdiff_t(in[axis]) * strideOf(out, axis)});
    return add(box);
  }

  bool shuffleChannels(const Operands& op) {
    const auto [groups, axis] = *decodeChannelShuffle(op);
    const Shape& shape = op.out().shape;
    const ptrdiff_t stride = strideOf(shape, axis), groupSize = shape[axis] / groups;
    CopyBox box = boxOf(shape, shape, shape);
    box.axes[axis] = {groups, groupSize * stride, stride};
    box.axes.push_back({size_t(groupSize), stride, ptrdiff_t(groups) * stride});
    return add(box);
  }

  bool concatenate(const Operands& op) {
    const Concatenation joint = *decodeConcatenation(op);
    const size_t rows = op.out().shape.count(0, joint.axis);
    const ptrdiff_t width = op.out().count() / rows;
    ptrdiff_t column = 0;
    for (size_t input = joint.first; input < joint.first + joint.count; ++input) {
      const size_t length = op.in(input).count() / rows;
      // The schedule rescales such inputs first, except where their shapes are not fixed.
      if (!isSameQuantization(op.in(input), op.out())) return false;
      add({{{rows, ptrdiff_t(length), width}, {length, 1, 1}}, 0, column}, input);
      column += length;
    }
    return true;
  }

  bool split(const Operands& op) {
    const size_t rows = op.out().shape.count(0, *decodeSplit(op)), length = op.out().count() / rows;
    for (size_t output = 0; output < op.outputCount(); ++output) {
      const CopyAxis down{rows, ptrdiff_t(length * op.outputCount()), ptrdiff_t(length)};
      add({{down, {length, 1, 1}}, ptrdiff_t(output * length)}, 0, output);
    }
    return true;
  }

  bool pad(const Operands& op) {
    const Pad pad = *decodePad(op);
    const Shape &in = op.in(0).shape, &out = op.out().shape;
    if (pad.mode != PadMode::Constant) return mirror(boxOf(in, in, out), pad);
    setFiller(op, 2);
    return addWithMargins(boxOf(in, in, out), pad.before, out);
  }

  // Adds a box that starts at `before` within a region of `sizes`, and fills the rest of that
  // region. The box's target offset is the region's.
  bool addWithMargins(CopyBox box, const Shape& before, const Shape& sizes) {
    CopyBox rest = box;
    rest.source = 0;
    for (uint32_t axis = 0; axis < sizes.rank(); ++axis)
      rest.axes[axis] = {sizes[axis], 0, box.axes[axis].target};
    for (uint32_t axis = 0; axis < sizes.rank(); ++axis) {
      const size_t size = box.axes[axis].size, end = before[axis] + size;
      CopyBox margin = rest;
      margin.axes[axis].size = before[axis];
      add(margin, kFiller);
      margin.axes[axis].size = sizes[axis] - end;
      margin.target += ptrdiff_t(end) * margin.axes[axis].target;
      add(margin, kFiller);
      rest.axes[axis].size = size;
      rest.target += ptrdiff_t(before[axis]) * rest.axes[axis].target;
    }
    box.target = rest.target;
    return add(box);
  }

  // Each padded axis cuts every box so far in three, of which the outer two run backwards.
  bool mirror(const CopyBox& whole, const Pad& pad) {
    const ptrdiff_t skipsEdge = pad.mode == PadMode::Reflect ? 1 : 0;
    std::vector<CopyBox> boxes{whole};
    for (uint32_t axis = 0; axis < pad.before.rank(); ++axis) {
      const auto [size, source, target] = whole.axes[axis];
      const ptrdiff_t before = pad.before[axis], length = size;
      if (boxes.size() > kMaxBoxes) return false;
      for (size_t number = 0, count = boxes.size(); number < count; ++number) {
        const auto addSide = [&, source = source, target = target](size_t width, ptrdiff_t from,
                                                                   ptrdiff_t to) {
          if (width == 0) return;
          CopyBox side = boxes[number];
          side.axes[axis] = {width, -source, target};
          side.source += from * source;
          side.target += to * target;
          boxes.push_back(side);
        };
        addSide(before, before - 1 + skipsEdge, 0);
        addSide(pad.after[axis], length - 1 - skipsEdge, before + length);
        boxes[number].target += before * target;
      }
    }
    for (CopyBox& box : boxes) add(std::move(box));
    return true;
  }

  // `space` is the image in which the blocks are whole, and `stacked` the one in which their cells
  // are spread over channels or batches.
  bool moveBlocks(const Operands& op) {
    const Blocks blocks = *decodeBlocks(op);
    const bool toSpace = op.type() != Op::SPACE_TO_DEPTH;
    const Image& space = toSpace ? blocks.output : blocks.input;
    const Image& stacked = toSpace ? blocks.input : blocks.output;
    const ImageStrides from(stacked), to(space);
    const ptrdiff_t height = blocks.height, width = blocks.width;
    const ptrdiff_t cell = op.type() == Op::BATCH_TO_SPACE_ND
                               ? from.batch * ptrdiff_t(space.batches)
                               : from.channel * ptrdiff_t(space.channels);
    CopyBox box{{{space.batches, from.batch, to.batch},
                 {stacked.height, from.y, height * to.y},
                 {blocks.height, width * cell, to.y},
                 {stacked.width, from.x, width * to.x},
                 {blocks.width, cell, to.x},
                 {space.channels, from.channel, to.channel}}};
    for (CopyAxis& axis : box.axes) {
      if (!toSpace) std::swap(axis.source, axis.target);
    }
    return add(box);
  }

  // Each cell of a block gives one group of images, with margins of its own.
  bool spaceToBatch(const Operands& op) {
    const Blocks blocks = *decodeBlocks(op);
    const Image &in = blocks.input, &out = blocks.output;
    const ImageStrides from(in), to(out);
    const int64_t height = blocks.height, width = blocks.width;
    if (height * width > int64_t{kMaxBoxes}) return false;
    setFiller(op, op.inputCount());
    for (int64_t cell = 0; cell < height * width; ++cell) {
      // Output position p reads input position p * block + shift.
      const int64_t down = cell / width - blocks.padTop, across = cell % width - blocks.padLeft;
      const auto firstAt = [](int64_t position, int64_t block, int64_t shift, uint32_t limit) {
        return uint32_t(std::clamp<int64_t>((position - shift + block - 1) / block, 0, limit));
      };
      const uint32_t top = firstAt(0, height, down, out.height);
      const uint32_t left = firstAt(0, width, across, out.width);
      const CopyBox box{
          {{in.batches, from.batch, to.batch},
           {firstAt(in.height, height, down, out.height) - top, ptrdiff_t(height * from.y), to.y},
           {firstAt(in.width, width, across, out.width) - left, ptrdiff_t(width * from.x), to.x},
           {in.channels, from.channel, to.channel}},
          ptrdiff_t((top * height + down) * from.y + (left * width + across) * from.x),
          ptrdiff_t(cell * in.batches * to.batch)};
      addWithMargins(box, {0, top, left, 0}, {in.batches, out.height, out.width, in.channels});
    }
    return true;
  }

  Machine machine_;
  size_t elementSize_, bytes_ = 0;
  alignas(float) uint8_t filler_[sizeof(float)] = {};
  std::vector<Piece> pieces_;
};

}  // namespace

TunedKernelPtr tuneMovement(const Operands& op, const Machine& machine) {
  auto kernel = std::make_unique<Movement>(op, machine);
  return kernel->describe(op) ? std::move(kernel) : nullptr;
}

}  // namespace nnsl::cpu
