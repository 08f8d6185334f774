// The kernel for a depthwise convolution. It reads either its input, or a ring of lines that it
// fills as it goes: by repeating each input channel for a depth multiplier, or by running the
// convolution that computes its input.
#include "backends/cpu/tuned/matrix/depthwise.h"
#include "backends/cpu/tuned/matrix/kernels.h"

namespace nnsl::cpu {
namespace {

// `kTimes` is the multiplier where the compiler can make vector code of it, and otherwise 0.
template <typename T, size_t kTimes>
void repeatEach(const uint8_t* source, size_t count, size_t times, uint8_t* target) {
  const T* __restrict from = reinterpret_cast<const T*>(source);
  T* __restrict to = reinterpret_cast<T*>(target);
  if (kTimes > 0) times = kTimes;
  for (size_t i = 0; i < count; ++i) {
    for (size_t copy = 0; copy < times; ++copy) to[i * times + copy] = from[i];
  }
}

template <typename T>
auto repeaterOf(size_t times) {
  if (times == 2 || times == 3) return times == 2 ? repeatEach<T, 2> : repeatEach<T, 3>;
  if (times == 4 || times == 8) return times == 4 ? repeatEach<T, 4> : repeatEach<T, 8>;
  return repeatEach<T, 0>;
}

class DepthwiseKernel : public ChainedKernel {
 public:
  DepthwiseKernel(const Operands& op, const Convolution& conv, const Machine& machine,
                  WeightStore& store)
      : ChainedKernel(op, machine, true),
        depthwise_(op, conv, machine, store),
        multiplier_(conv.output.channels / conv.input.channels),
        lines_(size_t{conv.output.batches} * conv.output.height),
        bandLines_(std::min<size_t>(depthwise_.bandLines(), conv.output.height)),
        ringSlots_(multiplier_ == 1 ? 0 : inputLinesOf(bandLines_)),
        inputLineBytes_(size_t{conv.input.width} * conv.input.channels * elementBytes_) {
    tasks_ = machine.tasksFor(lines_ * depthwise_.workOfLine());
    splitsLines_ = lines_ < tasks_;
    if (splitsLines_) tasks_ = std::min<size_t>(tasks_, conv.output.width);
  }

  // The layer that widens the channels of an inverted residual block has a network's largest
  // outputs. In a ring they never leave the second-level cache.
  bool prepend(TunedKernelPtr& kernel) override {
    constexpr size_t kMostRingBytes = 256 << 10, kFewestTensorBytes = 512 << 10,
                     kFewestPixels = 192;
    const auto* producer = dynamic_cast<const LineProducer*>(kernel.get());
    const Convolution& conv = depthwise_.geometry();
    if (!producer || producer->outputImage().shape() != conv.input.shape() || multiplier_ > 1 ||
        splitsLines_ || conv.input.shape().count() * elementBytes_ < kFewestTensorBytes) {
      return false;
    }
    // The product needs enough pixels at a time to make up for reading its weights.
    size_t bandLines = bandLines_;
    while (bandLines * conv.window.y.stride * conv.input.width < kFewestPixels &&
           bandLines < conv.output.height &&
           inputLinesOf(bandLines + 1) * inputLineBytes_ <= kMostRingBytes) {
      ++bandLines;
    }
    // The lines under the border between two tasks are computed by both.
    const size_t tasks =
        std::min({machine_.tasksFor(producer->work()), machine_.threads.size(), lines_});
    const int64_t repeatedLines =
        (conv.window.y.span() - conv.window.y.stride) * int64_t(tasks - 1);
    if (inputLinesOf(bandLines) * inputLineBytes_ > kMostRingBytes ||
        20 * repeatedLines > int64_t{conv.input.batches} * conv.input.height) {
      return false;
    }
    tasks_ = tasks;
    bandLines_ = bandLines;
    ringSlots_ = inputLinesOf(bandLines);
    producer_ = producer;
    producerKernel_ = std::move(kernel);
    return true;
  }

