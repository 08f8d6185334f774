// CONV_2D and FULLY_CONNECTED, as a product of a block of rows with each tile of weights. A row is
// the pixels under a window, read where they lie in the image or in a padded copy of it.
#include "backends/cpu/tuned/packed_matrix.h"
#include "ops/convolution.h"
#include "ops/fully_connected.h"

namespace nnsl::cpu {
namespace {

// A block's inputs and outputs should stay in the first-level cache, and its rows divide into the
// groups of every product loop.
constexpr size_t kBlockBytes = 32 << 10, kRowQuantum = 24;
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
  }

  void run(const Call& call) const override {
    uint8_t* const copy = call.scratch<uint8_t>(
        copyBytes_ + scratchBytes_ * (isShared_ ? machine_.threads.size() : 1));
    const uint8_t* image = call.in(0).read<uint8_t>();
    if (copyBytes_ > 0) {
      machine_.forRanges(conv_.input.batches * height_, 4 * lineBytes_,
                         [&](size_t first, size_t end, size_t) {
                           for (size_t line = first; line < end; ++line)
                             copyLine(image, line, copy + line * lineBytes_);
                         });
      image = copy;
    }
    const auto work = [&](size_t task, size_t thread) {
      runBlock(image, call.out().write<uint8_t>(), task / columnParts_, task % columnParts_,
               copy + copyBytes_ + thread * scratchBytes_);
    };
    if (isShared_) return machine_.threads.run(blocks_ * columnParts_, work);
    for (size_t block = 0; block < blocks_; ++block) work(block, 0);
  }

 private:
  void chooseSource() {
    const Window& window = conv_.window;
    const size_t run = window.x.size / runsInLine(window) * conv_.input.channels;
    const bool fits = !touchesPadding(conv_) && matrix_.paddedRun() == run;
    isFlat_ = fits && window.x.size * window.y.size == 1 &&
              rows_ == size_t{conv_.input.batches} * conv_.input.height * conv_.input.width;
    const bool copies = !fits || !(isFlat_ || matrix_.takesStoredInputs());
    height_ = copies ? reach(window.y, conv_.output.height) : conv_.input.height;
    lineBytes_ = (copies ? reach(window.x, conv_.output.width) : conv_.input.width) * pixelBytes_;
    // A run's last step may read on, with weights of 0.
    copyBytes_ =
        copies ? roundUp(conv_.input.batches * height_ * lineBytes_ + sizeof(int32_t), kCacheLine)
               : 0;
    for (size_t y = 0; y < size_t(window.y.size); ++y) {
      for (size_t x = 0; x < runsInLine(window); ++x)
        runOffsets_.push_back(y * window.y.dilation * lineBytes_ +
                              x * window.x.dilation * pixelBytes_);
    }
  }

  void chooseBlocks() {
    const size_t depth = runOffsets_.size() * matrix_.paddedRun();
    const size_t tasks = machine_.tasksFor(rows_ * conv_.output.channels * depth *
                                           (storedPixelBytes_ / conv_.input.channels));
    const size_t fitting =
        kBlockBytes / (pixelBytes_ * conv_.window.y.size + std::min<size_t>(outputRowBytes_, 256));
    const size_t wanted = std::min(fitting, roundUp(rows_, tasks) / tasks + kRowQuantum - 1);
    blockRows_ = std::max(wanted / kRowQuantum, size_t{2}) * kRowQuantum;
    // A short last block joins the one before.
    blocks_ = std::max<size_t>((rows_ + blockRows_ / 2) / blockRows_, 1);
    columnParts_ =
        blocks_ >= 2 * tasks ? 1 : std::min(matrix_.tileCount(), roundUp(tasks, blocks_) / blocks_);
    isShared_ = tasks > 1;
    mostRows_ = roundUp(std::min(rows_, blockRows_ * 3 / 2), kMaxLanes);
    packsBlocks_ = isFlat_ && !matrix_.takesStoredInputs();
    scratchBytes_ = roundUp(
        mostRows_ * (sizeof(uint8_t*) + sizeof(int32_t) + packsBlocks_ * pixelBytes_), kCacheLine);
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

  void findRows(const uint8_t* image, size_t first, size_t count, const uint8_t** starts) const {
    const size_t width = conv_.output.width, step = conv_.window.x.stride * pixelBytes_;
    for (size_t line = first / width, x = first % width; count > 0; ++line, x = 0) {
      const size_t y =
          line / conv_.output.height * height_ + line % conv_.output.height * conv_.window.y.stride;
      const size_t pixels = std::min(count, width - x);
      const uint8_t* const start = image + y * lineBytes_ + x * step;
      for (size_t i = 0; i < pixels; ++i) starts[i] = start + i * step;
      starts += pixels;
      count -= pixels;
    }
  }

  void runBlock(const uint8_t* image, uint8_t* output, size_t block, size_t part,
                uint8_t* scratch) const {
    const size_t first = block * blockRows_,
                 count = block + 1 < blocks_ ? blockRows_ : rows_ - first;
    auto* const starts = reinterpret_cast<const uint8_t**>(scratch);
    auto* const rowTerms = reinterpret_cast<int32_t*>(starts + mostRows_);
    if (isFlat_) {
      const uint8_t* start = image + first * storedPixelBytes_;
      if (packsBlocks_) {
        auto* const packed = reinterpret_cast<uint8_t*>(rowTerms + mostRows_);
        machine_.kernels.packInputs(std::exchange(start, packed), count * storedPixelBytes_,
                                    coding_, packed);
      }
      for (size_t row = 0, step = pixelBytes_; row < count; ++row) starts[row] = start + row * step;
    } else {
      findRows(image, first, count, starts);
    }
    const Rows rows{starts, count, runOffsets_.data(), runOffsets_.size(), matrix_.steps()};
    const int8_t factor = matrix_.rowSumFactor();
    if (factor) machine_.kernels.sumRows(rows, factor, rowTerms);
    const size_t tiles = matrix_.tileCount();
    matrix_.multiply(rows, factor ? rowTerms : nullptr, tiles * part / columnParts_,
                     tiles * (part + 1) / columnParts_, output + first * outputRowBytes_,
                     outputRowBytes_);
  }

  Machine machine_;
  Convolution conv_;
  PackedMatrix matrix_;
  ByteCoding coding_;
  size_t storedPixelBytes_, pixelBytes_, outputRowBytes_, rows_;
  // Whether the rows are the input's pixels, one after another.
  bool isFlat_;
  // Of the image that the rows lie in.
  size_t height_, lineBytes_, copyBytes_;
  std::vector<size_t> runOffsets_;
  size_t blockRows_, blocks_, columnParts_, mostRows_, scratchBytes_;
  bool isShared_, packsBlocks_;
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
