// CONV_2D and FULLY_CONNECTED, as a product of a block of rows with each tile of weights. A row is
// the pixels under a window, read where they lie in the image or in a padded copy of it.
#include "backends/cpu/tuned/packed_matrix.h"
#include "ops/convolution.h"
#include "ops/fully_connected.h"

namespace nnsl::cpu {
namespace {

// A block's inputs and outputs should stay in the first-level cache.
constexpr size_t kBlockBytes = 32 << 10, kFewestBlockRows = 48;
// A copy is made a band of lines at a time.
constexpr size_t kBandBytes = 32 << 10;
// A padded copy may be so much larger than the operation's tensors.
constexpr double kMaxGrowth = 16, kSmallCopyBytes = 1 << 22;

// How far the windows reach along an axis, from the start of the padding.
size_t reach(const WindowAxis& axis, uint32_t outputs) {
  return size_t{outputs - 1} * axis.stride + axis.span();
}

bool touchesPadding(const Convolution& conv) {
  const Window& window = conv.window;
  return window.x.padBefore > 0 || window.y.padBefore > 0 ||
         reach(window.x, conv.output.width) > conv.input.width ||
         reach(window.y, conv.output.height) > conv.input.height;
}

// Without dilation, one line of the window is one run of inputs.
size_t runsInLine(const Window& window) { return window.x.dilation == 1 ? 1 : window.x.size; }

class Product : public TunedKernel {
 public:
  Product(const Operands& op, const Convolution& conv, const Machine& machine, WeightStore& store)
      : machine_(machine),
        conv_(conv),
        matrix_(op, conv.activation, conv.window.y.size * runsInLine(conv.window), machine.kernels,
                store),
        coding_(codingOf(op.in(0))),
        storedPixelBytes_(conv.input.channels * elementSize(op.in(0).type)),
        pixelBytes_(conv.input.channels * matrix_.factorBytes()),
        outputRowBytes_(conv.output.channels * elementSize(op.out().type)),
        rows_(op.out().count() / conv.output.channels) {
    chooseSource();
    chooseBlocks();
    chooseTasks();
  }

  void run(const Call& call) const override {
    uint8_t* const scratch =
        call.scratch<uint8_t>(scratchBytes_ * (parts_.size() > 1 ? machine_.threads.size() : 1));
    machine_.threads.run(parts_.size(), [&](size_t task, size_t thread) {
      runPart(call, parts_[task], scratch + thread * scratchBytes_);
    });
  }

 private:
  struct Part {
    size_t firstRow, endRow, firstTile, endTile;
  };

  void chooseSource() {
    const Window& window = conv_.window;
    const size_t run = window.x.size / runsInLine(window) * conv_.input.channels;
    const bool fits = !touchesPadding(conv_) && matrix_.paddedRun() == run;
    isFlat_ = fits && window.x.size * window.y.size == 1 &&
              rows_ == size_t{conv_.input.batches} * conv_.input.height * conv_.input.width;
    copies_ = !fits || !(isFlat_ || matrix_.takesStoredInputs());
    height_ = copies_ ? reach(window.y, conv_.output.height) : conv_.input.height;
    lineBytes_ = (copies_ ? reach(window.x, conv_.output.width) : conv_.input.width) * pixelBytes_;
    for (size_t y = 0; y < size_t(window.y.size); ++y) {
      for (size_t x = 0; x < runsInLine(window); ++x)
        runOffsets_.push_back(y * window.y.dilation * lineBytes_ +
                              x * window.x.dilation * pixelBytes_);
    }
  }

