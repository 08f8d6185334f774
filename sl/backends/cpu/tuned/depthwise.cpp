// DEPTHWISE_CONV_2D. Each input line is copied once into floats, padded, with one plane for each
// column of a stride. A line of the output is then one flat loop, however few channels there are.
#include <numeric>

#include "backends/cpu/tuned/tuning.h"
#include "ops/convolution.h"

namespace nnsl::cpu {
namespace {

// More 8-bit products could pass 2^24, above which a float no longer holds every integer.
constexpr size_t kMaxTaps = 256;
// Beyond this, the copied lines would be mostly padding.
constexpr int64_t kMaxSpan = 128;

class Depthwise : public TunedKernel {
 public:
  Depthwise(const Operands& op, const Convolution& conv, const Machine& machine, WeightStore& store)
      : machine_(machine),
        loops_(machine.loopsFor(op.in(0))),
        conv_(conv),
        coding_(codingOf(op.in(0))),
        elementSize_(elementSize(op.in(0).type)),
        channels_(conv.output.channels),
        taps_(op.in(1).count() / channels_),
        length_(conv.output.width * channels_),
        period_(std::min(std::lcm(channels_, machine.kernels.lanes),
                         roundUp(length_, machine.kernels.lanes))),
        planeWidth_(conv.output.width + (conv.window.x.span() - 1) / conv.window.x.stride),
        planeSize_(roundUp(planeWidth_ * channels_ + kMaxLanes, kMaxLanes)),
        lineSize_(planeSize_ * conv.window.x.stride),
        epilogue_(op, conv.activation, period_) {
    weights_ = store.obtain<float>(period_ * taps_, [&](float* packed) { pack(op.in(1), packed); });
  }

  void run(const Call& call) const override {
    // One line for each that a window spans, and one of zeros.
    const size_t scratchSize = lineSize_ * (conv_.window.y.span() + 1);
    float* scratch = call.scratch<float>(scratchSize * machine_.threads.size());
    machine_.forRanges(size_t{conv_.output.batches} * conv_.output.height, 8 * length_ * taps_,
                       [&](size_t first, size_t end, size_t thread) {
                         runLines(call, first, end, scratch + thread * scratchSize);
                       });
  }

 private:
  void pack(const Tensor& filter, float* packed) const {
    const size_t lanes = machine_.kernels.lanes;
    const ByteCoding coding = codingOf(filter);
    for (size_t lane = 0; lane < period_; ++lane) {
      float* target = packed + lane / lanes * lanes * taps_ + lane % lanes;
      for (size_t tap = 0, index = lane % channels_; tap < taps_; ++tap, index += channels_) {
        target[tap * lanes] = elementSize_ == 1
                                  ? (filter.read<uint8_t>()[index] ^ coding.flip) - coding.zeroPoint
                                  : filter.read<float>()[index];
      }
    }
  }

  void spreadLine(const uint8_t* source, float* line) const {
    const int64_t stride = conv_.window.x.stride, width = conv_.input.width;
    const size_t inputs = conv_.input.channels;
    for (int64_t plane = 0; plane < stride; ++plane, line += planeSize_) {
      const int64_t origin = plane - conv_.window.x.padBefore;
      const auto firstFrom = [&](int64_t x) {
        return std::clamp<int64_t>((x - origin + stride - 1) / stride, 0, planeWidth_);
      };
      const size_t first = firstFrom(0), end = firstFrom(width), pixels = end - first;
      float* target = line + first * channels_;
      std::fill(line, target, 0.0f);
      std::fill(line + end * channels_, line + planeSize_, 0.0f);
      if (pixels == 0) continue;
      const uint8_t* start = source + (origin + first * stride) * inputs * elementSize_;
      loops_.spread(stride == 1
                        ? RowSpread{start, 0, target, 1, pixels * inputs, coding_}
                        : RowSpread{start, stride * inputs, target, pixels, inputs, coding_});
      if (const size_t multiplier = channels_ / inputs; multiplier > 1) {
        for (size_t i = pixels * inputs; i-- > 0;)
          std::fill_n(target + i * multiplier, multiplier, +target[i]);
      }
    }
  }

  void runLines(const Call& call, size_t first, size_t end, float* scratch) const {
    const Window& window = conv_.window;
    const size_t slots = window.y.span(),
                 inputBytes = size_t{conv_.input.width} * conv_.input.channels * elementSize_;
    float* const zeros = scratch + slots * lineSize_;
    bool hasZeros = false;
    size_t held[kMaxSpan], offsets[kMaxSpan];
    std::fill_n(held, slots, SIZE_MAX);
    for (int32_t tapX = 0; tapX < window.x.size; ++tapX) {
      const size_t column = tapX * window.x.dilation;
      offsets[tapX] = column % window.x.stride * planeSize_ + column / window.x.stride * channels_;
    }
    const float* taps[kMaxTaps];
    DepthwiseRow row{taps, taps_, length_, period_, weights_, epilogue_.from(0), nullptr};
    for (size_t output = first; output < end; ++output) {
      const size_t batch = output / conv_.output.height, y = output % conv_.output.height;
      for (int32_t tapY = 0; tapY < window.y.size; ++tapY) {
        float* line = zeros;
        if (const uint64_t inY = window.y.source(y, tapY); inY < conv_.input.height) {
          const size_t number = batch * conv_.input.height + inY, slot = number % slots;
          line = scratch + slot * lineSize_;
          if (std::exchange(held[slot], number) != number)
            spreadLine(call.in(0).read<uint8_t>() + number * inputBytes, line);
        } else if (!std::exchange(hasZeros, true)) {
          std::fill_n(zeros, lineSize_, 0.0f);
        }
        for (int32_t tapX = 0; tapX < window.x.size; ++tapX)
          taps[tapY * window.x.size + tapX] = line + offsets[tapX];
      }
      row.output = call.out().write<uint8_t>() + output * length_ * elementSize_;
      loops_.depthwise(row);
    }
  }

  Machine machine_;
  const NumberLoops& loops_;
  Convolution conv_;
  ByteCoding coding_;
  size_t elementSize_, channels_, taps_, length_, period_, planeWidth_, planeSize_, lineSize_;
  ChannelEpilogue epilogue_;
  const float* weights_;
};

}  // namespace

Tuned tuneDepthwise(const Operands& op, const Machine& machine, WeightStore& weights) {
  const Convolution conv = *decodeConvolution(op);
  const Window& window = conv.window;
  if (conv.input.nchw || !op.in(1).data || !op.in(2).data ||
      op.in(1).shape.count(1, 3) > kMaxTaps ||
      std::max({window.x.span(), window.y.span(), int64_t{window.x.stride}}) > kMaxSpan) {
    return nullptr;
  }
  return std::make_unique<Depthwise>(op, conv, machine, weights);
}

}  // namespace nnsl::cpu
