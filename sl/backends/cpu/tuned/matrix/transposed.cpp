// The kernel for TRANSPOSE_CONV_2D, as a forward convolution.
//
// The output, before its padding is cut off, is divided into cells of one stride in each direction.
// Each pixel of a cell, called a phase, uses its own subset of the filter's taps on the same few
// input pixels. So a forward convolution with a stride of 1 computes a whole cell as its channels,
// and no product with an inserted zero is needed. The cells are then copied into place.
#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/product.h"

namespace nnsl::cpu {
namespace {

// One axis of the forward convolution.
struct CellAxis {
  CellAxis(const WindowAxis& transposed, uint32_t outputs)
      : size(transposed.size),
        stride(transposed.stride),
        taps((size + stride - 1) / stride),
        skipped(transposed.padBefore % stride),
        cells((skipped + outputs + stride - 1) / stride),
        firstCell(transposed.padBefore / stride) {}

  WindowAxis window() const { return {int32_t(taps), 1, 1, int32_t(taps - 1 - firstCell), 0}; }
  // Returns the filter's tap that a phase applies at a tap of the forward window. There is none if
  // the result is `size` or more.
  size_t filterTap(size_t phase, size_t tap) const { return phase + (taps - 1 - tap) * stride; }
  // Returns the forward taps that a phase needs. A phase that needs none gets one, with zeros.
  Product::Interval tapsOf(size_t phase) const {
    const size_t count = phase < size ? (size - phase + stride - 1) / stride : 1;
    return {taps - count, count};
  }

  size_t size, stride, taps;
  // The phases of the first cell that the padding cuts off.
  size_t skipped;
  size_t cells, firstCell;
};

class TransposedKernel : public ChainedKernel {
 public:
  TransposedKernel(const Operands& op, const Convolution& conv, const Convolution& forward,
                   const Machine& machine, WeightStore& store)
      : ChainedKernel(op, machine, true),
        output_(conv.output),
        y_(conv.window.y, conv.output.height),
        x_(conv.window.x, conv.output.width),
        product_(makeProduct(op, forward, store)),
        parts_(product_.split(machine.tasksFor(product_.work()), /*allowsColumns=*/false)) {}

  void run(const KernelCall& call) const override {
    const size_t cellBytes =
        roundUp(product_.maxBlockRows() * product_.outputRowBytes(), kCacheLine);
    runTasks(
        call, parts_.size(), cellBytes + product_.scratchBytes(), [&](size_t task, uint8_t* cells) {
          const Product::Part& part = parts_[task];
          Product::Pass pass(product_, call.in(0).read<uint8_t>(), {}, part, cells + cellBytes);
          product_.forEachBlock(part.firstRow, part.endRow, [&](size_t first, size_t count) {
            pass.multiply(first, count, cells);
            placeCells(call, cells, first, count);
          });
        });
  }

 private:
  // Phases are computed apart if they have enough channels to fill a tile. Otherwise a line of
  // phases, or the whole cell, is one piece, with zeros for the taps that some of its phases lack.
  std::vector<Product::Piece> choosePieces(const Operands& op) const {
    const size_t enough = 2 * machine_.matrixLoopsFor(op.in(0)).product.lanes,
                 channels = output_.channels;
    const size_t phases = channels >= enough               ? 1
                          : channels * x_.stride >= enough ? x_.stride
                                                           : x_.stride * y_.stride;
    std::vector<Product::Piece> pieces;
    for (size_t phase = 0; phase < x_.stride * y_.stride; phase += phases) {
      pieces.push_back({y_.tapsOf(phase / x_.stride),
                        x_.tapsOf(phase % x_.stride),
                        {0, op.in(1).shape[3]},
                        {phase * channels, phases * channels}});
    }
    return pieces;
  }

