// The kernel for large 3 by 3 convolutions, by Winograd's F(4x4, 3x3), which needs a quarter of the
// multiplications. In 8 bits it is exact. In floats its rounding error is about twice that of a
// direct sum, and an infinity or NaN in the input spreads to the whole square of outputs around it.
//
// The transformed filter would be four times as large as the filter, or eight times with 8-bit
// weights. So it is not kept: each tile is transformed again for each block of squares, a sixth of
// it at a time, which costs about as much as three more squares.
#include "backends/cpu/reference/elements.h"
#include "backends/cpu/tuned/matrix/epilogue.h"
#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/tiled_matrix.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kTaps = 9;
// A block's transformed patches should fit in the second-level cache.
constexpr size_t kBlockBytes = 192 << 10, kFewestBlockSquares = 24, kMostBlockSquares = 48;

size_t squaresAlong(size_t outputs) { return roundUp(outputs, kSquareSide) / kSquareSide; }

// Returns a distance between arrays at which their starts fall into different sets of the cache.
size_t staggered(size_t bytes) { return roundUp(bytes, kCacheLine) | kCacheLine; }

class WinogradKernel : public ChainedKernel {
 public:
  WinogradKernel(const Operands& op, const Convolution& conv, const TiledMatrix& matrix,
                 const Machine& machine, WeightStore& store)
      : ChainedKernel(op, machine, true),
        conv_(conv),
        matrix_(matrix),
        epilogue_(op, conv.activation, conv.output.channels),
        coding_(codingOf(op.in(0))),
        packed_(store.obtain<uint8_t>(
            matrix.packedBytes(),
            [&](uint8_t* packed) { matrix.pack({op.in(1).data, op.in(2).data}, packed); })),
        zeros_(conv.input.channels * elementBytes_, op.in(0).zeroPoint),
        across_(squaresAlong(conv.output.width)),
        down_(squaresAlong(conv.output.height)),
        patchBytes_(matrix.paddedRun() * matrix.loops().factorBytes),
        tileColumns_(matrix.tile(0).vectors * matrix.loops().lanes) {
    const size_t squares = conv.output.batches * down_ * across_, quantum = matrix.rowsAtOnce();
    const size_t groups = roundUp(squares, quantum) / quantum;
    size_t tasks = machine.tasksFor(op.out().count() * conv.input.channels * 3 * elementBytes_);
    // With few squares, each task takes some of the columns, and transforms all the patches.
    splitsColumns_ = tasks > 1 && squares < 12 * machine.threads.size() &&
                     matrix.tileCount() >= machine.threads.size();
    const size_t units = splitsColumns_ ? matrix.tileCount() : groups;
    if (squares < kFewestBlockSquares * tasks) tasks = std::min(tasks, machine.threads.size());
    tasks = std::min(tasks, units);
    size_t longest = 0;
    for (size_t task = 0; task < tasks; ++task) {
      const size_t first = units * task / tasks, end = units * (task + 1) / tasks;
      parts_.push_back(splitsColumns_ ? Part{0, squares, first, end}
                                      : Part{first * quantum, std::min(end * quantum, squares), 0,
                                             matrix.tileCount()});
      longest = std::max(longest, parts_.back().endSquare - parts_.back().firstSquare);
    }
    const size_t fitting = std::clamp(kBlockBytes / (kPatchPositions * patchBytes_),
                                      kFewestBlockSquares, kMostBlockSquares);
    const size_t blocks = (longest + fitting * 3 / 4) / fitting;
    blockSquares_ = std::min(longest, roundUp(roundUp(longest, std::max<size_t>(blocks, 1)) /
                                                  std::max<size_t>(blocks, 1),
                                              quantum));
    patchStep_ = staggered(blockSquares_ * patchBytes_);
    sumStep_ = staggered(blockSquares_ * tileColumns_ * sizeof(int32_t));
  }

  void run(const KernelCall& call) const override {
    runTasks(call, parts_.size(), layOut(nullptr).size, [&](size_t task, uint8_t* memory) {
      const Part& part = parts_[task];
      const Scratch scratch = layOut(memory);
      for (size_t first = part.firstSquare; first < part.endSquare; first += blockSquares_) {
        const size_t count = std::min(blockSquares_, part.endSquare - first);
        transformPatches(call.in(0).read<uint8_t>(), first, count, scratch);
        for (size_t tile = part.firstTile; tile < part.endTile; ++tile)
          multiplyTile(call, matrix_.tile(tile), count, scratch);
        if (chain_ && !splitsColumns_) finishSquares(call, first, count);
      }
    });
    if (splitsColumns_) finishAll(call);
  }

 private:
  struct Part {
    size_t firstSquare, endSquare, firstTile, endTile;
  };

  // One thread's working memory.
  struct Scratch {
    uint8_t *patches, *sums, *widened, *filters;
    const uint8_t** starts;
    Square* squares;
    size_t size;
  };

