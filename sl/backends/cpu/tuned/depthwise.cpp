// DEPTHWISE_CONV_2D. Each input line is copied once, padded, with one plane for each column of a
// stride. A line of the output is then one flat loop, however few channels there are.
#include <numeric>

#include "backends/cpu/tuned/tuning.h"
#include "ops/convolution.h"

namespace nnsl::cpu {
namespace {

// More 8-bit products could pass 2^24, above which a float no longer holds every integer.
constexpr size_t kMaxTaps = 256;
// Beyond this, the copied lines would be mostly padding.
constexpr int64_t kMaxSpan = 128;
// Several lines at once spread the cost of loading weights, while their copies stay in the cache.
constexpr size_t kMaxBand = 8, kBandBytes = 24 << 10;

// Which value a lane stands for, once the bytes of four vectors have been zipped into quads.
size_t quadLane(size_t lane, size_t lanes) {
  const size_t block = 4 * lanes, vector = lane % block / lanes;
  return lane - lane % block + lane % lanes / 4 * 16 + vector * 4 + lane % 4;
}

// What must be added to each weight, so that the rest fits a byte. None does for a zero point of 0.
std::optional<int8_t> quadOffset(const Tensor& filter) {
  const ByteCoding coding = codingOf(filter);
  const auto fits = [&](uint8_t stored) {
    const int steps = (stored ^ coding.flip) - coding.zeroPoint;
    return steps >= INT8_MIN && steps <= INT8_MAX;
  };
  const auto values = filter.values<uint8_t>();
  if (coding.zeroPoint == 0x80 || std::all_of(values.begin(), values.end(), fits)) return 0;
  return coding.zeroPoint > 0 ? std::optional<int8_t>(0x80 - coding.zeroPoint) : std::nullopt;
}

class Depthwise : public TunedKernel {
 public:
  Depthwise(const Operands& op, const Convolution& conv, const Machine& machine, WeightStore& store)
      : machine_(machine),
        conv_(conv),
        coding_(codingOf(op.in(0))),
        quadOffset_(isQuant8(op.in(0).type) && machine.kernels.depthwiseQuads ? quadOffset(op.in(1))
                                                                              : std::nullopt),
        spread_(quadOffset_ ? machine.kernels.spreadQuads : machine.loopsFor(op.in(0)).spread),
        convolve_(quadOffset_ ? machine.kernels.depthwiseQuads
                              : machine.loopsFor(op.in(0)).depthwise),
        blank_(quadOffset_ ? coding_.zeroPoint ^ quadFlip(machine.kernels) : 0),
        storedSize_(elementSize(op.in(0).type)),
        size_(quadOffset_ ? 1 : sizeof(float)),
        channels_(conv.output.channels),
        taps_(op.in(1).count() / channels_),
        length_(conv.output.width * channels_),
        period_(std::min(std::lcm(channels_, 4 * machine.kernels.lanes / size_),
                         roundUp(length_, 4 * machine.kernels.lanes / size_))),
        planeWidth_(conv.output.width + (conv.window.x.span() - 1) / conv.window.x.stride),
        planeBytes_(roundUp(planeWidth_ * channels_ * size_ + 4 * kMaxLanes, kCacheLine)),
        lineBytes_(planeBytes_ * conv.window.x.stride),
        band_(std::clamp<size_t>(kBandBytes / (lineBytes_ * conv.window.y.stride), 1, kMaxBand)),
        slots_((band_ - 1) * conv.window.y.stride + conv.window.y.span()),
        epilogue_(op, conv.activation, period_) {
    for (int64_t tapX = 0; tapX < conv.window.x.size; ++tapX) {
      const size_t column = tapX * conv.window.x.dilation, stride = conv.window.x.stride;
      tapOffsets_.push_back(column % stride * planeBytes_ + column / stride * channels_ * size_);
    }
    quadOffset_ ? packQuads(op.in(1), store) : packFloats(op.in(1), store);
  }

