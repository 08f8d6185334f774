// The kernel for a depthwise convolution. A depth multiplier is applied first, by repeating each
// input channel in a ring of lines.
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
        ringSlots_(multiplier_ == 1 ? 0
                                    : std::min<size_t>((bandLines_ - 1) * conv.window.y.stride +
                                                           conv.window.y.span(),
                                                       conv.input.height)),
        inputLineBytes_(size_t{conv.input.width} * conv.input.channels * elementBytes_) {
    tasks_ = machine.tasksFor(lines_ * depthwise_.workOfLine());
    splitsLines_ = lines_ < tasks_;
    if (splitsLines_) tasks_ = std::min<size_t>(tasks_, conv.output.width);
  }

  void run(const KernelCall& call) const override {
    const size_t ringBytes = roundUp(ringSlots_ * inputLineBytes_ * multiplier_, kCacheLine);
    const Image& out = depthwise_.geometry().output;
    runTasks(call, tasks_, ringBytes + depthwise_.scratchBytes(), [&](size_t task, uint8_t* ring) {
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
  void runImage(const KernelCall& call, size_t batch, const Depthwise::Region& region,
                uint8_t* ring, uint8_t* scratch) const {
    const Image &in = depthwise_.geometry().input, &out = depthwise_.geometry().output;
    const LineRing image{call.in(0).write<uint8_t>() + batch * in.height * inputLineBytes_,
                         inputLineBytes_, in.height};
    const LineRing repeated{ring, inputLineBytes_ * multiplier_, ringSlots_};
    const auto repeat =
        elementBytes_ == 1 ? repeaterOf<uint8_t>(multiplier_) : repeaterOf<float>(multiplier_);
    size_t nextLine = 0;
    for (Depthwise::Region band = region; band.top < region.bottom; band.top = band.bottom) {
      band.bottom = std::min(band.top + bandLines_, region.bottom);
      const Range<size_t> needed = depthwise_.inputLines(band.top, band.bottom);
      for (nextLine = std::max(nextLine, needed.low); multiplier_ > 1 && nextLine < needed.high;
           ++nextLine) {
        repeat(image.line(nextLine), inputLineBytes_ / elementBytes_, multiplier_,
               repeated.line(nextLine));
      }
      depthwise_.compute(multiplier_ > 1 ? repeated : image, band,
                         outputAt(call, out.index(batch, band.top, 0, 0)), scratch);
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
};

}  // namespace

TunedKernelPtr tuneDepthwise(const Operands& op, const Convolution& conv, const Machine& machine,
                             WeightStore& store) {
  if (!hasConstantWeights(op) || elementSize(op.in(0).type) != elementSize(op.in(1).type))
    return nullptr;
  return std::make_unique<DepthwiseKernel>(op, conv, machine, store);
}

}  // namespace nnsl::cpu
