// Turns rows of `kVectors` vectors of sums into outputs.
#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

template <typename S, typename T, size_t kVectors>
class Finisher;

template <typename S, size_t kVectors>
class Finisher<S, float, kVectors> {
 public:
  using Sum = typename S::Floats;

  NNSL_INLINE Finisher(const Epilogue& epilogue, size_t)
      : low_(splat<Sum>(epilogue.low)), high_(splat<Sum>(epilogue.high)) {}

  template <size_t kRows>
  NNSL_INLINE void store(Sum (&sums)[kRows][kVectors], void* output, size_t count,
                         size_t rowBytes = 0) const {
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
      auto* target = reinterpret_cast<float*>(static_cast<uint8_t*>(output) + row * rowBytes);
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        S::storeFloats(target + v * S::kLanes, clamped(sums[row][v], low_, high_),
                       v + 1 < kVectors ? S::kLanes : count - v * S::kLanes);
      }
    }
  }

 private:
  Sum low_, high_;
};

template <typename S, size_t kVectors>
class Finisher<S, uint8_t, kVectors> {
 public:
  using Sum = typename S::Ints;

  // `first` is the first lane's place in the epilogue's lists.
  NNSL_INLINE Finisher(const Epilogue& epilogue, size_t first)
      : narrowing_(epilogue.bytes),
        isPlain_(!epilogue.rescaling.raises && !epilogue.rescaling.keepsNegatives),
        raises_(epilogue.rescaling.raises),
        roundsOnce_(epilogue.rescaling.roundsOnce) {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const size_t lane = first + v * S::kLanes;
      rescalers_[v] = typename S::Rescaler(loadWhole<Sum>(epilogue.rescaling.mantissas + lane),
                                           loadWhole<Sum>(epilogue.rescaling.exponents + lane),
                                           epilogue.rescaling.roundsOnce);
    }
  }

  template <size_t kRows>
  NNSL_INLINE void store(Sum (&sums)[kRows][kVectors], void* output, size_t count,
                         size_t rowBytes = 0) const {
    constexpr size_t kWide = kTileVectors<S>;
    auto* const target = static_cast<uint8_t*>(output);
    rescale(sums);
    if constexpr (kVectors < kWide && kRows * kVectors % kWide == 0) {
      // Narrow rows that follow each other are stored as one long row.
      if (count == kVectors * S::kLanes && rowBytes == count) {
        NNSL_UNROLL for (size_t first = 0; first < kRows * kVectors; first += kWide) {
          Sum steps[kWide];
          NNSL_UNROLL for (size_t v = 0; v < kWide; ++v) steps[v] =
              sums[(first + v) / kVectors][(first + v) % kVectors];
          narrowing_.store(steps, target + first * S::kLanes, kWide * S::kLanes);
        }
        return;
      }
    }
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row)
        narrowing_.store(sums[row], target + row * rowBytes, count);
  }

  // For lanes in the order of quadLane().
  NNSL_INLINE void storeZipped(Sum (&sums)[1][kVectors], uint8_t* output, size_t count) const {
    rescale(sums);
    narrowing_.storeZipped(sums[0], output, count);
  }

 private:
  // By column, so that each rescaler is loaded once.
  template <typename Map, size_t kRows>
  NNSL_INLINE void mapSums(Sum (&sums)[kRows][kVectors], Map map) const {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) sums[row][v] =
          map(rescalers_[v], sums[row][v]);
    }
  }

  template <size_t kRows>
  NNSL_INLINE void rescale(Sum (&sums)[kRows][kVectors]) const {
    using Rescaler = typename S::Rescaler;
    if constexpr (S::kRoundsOnceApart) {
      if (roundsOnce_)
        return mapSums(
            sums, [](const Rescaler& each, Sum sum) NNSL_LAMBDA { return each.applyOnce(sum); });
    }
    if (isPlain_) {
      return mapSums(sums, [](const Rescaler& each, Sum sum)
                               NNSL_LAMBDA { return each.template apply<false>(sum); });
    }
    if (raises_)
      mapSums(sums, [](const Rescaler& each, Sum sum) NNSL_LAMBDA { return each.raise(sum); });
    mapSums(sums, [](const Rescaler& each, Sum sum)
                      NNSL_LAMBDA { return each.template apply<true>(sum); });
  }

  typename S::Rescaler rescalers_[kVectors];
  typename S::Narrowing narrowing_;
  bool isPlain_, raises_, roundsOnce_;
};

}  // namespace
}  // namespace nnsl::cpu
