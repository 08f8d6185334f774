// Packs a depthwise convolution's weights, stages its input, and runs its loops.
#include "backends/cpu/tuned/matrix/depthwise.h"

#include <numeric>

namespace nnsl::cpu {
namespace {

// The staged lines of one patch should fit in the first-level cache beside the weights.
constexpr size_t kStagedBytes = 20 << 10;
// A slice reads whole cache lines of the input, and a strip makes up for setting up each channel.
constexpr size_t kFewestSliceChannels = 64, kFewestStripPixels = 16;

size_t quotientUp(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }

// Returns the size of pieces of at most about `most`, in whole quanta, that divide `total` evenly.
size_t evenPiece(size_t total, size_t most, size_t quantum) {
  return std::min(total, roundUp(quotientUp(total, quotientUp(total, most)), quantum));
}

// Returns the taps that fall inside an axis of `extent` cells for one output position.
Range<size_t> tapsInside(const WindowAxis& axis, size_t output, size_t extent) {
  const auto tapsBefore = [&](int64_t cell) -> size_t {
    const int64_t distance = cell - axis.source(output, 0);
    if (distance <= 0 || distance >= axis.span()) return distance <= 0 ? 0 : axis.size;
    return quotientUp(distance, axis.dilation);
  };
  return {tapsBefore(0), tapsBefore(extent)};
}

// A pixel whose window reaches into the padding is computed alone if the image is read directly,
// which takes several times as long.
bool isMostlyEdge(const Convolution& conv) {
  const WindowAxis& axis = conv.window.x;
  const int64_t after = axis.source(conv.output.width - 1, axis.size - 1) + 1 - conv.input.width;
  const int64_t edge = (axis.padBefore + std::max<int64_t>(after, 0)) / axis.stride;
  // A wider window has more such pixels, and gains more from sharing loads between neighbours.
  return axis.dilation == 1 && conv.output.width >= 4 &&
         2 * double(edge) * edge >= conv.output.width;
}

}  // namespace

struct Depthwise::Scratch {
  uint8_t* ring;
  // An input line of zero points.
  const uint8_t* paddingLine;
  // For each slot of the ring, the first input line in it, counted from the patch's first.
  size_t* tags;
  const uint8_t** lines;
};

Depthwise::Depthwise(const Operands& op, const Convolution& conv, const Machine& machine,
                     WeightStore& store)
    : conv_(conv),
      loops_(machine.matrix),
      convolve_(machine.matrixLoopsFor(op.in(0)).depthwise),
      elementBytes_(elementSize(op.in(0).type)),
      channels_(conv.output.channels),
      lanes_(loops_.floats->product.lanes),
      isStaged_(elementBytes_ == 1 || channels_ < lanes_ || isMostlyEdge(conv)),
      factors_(elementBytes_ == 1 ? loops_.dotFactors : 1),
      valueBytes_(elementBytes_ == 1 ? factors_ * loops_.dotFactorBytes : sizeof(float)),
      groups_(quotientUp(conv.window.y.size, factors_)),
      widePixels_(isStaged_ && conv.window.x.stride == 1 && channels_ < 4 * lanes_
                      ? 2 * lanes_ / std::gcd(channels_, 2 * lanes_)
                      : 1),
      storedZero_(op.in(0).zeroPoint),
      epilogue_(op, conv.activation, widePixels_ * channels_) {
  if (elementBytes_ > 1) {
    packWeights<float>(op, store);
  } else {
    const ByteCoding coding = codingOf(op.in(0));
    stagingFlip_ = coding.flip ^ quadFlip(loops_);
    stagedZero_ = coding.zeroPoint - quadFlip(loops_);
    loops_.dotFactorBytes == 1 ? packWeights<int8_t>(op, store) : packWeights<int16_t>(op, store);
  }
  isStaged_ ? choosePatches() : findSegments();
}

// Lays the weights out as [part][group][tap across][channel of a wide pixel][factor]. Staging does
// not subtract the input's zero point, so that is corrected for in the bias.
template <typename Factor>
void Depthwise::packWeights(const Operands& op, WeightStore& store) {
  const Tensor& filter = op.in(1);
  const ByteCoding coding = codingOf(filter);
  const size_t across = conv_.window.x.size, taps = conv_.window.y.size * across;
  const size_t wide = widePixels_ * channels_, partSize = groups_ * across * wide * factors_;
  // A grouped convolution's filter has the channels first.
  const bool hasTapsFirst = op.type() == OperationType::DEPTHWISE_CONV_2D;
  const size_t tapStep = hasTapsFirst ? channels_ : 1, channelStep = hasTapsFirst ? 1 : taps;
  if constexpr (sizeof(Factor) == 1) {
    for (const uint8_t stored : filter.values<uint8_t>()) {
      const int steps = (stored ^ coding.flip) - coding.zeroPoint;
      const size_t parts = steps > 2 * INT8_MAX ? 3 : steps != int8_t(steps) ? 2 : 1;
      weightParts_ = std::max(weightParts_, parts);
    }
  }
  bias_.resize(wide + kMaxTileColumns);
  for (size_t first = 0; first < wide; first += channels_)
    std::memcpy(&bias_[first], op.in(2).data, channels_ * sizeof(uint32_t));
  const size_t count = weightParts_ * partSize + 2 * lanes_ * factors_;
  const Factor* packed = store.obtain<Factor>(count, [&](Factor* all) {
    std::fill_n(all, count, 0);
    for (size_t index = 0; index < taps * widePixels_; ++index) {
      const size_t tap = index / widePixels_, first = index % widePixels_ * channels_;
      const size_t y = tap / across, position = y / factors_ * across + tap % across;
      Factor* target = all + (position * wide + first) * factors_ + y % factors_;
      for (size_t channel = 0; channel < channels_; ++channel, target += factors_) {
        const size_t source = tap * tapStep + channel * channelStep;
        if constexpr (std::is_same_v<Factor, float>) {
          *target = filter.read<float>()[source];
        } else {
          int rest = (filter.read<uint8_t>()[source] ^ coding.flip) - coding.zeroPoint;
          bias_[first + channel] -= stagedZero_ * rest;
          for (size_t part = 0; part + 1 < weightParts_; ++part)
            rest -= target[(part + 1) * partSize] = std::clamp(rest, INT8_MIN, INT8_MAX);
          *target = rest;
        }
      }
    }
  });
  weights_ = reinterpret_cast<const uint8_t*>(packed);
}

void Depthwise::findSegments() {
  const WindowAxis& axis = conv_.window.x;
  for (size_t x = 0; x < conv_.output.width; ++x) {
    const auto [first, end] = tapsInside(axis, x, conv_.input.width);
    const size_t taps = end - first;
    if (x == 0 || segments_.back().firstTap != first || segments_.back().taps != taps)
      segments_.push_back({x, x, first, taps});
    ++segments_.back().right;
  }
}

size_t Depthwise::stagedPixels(size_t outputs) const {
  return (outputs - 1) * conv_.window.x.stride + conv_.window.x.span();
}

void Depthwise::choosePatches() {
  const size_t groupSpacing = factors_ * conv_.window.y.dilation, width = conv_.output.width;
  lineSpacing_ = std::gcd<size_t>(conv_.window.y.stride, groupSpacing);
  slots_ = (groups_ - 1) * groupSpacing / lineSpacing_ + 1;
  const size_t values = kStagedBytes / (slots_ * valueBytes_);
  sliceChannels_ = evenPiece(
      channels_, std::max(values / stagedPixels(width), kFewestSliceChannels * 3 / 2), 2 * lanes_);
  const size_t fitting = values / (sliceChannels_ * conv_.window.x.stride);
  stripPixels_ =
      evenPiece(width, std::max({fitting, kFewestStripPixels, size_t(2 * conv_.window.x.span())}),
                4 * widePixels_);
  // With fewer channels than a block has, the loops read up to one block past the last pixel.
  slotBytes_ =
      roundUp((stagedPixels(stripPixels_) * sliceChannels_ + 2 * lanes_) * valueBytes_, kCacheLine);
}

Range<size_t> Depthwise::inputLines(size_t top, size_t bottom) const {
  const WindowAxis& axis = conv_.window.y;
  const auto inside = [&](int64_t y) -> size_t {
    return std::clamp<int64_t>(y, 0, conv_.input.height);
  };
  return {inside(axis.source(top, 0)), inside(axis.source(bottom - 1, axis.size - 1) + 1)};
}

// Staged lines are not kept from one call to the next, so a band stages its first lines again.
size_t Depthwise::bandLines() const {
  constexpr size_t kBandBytes = 16 << 10;
  const size_t fitting = kBandBytes / (conv_.output.width * channels_ * elementBytes_);
  return std::max<size_t>(fitting, isStaged_ ? 8 * (slots_ - 1) + 1 : 1);
}

size_t Depthwise::scratchBytes() const {
  const size_t paddingBytes = elementBytes_ == 1 ? conv_.input.width * channels_ : 0;
  return slots_ * slotBytes_ + roundUp(paddingBytes, kCacheLine) +
         roundUp((slots_ + weightParts_ * groups_) * sizeof(size_t), kCacheLine);
}

size_t Depthwise::workOfLine() const {
  return 6 * conv_.output.width * channels_ * conv_.window.x.size * conv_.window.y.size;
}

DepthwisePixels Depthwise::startJob(const uint8_t* const* lines, size_t firstChannel) const {
  DepthwisePixels job{};
  job.lines = lines;
  job.weights = weights_ + firstChannel * valueBytes_;
  job.weightTapStep = widePixels_ * channels_ * valueBytes_;
  job.weightLineStep = conv_.window.x.size * job.weightTapStep;
  job.epilogue = epilogue_.from(firstChannel);
  job.epilogue.bias = &bias_[firstChannel];
  job.outputStep = widePixels_ * channels_ * elementBytes_;
  return job;
}

void Depthwise::compute(const LineRing& input, const Region& region, uint8_t* output,
                        uint8_t* scratch) const {
  if (!isStaged_)
    return computeDirectly(input, region, output, reinterpret_cast<const uint8_t**>(scratch));
  const WindowAxis& axis = conv_.window.y;
  uint8_t* const paddingLine = scratch + slots_ * slotBytes_;
  const size_t paddingBytes = elementBytes_ == 1 ? conv_.input.width * channels_ : 0;
  if (elementBytes_ == 1 &&
      (axis.source(region.top, 0) < 0 ||
       axis.source(region.bottom - 1, groups_ * factors_ - 1) >= conv_.input.height))
    std::memset(paddingLine, storedZero_, paddingBytes);
  auto* const tags = reinterpret_cast<size_t*>(paddingLine + roundUp(paddingBytes, kCacheLine));
  const Scratch parts{scratch, paddingLine, tags, reinterpret_cast<const uint8_t**>(tags + slots_)};
  for (size_t left = region.left; left < region.right; left += stripPixels_) {
    const Region strip{region.top, region.bottom, left,
                       std::min(left + stripPixels_, region.right)};
    for (size_t next = 0; next < channels_; next += sliceChannels_) {
      // A last slice that is narrower than a block overlaps the one before it.
      const size_t first = next == 0 ? 0 : std::min(next, channels_ - 2 * lanes_);
      computeStaged(input, {strip, first, std::min(sliceChannels_, channels_ - first)}, output,
                    parts);
    }
  }
}

void Depthwise::computeDirectly(const LineRing& input, const Region& region, uint8_t* output,
                                const uint8_t** lines) const {
  const WindowAxis &down = conv_.window.y, &across = conv_.window.x;
  const size_t pixelBytes = channels_ * sizeof(float);
  DepthwisePixels job = startJob(lines, 0);
  job.channels = channels_;
  job.tapStep = across.dilation * pixelBytes;
  job.pixelStep = across.stride * pixelBytes;
  for (size_t y = region.top; y < region.bottom; ++y, output += conv_.output.width * pixelBytes) {
    const auto [firstTap, endTap] = tapsInside(down, y, conv_.input.height);
    for (size_t tap = firstTap; tap < endTap; ++tap)
      lines[tap - firstTap] = input.line(down.source(y, tap));
    for (const Segment& segment : segments_) {
      const size_t left = std::max(segment.left, region.left),
                   right = std::min(segment.right, region.right);
      if (left >= right) continue;
      job.lineCount = segment.taps > 0 ? endTap - firstTap : 0;
      job.firstOffset = across.source(left, segment.firstTap) * pixelBytes;
      job.tapsInLine = segment.taps;
      job.pixels = right - left;
      job.weights = weights_ + firstTap * job.weightLineStep + segment.firstTap * job.weightTapStep;
      job.output = output + left * pixelBytes;
      convolve_(job);
    }
  }
}

void Depthwise::stage(const LineInterleaving& job) const {
  if (elementBytes_ > 1) {
    const size_t bytes = job.channels * sizeof(float);
    for (size_t pixel = 0; pixel < job.pixels; ++pixel)
      std::memcpy(job.target + pixel * bytes, job.lines[0] + pixel * job.sourceStep * sizeof(float),
                  bytes);
  } else if (job.channels >= 2 * lanes_) {
    loops_.interleave(job);
  } else {
    // Lines this short are never cut into slices, so they arrive as a single pixel.
    for (size_t i = 0; i < job.channels * factors_; ++i) {
      const uint16_t value = job.lines[i % factors_][i / factors_] ^ job.flip;
      std::memcpy(job.target + i * loops_.dotFactorBytes, &value, loops_.dotFactorBytes);
    }
  }
}

void Depthwise::computeStaged(const LineRing& input, const Patch& patch, uint8_t* output,
                              const Scratch& scratch) const {
  const WindowAxis &down = conv_.window.y, &across = conv_.window.x;
  const Region& region = patch.region;
  const size_t outputs = region.right - region.left, pixelBytes = patch.channels * valueBytes_;
  // Of the staged pixels, those from `first` up to `end` come from the image.
  const int64_t origin = across.source(region.left, 0), staged = stagedPixels(outputs);
  const size_t first = std::clamp<int64_t>(-origin, 0, staged),
               end = std::clamp<int64_t>(conv_.input.width - origin, first, staged);
  const uint16_t zeros = factors_ == 4 ? uint8_t(stagedZero_) * 0x101 : stagedZero_;
  for (size_t slot = 0; slot < slots_; ++slot) {
    auto* const line = reinterpret_cast<uint16_t*>(scratch.ring + slot * slotBytes_);
    std::fill(line, line + first * pixelBytes / 2, zeros);
    std::fill(line + end * pixelBytes / 2, line + staged * pixelBytes / 2, zeros);
    scratch.tags[slot] = SIZE_MAX;
  }
  const bool isContiguous = patch.channels == channels_;
  const size_t sourceOffset = ((origin + first) * channels_ + patch.firstChannel) * elementBytes_;
  LineInterleaving staging{{},
                           isContiguous ? 1 : end - first,
                           isContiguous ? (end - first) * channels_ : patch.channels,
                           channels_,
                           stagingFlip_,
                           nullptr};
  DepthwisePixels job = startJob(scratch.lines, patch.firstChannel);
  const uint8_t* const weights = job.weights;
  job.tapsInLine = across.size;
  job.tapStep = across.dilation * pixelBytes;
  job.pixelStep = widePixels_ * across.stride * pixelBytes;
  const size_t wholePixels = outputs / widePixels_, rest = outputs % widePixels_;
  const size_t slotsByLine = down.stride / lineSpacing_,
               slotsByGroup = factors_ * down.dilation / lineSpacing_;
  output += (region.left * channels_ + patch.firstChannel) * elementBytes_;
  for (size_t y = region.top; y < region.bottom; ++y) {
    // Floats can leave out the lines of padding. For bytes, the bias counts on them.
    const Range<size_t> groups =
        elementBytes_ > 1 ? tapsInside(down, y, conv_.input.height) : Range<size_t>{0, groups_};
    job.lines = scratch.lines + groups.low;
    job.lineCount = weightParts_ * (groups.high - groups.low);
    job.weights = weights + groups.low * job.weightLineStep;
    for (size_t group = groups.low; group < groups.high; ++group) {
      const size_t tag = (y - region.top) * slotsByLine + group * slotsByGroup;
      const size_t slot = uint32_t(tag) % uint32_t(slots_);
      uint8_t* const line = scratch.ring + slot * slotBytes_;
      for (size_t part = 0; part < weightParts_; ++part)
        scratch.lines[part * groups_ + group] = line;
      if (std::exchange(scratch.tags[slot], tag) == tag || first == end) continue;
      for (size_t i = 0; i < factors_; ++i) {
        const uint64_t inY = down.source(y, group * factors_ + i);
        staging.lines[i] =
            (inY < conv_.input.height ? input.line(inY) : scratch.paddingLine) + sourceOffset;
      }
      staging.target = line + first * pixelBytes;
      stage(staging);
    }
    const auto convolve = [&](size_t firstPixel, size_t pixels, size_t channels) {
      job.firstOffset = firstPixel * job.pixelStep;
      job.pixels = pixels;
      job.channels = channels;
      job.output = output + firstPixel * job.outputStep;
      convolve_(job);
    };
    if (wholePixels > 0) convolve(0, wholePixels, widePixels_ * patch.channels);
    if (rest > 0) convolve(wholePixels, 1, rest * patch.channels);
    output += conv_.output.width * channels_ * elementBytes_;
  }
}

}  // namespace nnsl::cpu