  void chooseBlocks() {
    const size_t fitting =
        kBlockBytes / (pixelBytes_ * conv_.window.y.size + std::min<size_t>(outputRowBytes_, 256));
    blockRows_ = roundUp(std::max(fitting, kFewestBlockRows), matrix_.rowQuantum());
    mostRows_ = roundUp(std::min(rows_, blockRows_ * 3 / 2), kMaxLanes);
    size_t inputBytes = isFlat_ && !matrix_.takesStoredInputs() ? mostRows_ * pixelBytes_ : 0;
    if (copies_) {
      // From one output line to the next is a stride, or a window's span if an image ends there.
      const uint64_t span = conv_.window.y.span(), lines = mostRows_ / conv_.output.width + 2;
      const uint64_t ofBlock =
          lines * conv_.window.y.stride + (lines / conv_.output.height + 2) * span;
      bandLines_ = std::min<uint64_t>(std::max<uint64_t>(ofBlock, kBandBytes / lineBytes_),
                                      conv_.input.batches * height_);
      // A run's last step may read on, with weights of 0.
      inputBytes = bandLines_ * lineBytes_ + sizeof(int32_t);
    }
    matrixScratchBytes_ = roundUp(matrix_.scratchBytes(std::min(rows_, mostRows_)), kCacheLine);
    scratchBytes_ =
        matrixScratchBytes_ +
        roundUp(mostRows_ * (sizeof(uint8_t*) + sizeof(int32_t)) + inputBytes, kCacheLine);
  }

  // Each thread reads all of one factor and a part of the other, so the larger one is cut.
  void chooseTasks() {
    const size_t depth = runOffsets_.size() * matrix_.paddedRun(), columns = conv_.output.channels;
    const size_t tiles = matrix_.tileCount(), threads = machine_.threads.size();
    const size_t quantum =
        rows_ > 16 * matrix_.rowQuantum() ? matrix_.rowQuantum() : matrix_.rowsAtOnce();
    const size_t groups = roundUp(rows_, quantum) / quantum;
    // Few rows wait for their weights to arrive.
    const size_t work =
        std::max(rows_, quantum) * columns * depth * (storedPixelBytes_ / conv_.input.channels);
    const bool cutsColumns = groups < 2 * threads
                                 ? tiles > groups
                                 : columns > rows_ && (tiles % threads == 0 || tiles > 4 * threads);
    const size_t units = cutsColumns ? tiles : groups;
    const size_t tasks = std::min(units, machine_.tasksFor(work));
    for (size_t task = 0; task < tasks; ++task) {
      const size_t first = units * task / tasks, end = units * (task + 1) / tasks;
      parts_.push_back(cutsColumns
                           ? Part{0, rows_, first, end}
                           : Part{first * quantum, std::min(end * quantum, rows_), 0, tiles});
    }
  }

  // The first line under an output line's windows.
  size_t topOf(size_t line) const {
    return line / conv_.output.height * height_ +
           line % conv_.output.height * conv_.window.y.stride;
  }

  void copyLine(const uint8_t* image, size_t line, uint8_t* target) const {
    const Image& in = conv_.input;
    const uint8_t blank =
        matrix_.factorBytes() == 1 ? coding_.zeroPoint ^ quadFlip(machine_.kernels) : 0;
    const uint64_t y = int64_t(line % height_) - conv_.window.y.padBefore;
    const size_t before = std::min(conv_.window.x.padBefore * pixelBytes_, lineBytes_);
    const size_t pixels =
        y < in.height ? std::min<size_t>(in.width, (lineBytes_ - before) / pixelBytes_) : 0;
    std::memset(target, blank, before);
    std::memset(target + before + pixels * pixelBytes_, blank,
                lineBytes_ - before - pixels * pixelBytes_);
    if (pixels == 0) return;
    const uint8_t* source = image + (line / height_ * in.height + y) * in.width * storedPixelBytes_;
    if (matrix_.takesStoredInputs()) {
      std::memcpy(target + before, source, pixels * pixelBytes_);
    } else {
      machine_.kernels.packInputs(source, pixels * in.channels, coding_, target + before);
    }
  }

  // `lines` starts with the line `firstLine`.
  void findRows(const uint8_t* lines, size_t firstLine, size_t first, size_t count,
                const uint8_t** starts) const {
    const size_t width = conv_.output.width, step = conv_.window.x.stride * pixelBytes_;
    for (size_t line = first / width, x = first % width; count > 0; ++line, x = 0) {
      const size_t pixels = std::min(count, width - x);
      const uint8_t* const start = lines + (topOf(line) - firstLine) * lineBytes_ + x * step;
      for (size_t i = 0; i < pixels; ++i) starts[i] = start + i * step;
      starts += pixels;
      count -= pixels;
    }
  }