  Scratch layOut(uint8_t* memory) const {
    size_t size = 0;
    const auto take = [&](size_t bytes) {
      const size_t offset = std::exchange(size, size + roundUp(bytes, kCacheLine));
      return memory ? memory + offset : nullptr;
    };
    return {take(kPatchPositions * patchStep_),
            take(kPatchPositions * sumStep_ + kCacheLine),
            take(matrix_.widenedTileBytes()),
            take(kPatchSide * patchBytes_ * tileColumns_),
            reinterpret_cast<const uint8_t**>(take(blockSquares_ * sizeof(uint8_t*))),
            reinterpret_cast<Square*>(take(blockSquares_ * sizeof(Square))),
            size};
  }

  // Transforms the patch of each square of a block, and notes where the square's outputs go.
  void transformPatches(const uint8_t* image, size_t first, size_t count,
                        const Scratch& scratch) const {
    const Image &in = conv_.input, &out = conv_.output;
    const size_t pixelBytes = in.channels * elementBytes_;
    PatchTransform patch{{}, in.channels, coding_, nullptr, patchStep_};
    for (size_t index = 0; index < count; ++index) {
      const size_t band = (first + index) / across_, batch = band / down_;
      const size_t top = band % down_ * kSquareSide, left = (first + index) % across_ * kSquareSide;
      for (size_t y = 0; y < kPatchSide; ++y) {
        // As unsigned numbers, negative positions are out of range too.
        const size_t inY = top + y - conv_.window.y.padBefore;
        const size_t line = (batch * in.height + inY) * in.width;
        for (size_t x = 0; x < kPatchSide; ++x) {
          const size_t inX = left + x - conv_.window.x.padBefore;
          patch.pixels[y * kPatchSide + x] =
              inY < in.height && inX < in.width ? image + (line + inX) * pixelBytes : zeros_.data();
        }
      }
      scratch.starts[index] = patch.target = scratch.patches + index * patchBytes_;
      matrix_.loops().transformPatch(patch);
      scratch.squares[index] = {out.index(batch, top, left, 0) * elementBytes_,
                                uint8_t(std::min<size_t>(kSquareSide, out.height - top)),
                                uint8_t(std::min<size_t>(kSquareSide, out.width - left))};
    }
  }

  // Computes one tile's channels of a block's outputs.
  void multiplyTile(const KernelCall& call, const TiledMatrix::Tile& tile, size_t count,
                    const Scratch& scratch) const {
    static constexpr uint32_t kNoBias[kMaxTileColumns]{};
    const ProductLoops& loops = matrix_.loops();
    const uint8_t* packedTile = packed_ + matrix_.packedOffset(tile);
    const size_t columns = tile.vectors * loops.lanes, tapBytes = patchBytes_ * columns;
    const uint8_t* taps = matrix_.widened(
        packedTile, tile, epilogue_.weightScales(tile.firstColumn), scratch.widened);
    size_t patchOffset = 0;
    TileProduct product{};
    product.rows = {scratch.starts, count, &patchOffset, 1, matrix_.steps()};
    product.columns = columns;
    product.epilogue = epilogue_.from(tile.firstColumn);
    product.epilogue.bias = kNoBias;
    product.epilogue.low = -INFINITY;
    product.epilogue.high = INFINITY;
    product.epilogue.keepsSums = true;
    product.output = scratch.sums;
    product.outputRowBytes = columns * sizeof(int32_t);
    for (size_t y = 0; y < kPatchSide; ++y) {
      loops.transformFilter({taps, tapBytes, y, scratch.filters});
      for (size_t x = 0; x < kPatchSide; ++x) {
        product.weights.data = scratch.filters + x * tapBytes;
        loops.multiply[tile.vectors - 1](product);
        patchOffset += patchStep_;
        product.output += sumStep_;
      }
    }
    Epilogue epilogue = epilogue_.from(tile.firstColumn);
    epilogue.bias = packedTile;
    const size_t pixelBytes = conv_.output.channels * elementBytes_;
    loops.transformSquares({scratch.sums, sumStep_, product.outputRowBytes, scratch.squares, count,
                            tile.columns, epilogue, outputAt(call, tile.firstColumn),
                            conv_.output.width * pixelBytes, pixelBytes});
  }

  // Applies the chain to a block's outputs.
  void finishSquares(const KernelCall& call, size_t first, size_t count) const {
    const Image& out = conv_.output;
    for (size_t band = first / across_, x = first % across_; count > 0; ++band, x = 0) {
      const size_t inBand = std::min(count, across_ - x), left = x * kSquareSide;
      const size_t width = std::min<size_t>(inBand * kSquareSide, out.width - left);
      const size_t top = band % down_ * kSquareSide;
      const size_t height = std::min<size_t>(kSquareSide, out.height - top);
      const size_t linesAtOnce = width == out.width ? height : 1;
      for (size_t y = top; y < top + height; y += linesAtOnce)
        finish(call, out.index(band / down_, y, left, 0), linesAtOnce * width * out.channels);
      count -= inBand;
    }
  }

