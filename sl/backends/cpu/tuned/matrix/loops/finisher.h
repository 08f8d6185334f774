// Applies an Epilogue: turns a block of sums, in rows of `kVectors` vectors, into stored outputs.
#pragma once

#include "backends/cpu/tuned/matrix/loops/steps.h"

namespace nnsl::cpu {
namespace {

// Where a block of outputs goes, and how many of its rows, and of the bytes in each, are wanted.
struct BlockTarget {
  uint8_t* start;
  size_t rowStep, rows, bytes;
};

// Copies a block in pieces of the largest size that fits its rows, which need no masks.
template <size_t kPiece = 16>
[[gnu::noinline]] void copyBlock(const uint8_t* source, size_t sourceStep, uint8_t* target,
                                 size_t targetStep, size_t rows, size_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece)
      return copyBlock<kPiece / 2>(source, sourceStep, target, targetStep, rows, bytes);
  }
  forEachOverlapping<kPiece>(bytes, [&](size_t offset) NNSL_LAMBDA {
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(target + row * targetStep + offset, source + row * sourceStep + offset, kPiece);
  });
}

// Calls `store(start, rowStep)`, which writes a whole block. If only a part of the block is wanted,
// it goes through the stack. That keeps the code for partial rows out of the loops.
template <size_t kRows, size_t kRowBytes, typename Store>
NNSL_INLINE void storeBlock(const BlockTarget& target, Store store) {
  if (__builtin_expect(target.rows == kRows && target.bytes == kRowBytes, 1))
    return store(target.start, target.rowStep);
  alignas(64) uint8_t whole[kRows * kRowBytes];
  store(whole, kRowBytes);
  copyBlock(whole, kRowBytes, target.start, target.rowStep, target.rows, target.bytes);
}

// Stores sums as they are.
template <typename Sum, size_t kRows, size_t kVectors>
NNSL_INLINE void storeSums(const Sum (&sums)[kRows][kVectors], const BlockTarget& target) {
  storeBlock<kRows, sizeof sums[0]>(target, [&](uint8_t* start, size_t step) NNSL_LAMBDA {
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row, start += step) {
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v)
          storeWhole(start + v * sizeof(Sum), sums[row][v]);
    }
  });
}

// Replaces each sum with `map(v, sum)`. This goes column by column, so that what a column needs is
// loaded only once.
template <typename Sum, size_t kRows, size_t kVectors, typename Map>
NNSL_INLINE void mapSums(Sum (&sums)[kRows][kVectors], Map map) {
  NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) sums[row][v] = map(v, sums[row][v]);
  }
}

// A RowNarrowing for an instruction set whose own Narrowing takes four vectors.
template <typename Isa>
struct NarrowingByRows : Isa::Narrowing {
  using Isa::Narrowing::Narrowing;

  template <size_t kRows>
  NNSL_INLINE void storeRows(const typename Isa::Ints (&steps)[4], uint8_t* target,
                             size_t rowStep) const {
    uint8_t rows[kRows][4 * Isa::kLanes / kRows];
    this->store(steps, reinterpret_cast<uint8_t*>(rows), sizeof rows);
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row)
        std::memcpy(target + row * rowStep, rows[row], sizeof rows[row]);
  }
};

template <typename Isa, typename T, size_t kVectors>
class Finisher;

// Float sums only need clamping. That competes with the multiplications for the same execution
// units, so an infinite bound is skipped.
template <typename Isa, size_t kVectors>
class Finisher<Isa, float, kVectors> {
 public:
  using Sum = typename Isa::Floats;

  NNSL_INLINE Finisher(const Epilogue& epilogue, size_t)
      : epilogue_(epilogue),
        hasLow_(epilogue.low > -__builtin_inff()),
        hasHigh_(epilogue.high < __builtin_inff()) {}

  template <size_t kRows>
  NNSL_INLINE void store(Sum (&sums)[kRows][kVectors], const BlockTarget& target) const {
    if (hasLow_) {
      const Sum low = splat<Sum>(epilogue_.low);
      mapSums(sums, [&](size_t, Sum sum) NNSL_LAMBDA { return greater(low, sum); });
    }
    if (hasHigh_) {
      const Sum high = splat<Sum>(epilogue_.high);
      mapSums(sums, [&](size_t, Sum sum) NNSL_LAMBDA { return lesser(high, sum); });
    }
    storeSums(sums, target);
  }

 private:
  const Epilogue& epilogue_;
  bool hasLow_, hasHigh_;
};

// 8-bit sums are rescaled, clamped and narrowed to bytes.
template <typename Isa, size_t kVectors>
class Finisher<Isa, uint8_t, kVectors> {
 public:
  using Sum = typename Isa::Ints;

  // `first` is the index of the first lane's entry in the epilogue's arrays.
  NNSL_INLINE Finisher(const Epilogue& epilogue, size_t first)
      : narrowing_(epilogue.bytes),
        takesFastPath_(!epilogue.rescaling.shiftsLeft && !epilogue.rescaling.keepsNegatives),
        shiftsLeft_(epilogue.rescaling.shiftsLeft),
        roundsOnce_(epilogue.rescaling.roundsOnce) {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const size_t lane = first + v * Isa::kLanes;
      rescalers_[v] = typename Isa::Rescaler(loadWhole<Sum>(epilogue.rescaling.mantissas + lane),
                                             loadWhole<Sum>(epilogue.rescaling.exponents + lane),
                                             epilogue.rescaling.roundsOnce);
    }
  }

  template <size_t kRows>
  NNSL_INLINE void store(Sum (&sums)[kRows][kVectors], const BlockTarget& target) const {
    constexpr size_t kRowBytes = kVectors * Isa::kLanes;
    rescale(sums);
    storeBlock<kRows, kRowBytes>(target, [&](uint8_t* start, size_t step) NNSL_LAMBDA {
      // Narrowing four vectors costs hardly more than one, so short rows are narrowed together.
      constexpr size_t kTogether = kVectors <= 2 && kRows % (4 / kVectors) == 0 ? 4 / kVectors : 1;
      NNSL_UNROLL for (size_t row = 0; row < kRows; row += kTogether) {
        if constexpr (kTogether == 1) {
          narrowing_.store(sums[row], start + row * step, kRowBytes);
        } else {
          Sum four[4];
          NNSL_UNROLL for (size_t v = 0; v < 4; ++v) four[v] =
              sums[row + v / kVectors][v % kVectors];
          narrowing_.template storeRows<kTogether>(four, start + row * step, step);
        }
      }
    });
  }

 private:
  template <size_t kRows>
  NNSL_INLINE void rescale(Sum (&sums)[kRows][kVectors]) const {
    if constexpr (Isa::kHasApplyOnce) {
      if (roundsOnce_) {
        return mapSums(sums,
                       [&](size_t v, Sum sum) NNSL_LAMBDA { return rescalers_[v].applyOnce(sum); });
      }
    }
    if (takesFastPath_) {
      return mapSums(sums, [&](size_t v, Sum sum)
                               NNSL_LAMBDA { return rescalers_[v].template apply<false>(sum); });
    }
    if (shiftsLeft_)
      mapSums(sums, [&](size_t v, Sum sum) NNSL_LAMBDA { return rescalers_[v].shiftLeft(sum); });
    mapSums(sums,
            [&](size_t v, Sum sum) NNSL_LAMBDA { return rescalers_[v].template apply<true>(sum); });
  }

  typename Isa::Rescaler rescalers_[kVectors];
  typename Isa::RowNarrowing narrowing_;
  bool takesFastPath_, shiftsLeft_, roundsOnce_;
};

}  // namespace
}  // namespace nnsl::cpu