  void run(const Call& call) const override {
    // A ring of lines, one of padding, the number of the line in each slot, and a band's taps.
    const size_t scratchBytes =
        roundUp(lineBytes_ * (slots_ + 1) + (slots_ + band_ * taps_) * sizeof(size_t), kCacheLine);
    uint8_t* scratch = call.scratch<uint8_t>(scratchBytes * machine_.threads.size());
    machine_.forRanges(size_t{conv_.output.batches} * conv_.output.height, 6 * length_ * taps_,
                       [&](size_t first, size_t end, size_t thread) {
                         runLines(call, first, end, scratch + thread * scratchBytes);
                       });
  }

 private:
  int32_t stepsOf(const Tensor& filter, ByteCoding coding, size_t tap, size_t channel) const {
    return (filter.read<uint8_t>()[tap * channels_ + channel] ^ coding.flip) - coding.zeroPoint;
  }

  void packFloats(const Tensor& filter, WeightStore& store) {
    const size_t lanes = machine_.kernels.lanes;
    const ByteCoding coding = codingOf(filter);
    weights_ = store.obtain<float>(period_ * taps_, [&](float* packed) {
      for (size_t lane = 0; lane < period_; ++lane) {
        float* target = packed + lane / lanes * lanes * taps_ + lane % lanes;
        for (size_t tap = 0, channel = lane % channels_; tap < taps_; ++tap) {
          target[tap * lanes] = storedSize_ == 1 ? stepsOf(filter, coding, tap, channel)
                                                 : filter.read<float>()[tap * channels_ + channel];
        }
      }
    });
  }

  // The inputs keep their zero point, so its share goes into the bias.
  void packQuads(const Tensor& filter, WeightStore& store) {
    const size_t lanes = machine_.kernels.lanes, block = 4 * lanes, padded = roundUp(taps_, 4);
    const ByteCoding coding = codingOf(filter);
    const int32_t zeroPoint = coding_.zeroPoint - quadFlip(machine_.kernels);
    epilogue_.reorder([&](size_t lane) { return quadLane(lane, lanes); });
    std::vector<int8_t> packed(period_ * padded);
    for (size_t lane = 0; lane < period_; ++lane) {
      int8_t* target = &packed[lane / block * block * padded + lane % block * 4];
      int32_t sum = 0;
      for (size_t tap = 0, channel = quadLane(lane, lanes) % channels_; tap < padded; ++tap) {
        const int32_t steps = tap < taps_ ? stepsOf(filter, coding, tap, channel) : 0;
        target[tap / 4 * 4 * block + tap % 4] = steps - *quadOffset_;
        sum += steps;
      }
      epilogue_.bias()[lane] -= zeroPoint * sum;
    }
    weights_ = store.obtain<int8_t>(
        packed.size(), [&](int8_t* block) { std::copy(packed.begin(), packed.end(), block); });
  }

  // A slot keeps its padding from one line to the next.
  void spreadLine(const uint8_t* source, uint8_t* line, bool hasPadding) const {
    const int64_t stride = conv_.window.x.stride, width = conv_.input.width;
    const size_t inputs = conv_.input.channels, pixelBytes = channels_ * size_;
    for (int64_t plane = 0; plane < stride; ++plane, line += planeBytes_) {
      const int64_t origin = plane - conv_.window.x.padBefore;
      const auto firstFrom = [&](int64_t x) {
        return std::clamp<int64_t>((x - origin + stride - 1) / stride, 0, planeWidth_);
      };
      const size_t first = firstFrom(0), end = firstFrom(width), pixels = end - first;
      uint8_t* target = line + first * pixelBytes;
      if (!hasPadding) {
        std::fill(line, target, blank_);
        std::fill(line + end * pixelBytes, line + planeBytes_, blank_);
      }
      if (pixels == 0) continue;
      const uint8_t* start = source + (origin + first * stride) * inputs * storedSize_;
      spread_(stride == 1 ? RowSpread{start, 0, target, 1, pixels * inputs, coding_}
                          : RowSpread{start, stride * inputs, target, pixels, inputs, coding_});
      if (channels_ == inputs) continue;
      size_ == 1 ? repeatEach(target, pixels * inputs)
                 : repeatEach(reinterpret_cast<float*>(target), pixels * inputs);
    }
  }