  void run(const KernelCall& call) const override {
    const size_t ringBytes = roundUp(ringSlots_ * inputLineBytes_ * multiplier_, kCacheLine);
    const size_t scratchBytes =
        std::max(depthwise_.scratchBytes(), producer_ ? producer_->scratchBytes() : 0);
    const Image& out = depthwise_.geometry().output;
    runTasks(call, tasks_, ringBytes + scratchBytes, [&](size_t task, uint8_t* ring) {
      const auto share = [&](size_t total, bool isShared) -> Range<size_t> {
        if (!isShared) return {0, total};
        return {total * task / tasks_, total * (task + 1) / tasks_};
      };
      const Range<size_t> lines = share(lines_, !splitsLines_),
                          columns = share(out.width, splitsLines_);
      for (size_t line = lines.low, count; line < lines.high; line += count) {
        const size_t top = line % out.height;
        count = std::min(lines.high - line, out.height - top);
        runImage(call, line / out.height, {top, top + count, columns.low, columns.high}, ring,
                 ring + ringBytes);
      }
    });
  }

 private:
  // Returns the most input lines that this many output lines read.
  size_t inputLinesOf(size_t outputLines) const {
    const Convolution& conv = depthwise_.geometry();
    return std::min<uint64_t>(
        (outputLines - 1) * uint64_t(conv.window.y.stride) + conv.window.y.span(),
        conv.input.height);
  }

  // Puts the input lines from `first` up to `end` of one image into the ring.
  void fillRing(const KernelCall& call, size_t batch, size_t first, size_t end,
                const LineRing& ring, uint8_t* scratch) const {
    const size_t top = batch * depthwise_.geometry().input.height;
    const auto repeat =
        elementBytes_ == 1 ? repeaterOf<uint8_t>(multiplier_) : repeaterOf<float>(multiplier_);
    for (size_t count; first < end; first += count) {
      count = std::min(end - first, ring.slots - first % ring.slots);
      if (producer_) {
        producer_->computeLines(call, top + first, top + first + count, ring.line(first), scratch);
      } else {
        repeat(call.in(0).read<uint8_t>() + (top + first) * inputLineBytes_,
               count * inputLineBytes_ / elementBytes_, multiplier_, ring.line(first));
      }
    }
  }

  void runImage(const KernelCall& call, size_t batch, const Depthwise::Region& region,
                uint8_t* ring, uint8_t* scratch) const {
    const Image &in = depthwise_.geometry().input, &out = depthwise_.geometry().output;
    const LineRing input =
        ringSlots_ > 0 ? LineRing{ring, inputLineBytes_ * multiplier_, ringSlots_}
                       : LineRing{call.in(0).write<uint8_t>() + batch * in.height * inputLineBytes_,
                                  inputLineBytes_, in.height};
    size_t nextLine = 0;
    for (Depthwise::Region band = region; band.top < region.bottom; band.top = band.bottom) {
      band.bottom = std::min(band.top + bandLines_, region.bottom);
      if (ringSlots_ > 0) {
        const Range<size_t> needed = depthwise_.inputLines(band.top, band.bottom);
        fillRing(call, batch, std::max(nextLine, needed.low), needed.high, input, scratch);
        nextLine = needed.high;
      }
      depthwise_.compute(input, band, outputAt(call, out.index(batch, band.top, 0, 0)), scratch);
      const size_t linesAtOnce = splitsLines_ ? 1 : band.bottom - band.top;
      for (size_t y = band.top; y < band.bottom; y += linesAtOnce) {
        finish(call, out.index(batch, y, band.left, 0),
               linesAtOnce * (band.right - band.left) * out.channels);
      }
    }
  }

  Depthwise depthwise_;
  size_t multiplier_, lines_, bandLines_, ringSlots_, inputLineBytes_, tasks_;
  // Whether there are so few lines that each task takes a part of every line.
  bool splitsLines_;
  // If these are set, they are the same kernel, which fills the ring.
  TunedKernelPtr producerKernel_;
  const LineProducer* producer_ = nullptr;
};

}  // namespace

TunedKernelPtr tuneDepthwise(const Operands& op, const Convolution& conv, const Machine& machine,
                             WeightStore& store) {
  if (!hasConstantWeights(op) || elementSize(op.in(0).type) != elementSize(op.in(1).type))
    return nullptr;
  return std::make_unique<DepthwiseKernel>(op, conv, machine, store);
}

}  // namespace nnsl::cpu
