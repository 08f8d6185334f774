// Depthwise convolution in floats, in which sums of 8-bit products are exact too.
#pragma once

#include "backends/cpu/tuned/loops/finisher.h"

namespace nnsl::cpu {
namespace {

template <typename S, typename T>
void spreadRow(const RowSpread& row) {
  const T* source = static_cast<const T*>(row.source);
  float* target = static_cast<float*>(row.target);
  const size_t length = row.runLength, step = row.sourceStep;
  const ByteCoding coding = row.coding;
  for (size_t run = row.runs; run > 0; --run, source += step, target += length) {
    forEachVector<S>(length, [&](size_t offset, size_t count) {
      S::storeFloats(target + offset, loadNumbers<S>(source + offset, count, coding), count);
    });
  }
}

// `kTaps` is 0 for any number. Each vector of weights is used along all lines before the next.
template <typename S, typename T, size_t kTaps>
NNSL_INLINE void convolveLines(const DepthwiseLines& lines) {
  using Floats = typename S::Floats;
  using Words = typename S::Words;
  using Sum = typename Finisher<S, T, 1>::Sum;
  const size_t tapCount = kTaps ? kTaps : lines.tapCount, length = lines.length,
               period = lines.period;
  for (size_t phase = 0; phase < lesser(period, length); phase += S::kLanes) {
    const Finisher<S, T, 1> finisher(lines.epilogue, phase);
    const Sum bias = loadWhole<Sum>(static_cast<const int32_t*>(lines.epilogue.bias) + phase);
    const float* packed = reinterpret_cast<const float*>(lines.weights) + phase * tapCount;
    Floats weights[kTaps ? kTaps : 1];
    NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) weights[tap] =
        loadWhole<Floats>(packed + tap * S::kLanes);
    for (size_t line = 0; line < lines.count; ++line) {
      T* const output = static_cast<T*>(lines.output) + line * length;
      const uint8_t* held[kTaps ? kTaps : 1];
      NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) held[tap] =
          lines.taps[line * kTaps + tap];
      const uint8_t* const* taps = kTaps ? held : lines.taps + line * tapCount;
      const auto convolve = [&](auto together, size_t offset, size_t count) NNSL_LAMBDA {
        constexpr size_t kTogether = decltype(together)::value;
        Floats partial[kTogether];
        NNSL_UNROLL for (Floats& sum : partial) sum = sizeof(T) > 1 ? Floats(bias) : Floats{};
        _Pragma("GCC unroll 9") for (size_t tap = 0; tap < tapCount; ++tap) {
          const Floats weight = kTaps ? weights[tap] : loadWhole<Floats>(packed + tap * S::kLanes);
          NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) partial[i] = S::multiplyAdd(
              partial[i], loadWhole<Floats>(taps[tap] + (offset + i * period) * sizeof(float)),
              weight);
        }
        Sum sums[kTogether][1];
        NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) {
          sums[i][0] = __builtin_convertvector(partial[i], Sum);
          if constexpr (sizeof(T) == 1) sums[i][0] = Sum(Words(sums[i][0]) + Words(bias));
        }
        finisher.store(sums, output + offset, count, period * sizeof(T));
      };
      // Each sum waits for its last step, so an in-order core needs several under way.
      constexpr std::integral_constant<size_t, 4> kSeveral;
      constexpr std::integral_constant<size_t, 1> kOne;
      size_t offset = phase;
      for (; offset + (kSeveral - 1) * period + S::kLanes <= length; offset += kSeveral * period)
        convolve(kSeveral, offset, S::kLanes);
      for (; offset + S::kLanes <= length; offset += period) convolve(kOne, offset, S::kLanes);
      if (offset < length) convolve(kOne, offset, length - offset);
    }
  }
}

template <typename S, typename T>
void depthwiseLines(const DepthwiseLines& lines) {
  lines.tapCount == 9 ? convolveLines<S, T, 9>(lines) : convolveLines<S, T, 0>(lines);
}

}  // namespace
}  // namespace nnsl::cpu
