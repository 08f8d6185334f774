// The inner loops of a depthwise convolution. Each lane is a channel, and a step of the dot product
// covers as many taps, one above the other, as it has factors.
#pragma once

#include "backends/cpu/tuned/matrix/loops/finisher.h"

namespace nnsl::cpu {
namespace {

template <typename Isa>
void interleaveLines(const LineInterleaving& arguments) {
  using Step = DotStep<Isa, uint8_t>;
  constexpr size_t kBlock = 2 * Isa::kLanes;
  const LineInterleaving job = arguments;
  const auto block = [&](size_t source, size_t target) NNSL_LAMBDA {
    const uint8_t* lines[Step::kFactors];
    NNSL_UNROLL for (size_t i = 0; i < Step::kFactors; ++i) lines[i] = job.lines[i] + source;
    Isa::interleave(lines, job.flip, job.target + target * Step::kBytes);
  };
  if (job.pixels == 1) {
    for (size_t channel = 0; channel < job.channels - kBlock; channel += kBlock)
      block(channel, channel);
    return block(job.channels - kBlock, job.channels - kBlock);
  }
  forEachOverlapping<kBlock>(job.channels, [&](size_t channel) NNSL_LAMBDA {
    for (size_t pixel = 0; pixel < job.pixels; ++pixel)
      block(pixel * job.sourceStep + channel, pixel * job.channels + channel);
  });
}

// Loads `kCount` vectors that lie `step` bytes apart.
template <typename Isa, typename T, typename Vector, size_t kCount>
NNSL_INLINE void loadEvery(const uint8_t* source, size_t step, Vector (&vectors)[kCount]) {
  source = opaque(source);
  NNSL_UNROLL for (size_t i = 0; i < kCount; ++i) vectors[i] =
      DotStep<Isa, T>::load(source + i * step);
}

// Adds one line of `kTaps` taps, which are as far apart as the pixels, to the sums in column `v`.
// Neighbouring outputs read the same inputs, and each is loaded only once.
template <typename Isa, typename T, size_t kTaps, typename Sum, size_t kPixels, size_t kVectors>
NNSL_INLINE void addSlidingTaps(const DepthwisePixels& job, const uint8_t* input,
                                const uint8_t* weight, Sum (&sums)[kPixels][kVectors], size_t v) {
  using Step = DotStep<Isa, T>;
  using Factors = decltype(Step::load(input));
  if constexpr (Isa::kSchedulesInOrder) {
    // Going tap by tap keeps the additions to one sum far apart.
    Factors inputs[kPixels + kTaps - 1], weights[kTaps > 3 ? 1 : kTaps];
    loadEvery<Isa, T>(input, job.pixelStep, inputs);
    NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) {
      constexpr size_t kAtOnce = sizeof weights / sizeof weights[0];
      if (tap % kAtOnce == 0) {
        loadEvery<Isa, T>(weight + tap * job.weightTapStep, job.weightTapStep, weights);
        awaitLoads(weights);
      }
      if (tap == 0) awaitLoads(inputs);
      NNSL_UNROLL for (size_t x = 0; x < kPixels; ++x) sums[x][v] =
          Step::add(sums[x][v], inputs[x + tap], weights[tap % kAtOnce]);
    }
  } else {
    // Going input by input needs the fewest registers.
    Factors weights[kTaps];
    loadEvery<Isa, T>(weight, job.weightTapStep, weights);
    NNSL_UNROLL for (size_t x = 0; x < kPixels + kTaps - 1; ++x) {
      const Factors inputs = Step::load(input);
      input = opaque(input + job.pixelStep);
      NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) {
        if (x - tap < kPixels) sums[x - tap][v] = Step::add(sums[x - tap][v], inputs, weights[tap]);
      }
    }
  }
}

// Adds one tap to the sums. It loads the inputs of up to four pixels together, since the registers
// hold no more beside the sums.
template <typename Isa, typename T, typename Sum, size_t kPixels, size_t kVectors>
NNSL_INLINE void addTap(const DepthwisePixels& job, const uint8_t* input, const uint8_t* weight,
                        Sum (&sums)[kPixels][kVectors]) {
  using Step = DotStep<Isa, T>;
  constexpr size_t kVectorBytes = Isa::kLanes * Step::kBytes;
  constexpr size_t kTogether = Isa::kSchedulesInOrder && kPixels > 1 ? 4 : 1;
  decltype(Step::load(input)) weights[kVectors], inputs[kTogether * kVectors];
  NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) weights[v] =
      Step::load(weight + v * kVectorBytes);
  NNSL_UNROLL for (size_t first = 0; first < kPixels; first += kTogether) {
    NNSL_UNROLL for (size_t i = 0; i < kTogether * kVectors; ++i) inputs[i] =
        Step::load(input + (first + i / kVectors) * job.pixelStep + i % kVectors * kVectorBytes);
    if constexpr (Isa::kSchedulesInOrder) awaitLoads(inputs);
    NNSL_UNROLL for (size_t i = 0; i < kTogether * kVectors; ++i) {
      Sum& sum = sums[first + i / kVectors][i % kVectors];
      sum = Step::add(sum, inputs[i], weights[i % kVectors]);
    }
  }
}