  template <typename T>
  void repeatEach(T* values, size_t count) const {
    const size_t multiplier = channels_ / conv_.input.channels;
    while (count-- > 0) std::fill_n(values + count * multiplier, multiplier, T(values[count]));
  }

  void runLines(const Call& call, size_t first, size_t end, uint8_t* scratch) const {
    const WindowAxis& down = conv_.window.y;
    const size_t inputBytes = size_t{conv_.input.width} * conv_.input.channels * storedSize_;
    uint8_t* const blanks = scratch + slots_ * lineBytes_;
    auto* const held = reinterpret_cast<size_t*>(blanks + lineBytes_);
    auto* const taps = reinterpret_cast<const uint8_t**>(held + slots_);
    std::fill_n(held, slots_, SIZE_MAX);
    bool hasBlanks = false;
    const auto lineAt = [&](size_t batch, uint64_t y) -> const uint8_t* {
      if (y >= conv_.input.height) {
        if (!std::exchange(hasBlanks, true)) std::memset(blanks, blank_, lineBytes_);
        return blanks;
      }
      const size_t number = batch * conv_.input.height + y, slot = uint32_t(y) % uint32_t(slots_);
      if (const size_t before = std::exchange(held[slot], number); before != number)
        spreadLine(call.in(0).read<uint8_t>() + number * inputBytes, scratch + slot * lineBytes_,
                   before != SIZE_MAX);
      return scratch + slot * lineBytes_;
    };
    DepthwiseLines lines{taps,
                         0,
                         taps_,
                         length_,
                         period_,
                         static_cast<const uint8_t*>(weights_),
                         quadOffset_.value_or(0),
                         epilogue_.from(0),
                         nullptr};
    for (size_t output = first; output < end; output += lines.count) {
      const size_t batch = output / conv_.output.height, top = output % conv_.output.height;
      lines.count = std::min({band_, end - output, conv_.output.height - top});
      const uint8_t** tap = taps;
      for (size_t y = top; y < top + lines.count; ++y) {
        for (int32_t tapY = 0; tapY < down.size; ++tapY) {
          const uint8_t* line = lineAt(batch, down.source(y, tapY));
          for (const size_t offset : tapOffsets_) *tap++ = line + offset;
        }
      }
      lines.output = call.out().write<uint8_t>() + output * length_ * storedSize_;
      convolve_(lines);
    }
  }

  Machine machine_;
  Convolution conv_;
  ByteCoding coding_;
  // Without it, the lines are floats.
  std::optional<int8_t> quadOffset_;
  Loop<RowSpread> spread_;
  Loop<DepthwiseLines> convolve_;
  uint8_t blank_;
  size_t storedSize_, size_, channels_, taps_, length_, period_, planeWidth_, planeBytes_,
      lineBytes_, band_, slots_;
  std::vector<size_t> tapOffsets_;
  ChannelEpilogue epilogue_;
  const void* weights_;
};

}  // namespace

Tuned tuneDepthwise(const Operands& op, const Machine& machine, WeightStore& weights) {
  const Convolution conv = *decodeConvolution(op);
  const Window& window = conv.window;
  if (conv.input.nchw || !op.in(1).data || !op.in(2).data ||
      op.in(1).shape.count(1, 3) > kMaxTaps ||
      std::max({window.x.span(), window.y.span(), int64_t{window.x.stride},
                int64_t{window.y.stride}}) > kMaxSpan) {
    return nullptr;
  }
  return std::make_unique<Depthwise>(op, conv, machine, weights);
}

}  // namespace nnsl::cpu