  Product makeProduct(const Operands& op, const Convolution& forward, WeightStore& store) const {
    const Tensor& filter = op.in(1);
    const size_t tapBytes = filter.shape[3] * elementSize(filter.type);
    const std::vector<Product::Piece> pieces = choosePieces(op);
    std::vector<uint8_t> weights;
    weights.reserve(filter.byteSize());
    std::vector<uint32_t> bias;
    for (const Product::Piece& piece : pieces) {
      for (size_t i = 0; i < piece.columns.count; ++i) {
        const size_t phase = (piece.columns.first + i) / output_.channels,
                     channel = i % output_.channels;
        bias.push_back(op.in(2).read<uint32_t>()[channel]);
        for (size_t tap = 0; tap < piece.down.count * piece.across.count; ++tap) {
          const size_t y =
              y_.filterTap(phase / x_.stride, piece.down.first + tap / piece.across.count);
          const size_t x =
              x_.filterTap(phase % x_.stride, piece.across.first + tap % piece.across.count);
          weights.resize(weights.size() + tapBytes, filter.zeroPoint);
          if (y >= y_.size || x >= x_.size) continue;
          std::memcpy(&weights[weights.size() - tapBytes],
                      filter.read<uint8_t>() + ((channel * y_.size + y) * x_.size + x) * tapBytes,
                      tapBytes);
        }
      }
    }
    return Product(op, forward, pieces, {weights.data(), bias.data()}, machine_, store);
  }

  // Copies `count` cells, from cell `first` on, to the output, without what the padding cuts off.
  void placeCells(const KernelCall& call, const uint8_t* cells, size_t first, size_t count) const {
    const size_t pixelBytes = output_.channels * elementBytes_,
                 cellBytes = product_.outputRowBytes();
    for (size_t line = first / x_.cells, cell = first % x_.cells; count > 0; ++line, cell = 0) {
      const size_t inLine = std::min(count, x_.cells - cell);
      // These columns are counted from the start of the first cell.
      const size_t left = std::max(cell * x_.stride, x_.skipped),
                   right = std::min((cell + inLine) * x_.stride, x_.skipped + output_.width);
      for (size_t phase = 0; phase < y_.stride; ++phase) {
        const size_t y = line % y_.cells * y_.stride + phase - y_.skipped;
        if (y >= output_.height) continue;
        const size_t start = output_.index(line / y_.cells, y, left - x_.skipped, 0);
        uint8_t* target = outputAt(call, start);
        const uint8_t* source = cells + phase * x_.stride * pixelBytes;
        for (size_t x = cell * x_.stride; x < right; x += x_.stride, source += cellBytes) {
          const size_t from = std::max(x, left);
          const size_t bytes = (std::min(x + x_.stride, right) - from) * pixelBytes;
          std::memcpy(target, source + (from - x) * pixelBytes, bytes);
          target += bytes;
        }
        finish(call, start, (right - left) * output_.channels);
      }
      cells += inLine * cellBytes;
      count -= inLine;
    }
  }

  Image output_;
  CellAxis y_, x_;
  Product product_;
  std::vector<Product::Part> parts_;
};

}  // namespace

TunedKernelPtr tuneTransposed(const Operands& op, const Convolution& conv, const Machine& machine,
                              WeightStore& store) {
  // A cell with more values than this is nearly all bias.
  constexpr double kMaxCellSize = 1 << 16;
  const CellAxis y(conv.window.y, conv.output.height), x(conv.window.x, conv.output.width);
  // The forward convolution cannot have a negative padding, which a padding wider than the filter
  // would need.
  if (!hasConstantWeights(op) || y.firstCell >= y.taps || x.firstCell >= x.taps ||
      double(y.stride) * x.stride * conv.output.channels > kMaxCellSize) {
    return nullptr;
  }
  const Image cells{conv.output.batches, uint32_t(y.cells), uint32_t(x.cells),
                    uint32_t(y.stride * x.stride * conv.output.channels), false};
  const Convolution forward{conv.input, cells, {y.window(), x.window()}, 1, conv.activation};
  return std::make_unique<TransposedKernel>(op, conv, forward, machine, store);
}

}  // namespace nnsl::cpu