// Computes `kPixels` outputs in `kVectors` vectors of channels. If `kSliding` is not 0, it is the
// number of taps in a line, and they are as far apart as the pixels.
template <typename Isa, typename T, size_t kSliding, size_t kPixels, size_t kVectors>
NNSL_INLINE void convolveBlock(const DepthwisePixels& job,
                               const Finisher<Isa, T, kVectors>& finisher, size_t pixel,
                               size_t channel) {
  using Step = DotStep<Isa, T>;
  using Sum = typename Step::Sum;
  constexpr size_t kVectorBytes = Isa::kLanes * Step::kBytes;
  const auto* bias = static_cast<const int32_t*>(job.epilogue.bias) + channel;
  Sum sums[kPixels][kVectors]{};
  mapSums(sums, [&](size_t v, Sum) NNSL_LAMBDA { return loadWhole<Sum>(bias + v * Isa::kLanes); });
  const size_t offset = job.firstOffset + pixel * job.pixelStep + channel * Step::kBytes;
  const uint8_t* lineWeights = job.weights + channel * Step::kBytes;
  for (size_t line = 0; line < job.lineCount; ++line, lineWeights += job.weightLineStep) {
    const uint8_t *inputs = opaque(job.lines[line] + offset), *weights = lineWeights;
    if constexpr (kSliding > 0) {
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) addSlidingTaps<Isa, T, kSliding>(
          job, inputs + v * kVectorBytes, weights + v * kVectorBytes, sums, v);
    } else {
      size_t taps = job.tapsInLine;
      do {
        addTap<Isa, T>(job, inputs, weights, sums);
        inputs += job.tapStep;
        weights += job.weightTapStep;
      } while (--taps > 0);
    }
  }
  mapSums(sums, [](size_t, Sum sum) NNSL_LAMBDA { return opaque(sum); });
  finisher.store(sums, {job.output + pixel * job.outputStep + channel * sizeof(T), job.outputStep,
                        kPixels, lesser(job.channels, kVectors * Isa::kLanes) * sizeof(T)});
}

// Computes the pixels from `first` up to `end`, which are at least `kPixels`. With fewer channels
// than a block has, it reads past them.
template <typename Isa, typename T, size_t kSliding, size_t kPixels, size_t kVectors>
[[gnu::noinline]] void convolvePixels(const DepthwisePixels& arguments, size_t first, size_t end,
                                      size_t firstChannel, size_t endChannel) {
  constexpr size_t kBlock = kVectors * Isa::kLanes;
  const DepthwisePixels job = arguments;
  const size_t lastChannel = greater(job.channels, kBlock) - kBlock;
  if constexpr (sizeof(T) == 1) {
    // The interleaved lines are in the first-level cache, and a finisher is costly to set up.
    for (size_t next = firstChannel; next < endChannel; next += kBlock) {
      const size_t channel = lesser(next, lastChannel);
      const Finisher<Isa, T, kVectors> finisher(job.epilogue, channel);
      for (size_t pixel = first; pixel < end; pixel += kPixels) {
        convolveBlock<Isa, T, kSliding, kPixels>(job, finisher, lesser(pixel, end - kPixels),
                                                 channel);
      }
    }
  } else {
    // Floats come straight from the tensor, so they are read in an order that prefetchers follow.
    const Finisher<Isa, T, kVectors> finisher(job.epilogue, 0);
    for (size_t pixel = first; pixel < end; pixel += kPixels) {
      for (size_t next = firstChannel; next < endChannel; next += kBlock) {
        convolveBlock<Isa, T, kSliding, kPixels>(job, finisher, lesser(pixel, end - kPixels),
                                                 lesser(next, lastChannel));
      }
    }
  }
}

template <typename Isa, typename T, size_t kPixels, size_t kVectors>
NNSL_INLINE void convolveByTaps(const DepthwisePixels& job, size_t first, size_t end,
                                size_t firstChannel, size_t endChannel) {
  const size_t sliding = job.tapStep == job.pixelStep ? job.tapsInLine : 0;
  const auto loop = sliding == 3   ? convolvePixels<Isa, T, 3, kPixels, kVectors>
                    : sliding == 5 ? convolvePixels<Isa, T, 5, kPixels, kVectors>
                                   : convolvePixels<Isa, T, 0, kPixels, kVectors>;
  loop(job, first, end, firstChannel, endChannel);
}

template <typename Isa, typename T, size_t kVectors>
NNSL_INLINE void convolveChannels(const DepthwisePixels& job, size_t firstChannel,
                                  size_t endChannel) {
  size_t done = 0;
  if constexpr (Isa::kSchedulesInOrder && kVectors > 1) {
    // A wider block needs fewer loads for each output, which matters most on an in-order core.
    done = job.pixels / 8 * 8;
    if (done > 0) convolveByTaps<Isa, T, 8, kVectors>(job, 0, done, firstChannel, endChannel);
  }
  // One pixel that is left over is computed alone. For more, an overlapping block is quicker.
  const size_t end = job.pixels < 4 ? 0 : job.pixels - (job.pixels % 4 == 1);
  if (done < end) convolveByTaps<Isa, T, 4, kVectors>(job, done, end, firstChannel, endChannel);
  if (end < job.pixels)
    convolvePixels<Isa, T, 0, 1, kVectors>(job, end, job.pixels, firstChannel, endChannel);
}

template <typename Isa, typename T>
void depthwisePixels(const DepthwisePixels& job) {
  const size_t vectors = (job.channels + Isa::kLanes - 1) / Isa::kLanes;
  // Floats are read from the tensor itself, so a block must not be wider than the channels.
  const size_t paired = sizeof(T) == 1                   ? job.channels
                        : job.channels < 2 * Isa::kLanes ? 0
                                                         : vectors / 2 * 2 * Isa::kLanes;
  if (paired > 0) convolveChannels<Isa, T, 2>(job, 0, paired);
  if constexpr (sizeof(T) > 1) {
    if (paired < job.channels) convolveChannels<Isa, T, 1>(job, paired, job.channels);
  }
}

}  // namespace
}  // namespace nnsl::cpu
