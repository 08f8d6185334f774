// Depthwise convolution. Sums of 8-bit products are exact in floats, so one loop serves both kinds.
#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

template <typename S, typename T>
void spreadRow(const RowSpread& row) {
  const T* source = static_cast<const T*>(row.source);
  float* target = row.target;
  const size_t length = row.runLength, step = row.sourceStep;
  const ByteCoding coding = row.coding;
  for (size_t run = row.runs; run > 0; --run, source += step, target += length) {
    forEachVector<S>(length, [&](size_t offset, size_t count) {
      S::storeFloats(target + offset, loadNumbers<S>(source + offset, count, coding), count);
    });
  }
}

// `kTaps` is 0 for any number. Each vector of weights is used along the whole row before the next.
template <typename S, typename T, size_t kTaps>
NNSL_INLINE void convolveRow(const DepthwiseRow& row) {
  using Floats = typename S::Floats;
  using Sum = typename Finisher<S, T, 1>::Sum;
  const size_t tapCount = kTaps ? kTaps : row.tapCount, length = row.length, period = row.period;
  T* const output = static_cast<T*>(row.output);
  const float* held[kTaps ? kTaps : 1];
  NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) held[tap] = row.taps[tap];
  const float* const* taps = kTaps ? held : row.taps;
  for (size_t phase = 0; phase < lesser(period, length); phase += S::kLanes) {
    const Finisher<S, T, 1> finisher(row.epilogue, phase);
    const Sum bias = loadWhole<Sum>(static_cast<const int32_t*>(row.epilogue.bias) + phase);
    const float* packed = row.weights + phase * tapCount;
    Floats weights[kTaps ? kTaps : 1];
    NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) weights[tap] =
        loadWhole<Floats>(packed + tap * S::kLanes);
    const auto convolve = [&](size_t offset, size_t count) __attribute__((always_inline)) {
      Floats sum{};
      if constexpr (sizeof(T) > 1) sum = bias;
      NNSL_UNROLL for (size_t tap = 0; tap < tapCount; ++tap) {
        sum = S::multiplyAdd(sum, loadWhole<Floats>(taps[tap] + offset),
                             kTaps ? weights[tap] : loadWhole<Floats>(packed + tap * S::kLanes));
      }
      if constexpr (sizeof(T) > 1) {
        finisher.store({sum}, output + offset, count);
      } else {
        using Words = typename S::Words;
        finisher.store({Sum(Words(__builtin_convertvector(sum, Sum)) + Words(bias))},
                       output + offset, count);
      }
    };
    size_t offset = phase;
    for (; offset + S::kLanes <= length; offset += period) convolve(offset, S::kLanes);
    if (offset < length) convolve(offset, length - offset);
  }
}

template <typename S, typename T>
void depthwiseRow(const DepthwiseRow& row) {
  row.tapCount == 9 ? convolveRow<S, T, 9>(row) : convolveRow<S, T, 0>(row);
}

}  // namespace
}  // namespace nnsl::cpu