  Convolution conv_;
  TiledMatrix matrix_;
  ChannelEpilogue epilogue_;
  ByteCoding coding_;
  const uint8_t* packed_;
  // One pixel of padding.
  std::vector<uint8_t> zeros_;
  // The number of squares in each direction of one image.
  size_t across_, down_;
  // The size of one position of one transformed patch.
  size_t patchBytes_;
  size_t tileColumns_, blockSquares_;
  // The distance from one position to the next, in a block's patches and in its sums.
  size_t patchStep_, sumStep_;
  bool splitsColumns_;
  std::vector<Part> parts_;
};

// Whether the method is estimated to be clearly faster than a direct convolution.
bool isWorthwhile(const Convolution& conv, const TiledMatrix& matrix, bool isQuantized) {
  // Smaller float layers are quick anyway, and keep the accuracy of a direct sum.
  constexpr double kFewestFloatProducts = 2e6;
  const double inputs = conv.input.channels,
               outputs = roundUp(conv.output.channels, matrix.loops().lanes);
  const double pixels = double(conv.output.batches) * conv.output.height * conv.output.width;
  if (!isQuantized && kTaps * pixels * inputs * conv.output.channels < kFewestFloatProducts)
    return false;
  const size_t squares =
      conv.output.batches * squaresAlong(conv.output.height) * squaresAlong(conv.output.width);
  // In units of one square's products: the filter's transform, and the other two for each square.
  const double ofFilter = 3 * (1 + squares / kFewestBlockSquares / 2),
               ofSquare = 6 / outputs + (isQuantized ? 20 : 10) / inputs;
  const double cost = roundUp(squares, matrix.rowsAtOnce()) + ofFilter + squares * ofSquare;
  return kPatchPositions * cost < 0.85 * kTaps * pixels;
}

// The rounding error in floats is at most about 2.3e-6 times the length of an output channel's
// filter, for inputs between -1 and 1. This says whether that stays within the absolute tolerance
// of AOSP's tests, 1e-5, for a typical channel. Trained filters are nearly always short enough.
bool hasSmallErrors(const Tensor& filter) {
  constexpr double kLongestFilter = 4;
  constexpr size_t kSamples = 8;
  const size_t depth = filter.shape.count(1, 4);
  double squares = 0;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    const size_t channel = sample * filter.shape[0] / kSamples;
    for (size_t index = channel * depth; index < (channel + 1) * depth; ++index) {
      const float weight = elementSize(filter.type) > 1
                               ? filter.read<float>()[index]
                               : Quant8(filter)[index] * filter.scaleOf(channel);
      squares += weight * weight;
    }
  }
  return squares <= kSamples * kLongestFilter * kLongestFilter;
}

// The integer form leaves six spare bits in each sum, so it is exact only for sums below 2^25.
bool hasSmallSums(const Tensor& input, const Tensor& filter) {
  const ByteCoding coding = codingOf(filter);
  const size_t zeroPoint = codingOf(input).zeroPoint, depth = filter.shape.count(1, 4);
  const size_t mostWeight = ((1 << 25) - 1) / std::max(zeroPoint, UINT8_MAX - zeroPoint);
  if (depth <= mostWeight / std::max<size_t>(coding.zeroPoint, UINT8_MAX - coding.zeroPoint))
    return true;
  if (depth > UINT32_MAX / UINT8_MAX) return false;
  for (size_t column = 0; column < filter.shape[0]; ++column) {
    uint32_t weight = 0;
    for (const uint8_t stored : Span(filter.read<uint8_t>() + column * depth, depth))
      weight += std::abs(uint8_t(stored ^ coding.flip) - coding.zeroPoint);
    if (weight > mostWeight) return false;
  }
  return true;
}

}  // namespace

TunedKernelPtr tuneWinograd(const Operands& op, const Convolution& conv, const Machine& machine,
                            WeightStore& store) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!suits(conv.window.x) || !suits(conv.window.y) || conv.groups > 1 || !hasConstantWeights(op))
    return nullptr;
  const TiledMatrix matrix(machine, op.in(0), op.in(1), conv.output.channels, kTaps,
                           conv.input.channels);
  const ProductLoops& loops = matrix.loops();
  const bool isQuantized = isQuant8(op.in(0).type);
  if (!loops.transformPatch || conv.input.channels * loops.factorBytes < 4 * loops.lanes ||
      !isWorthwhile(conv, matrix, isQuantized) ||
      !(isQuantized ? hasSmallSums(op.in(0), op.in(1)) : hasSmallErrors(op.in(1)))) {
    return nullptr;
  }
  return std::make_unique<WinogradKernel>(op, conv, matrix, machine, store);
}

}  // namespace nnsl::cpu