  void runPart(const Call& call, const Part& part, uint8_t* scratch) const {
    const uint8_t* const image = call.in(0).read<uint8_t>();
    auto* const starts = reinterpret_cast<const uint8_t**>(scratch + matrixScratchBytes_);
    auto* const rowTerms = reinterpret_cast<int32_t*>(starts + mostRows_);
    auto* const band = reinterpret_cast<uint8_t*>(rowTerms + mostRows_);
    const auto endLineOf = [&](size_t endRow) {
      return topOf((endRow - 1) / conv_.output.width) + conv_.window.y.span();
    };
    size_t firstLine = 0, endLine = 0;
    for (size_t first = part.firstRow, count; first < part.endRow; first += count) {
      // A short last block joins the one before.
      count = part.endRow - first > blockRows_ * 3 / 2 ? blockRows_ : part.endRow - first;
      if (copies_ && endLineOf(first + count) > endLine) {
        firstLine = topOf(first / conv_.output.width);
        endLine = std::min(firstLine + bandLines_, endLineOf(part.endRow));
        for (size_t line = firstLine; line < endLine; ++line)
          copyLine(image, line, band + (line - firstLine) * lineBytes_);
        std::memset(band + (endLine - firstLine) * lineBytes_, 0, sizeof(int32_t));
      }
      if (isFlat_) {
        const uint8_t* start = image + first * storedPixelBytes_;
        if (!matrix_.takesStoredInputs())
          machine_.kernels.packInputs(std::exchange(start, band), count * storedPixelBytes_,
                                      coding_, band);
        for (size_t row = 0, step = pixelBytes_; row < count; ++row)
          starts[row] = start + row * step;
      } else {
        findRows(copies_ ? band : image, firstLine, first, count, starts);
      }
      const Rows rows{starts, count, runOffsets_.data(), runOffsets_.size(), matrix_.steps()};
      const int8_t factor = matrix_.rowSumFactor();
      if (factor) machine_.kernels.sumRows(rows, factor, rowTerms);
      matrix_.multiply(rows, factor ? rowTerms : nullptr, part.firstTile, part.endTile,
                       call.out().write<uint8_t>() + first * outputRowBytes_, outputRowBytes_,
                       nullptr, scratch);
    }
  }

  Machine machine_;
  Convolution conv_;
  PackedMatrix matrix_;
  ByteCoding coding_;
  size_t storedPixelBytes_, pixelBytes_, outputRowBytes_, rows_;
  // Whether the rows are the input's pixels, one after another; and whether they lie in a copy.
  bool isFlat_, copies_;
  // Of the image that the rows lie in.
  size_t height_, lineBytes_;
  std::vector<size_t> runOffsets_;
  size_t blockRows_, mostRows_, bandLines_ = 0, matrixScratchBytes_, scratchBytes_;
  std::vector<Part> parts_;
};

Convolution asConvolution(const FullyConnected& layer) {
  return {{1, 1, layer.batches, layer.depth, false},
          {1, 1, layer.batches, layer.units, false},
          {},
          1,
          layer.activation};
}

}  // namespace

Tuned tuneProduct(const Operands& op, const Machine& machine, WeightStore& weights) {
  const Convolution conv = op.type() == OperationType::FULLY_CONNECTED
                               ? asConvolution(*decodeFullyConnected(op))
                               : *decodeConvolution(op);
  const double padded = double(reach(conv.window.x, conv.output.width)) *
                        reach(conv.window.y, conv.output.height) * conv.input.batches *
                        conv.input.channels;
  if (conv.input.nchw || !op.in(1).data || !op.in(2).data ||
      padded > kSmallCopyBytes + kMaxGrowth * (op.in(0).count() + op.out().count())) {
    return nullptr;
  }
  return std::make_unique<Product>(op, conv, machine, weights);
}

}  // namespace nnsl::cpu
