// The matrix product behind convolutions and fully connected layers.
#pragma once

#include "backends/cpu/tuned/loops/finisher.h"

namespace nnsl::cpu {
namespace {

template <typename S, typename T>
struct Step;

template <typename S>
struct Step<S, float> {
  using Sum = typename S::Floats;
  static constexpr size_t kBytes = sizeof(float);

  NNSL_INLINE static Sum weights(const uint8_t* source) { return loadWhole<Sum>(source); }
  NNSL_INLINE static Sum inputs(const uint8_t* source) {
    return splat<Sum>(loadWhole<float>(source));
  }
  NNSL_INLINE static Sum add(Sum sum, Sum inputs, Sum weights) {
    return S::multiplyAdd(sum, inputs, weights);
  }
  NNSL_INLINE static Sum start(Sum bias, const int32_t*, size_t) { return bias; }
};

template <typename S>
struct Step<S, uint8_t> {
  using Sum = typename S::Ints;
  static constexpr size_t kBytes = S::kDotForm == DotForm::Singles ? 2 : 4;

  NNSL_INLINE static auto weights(const uint8_t* source) { return S::loadWeights(source); }
  NNSL_INLINE static auto inputs(const uint8_t* source) { return S::splatInputs(source); }
  template <typename Inputs, typename Weights>
  NNSL_INLINE static Sum add(Sum sum, Inputs inputs, Weights weights) {
    return S::dot(sum, inputs, weights);
  }
  NNSL_INLINE static Sum start(Sum bias, const int32_t* rowTerms, size_t row) {
    return rowTerms ? Sum(typename S::Words(bias) - uint32_t(rowTerms[row])) : bias;
  }
};

template <typename S, typename T, size_t kRows, size_t kVectors, bool kWidens>
NNSL_INLINE void multiplyRows(const TileProduct& tile, const Finisher<S, T, kVectors>& finisher,
                              size_t first) {
  using Math = Step<S, T>;
  using Sum = typename Math::Sum;
  Sum sums[kRows][kVectors];
  NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const Sum bias =
          loadWhole<Sum>(static_cast<const int32_t*>(tile.epilogue.bias) + v * S::kLanes);
      sums[row][v] = Math::start(bias, tile.rowTerms, first + row);
    }
  }
  const uint8_t* starts[kRows];
  NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) starts[row] = tile.rows.starts[first + row];
  constexpr size_t kVectorBytes = S::kLanes * Math::kBytes / (kWidens ? 2 : 1);
  const uint8_t* packed = tile.weights;
  const size_t* run = tile.rows.runOffsets;
  do {
    size_t offset = *run;
    const size_t end = offset + tile.rows.steps * Math::kBytes;
    do {
      decltype(Math::weights(packed)) weights[kVectors];
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        if constexpr (kWidens) {
          weights[v] = S::widenWeights(packed + v * kVectorBytes, tile.weightZeroPoint);
        } else {
          weights[v] = Math::weights(packed + v * kVectorBytes);
        }
      }
      NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
        const auto input = Math::inputs(starts[row] + offset);
        NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) sums[row][v] =
            Math::add(sums[row][v], input, weights[v]);
      }
      packed += kVectors * kVectorBytes;
    } while ((offset += Math::kBytes) != end);
  } while (++run != tile.rows.runOffsets + tile.rows.runs);
  finisher.store(sums, tile.output + first * tile.outputRowBytes, tile.columns,
                 tile.outputRowBytes);
}

template <typename S, size_t kVectors, size_t kFitting = S::kSumRegisters / kVectors>
constexpr size_t kTileRows = kFitting < 8 ? kFitting : 8;

template <typename S, typename T, size_t kVectors, bool kWidens = false>
void multiplyTile(const TileProduct& tile) {
  constexpr size_t kRows = kTileRows<S, kVectors>;
  const Finisher<S, T, kVectors> finisher(tile.epilogue, 0);
  const size_t count = tile.rows.count;
  size_t row = 0;
  // The last group may overlap the one before, if that is quicker than single rows.
  for (; count >= kRows && row + (kRows + 2) / 3 <= count; row += kRows) {
    multiplyRows<S, T, kRows, kVectors, kWidens>(tile, finisher, lesser(row, count - kRows));
  }
  for (; row < count; ++row) multiplyRows<S, T, 1, kVectors, kWidens>(tile, finisher, row);
}

template <typename S>
void packInputs(const uint8_t* __restrict source, size_t count, ByteCoding coding,
                uint8_t* __restrict target) {
  if constexpr (S::kDotForm == DotForm::Singles || S::kDotForm == DotForm::Pairs) {
    auto* steps = reinterpret_cast<int16_t*>(target);
    for (size_t i = 0; i < count; ++i)
      steps[i] = uint8_t(source[i] ^ coding.flip) - coding.zeroPoint;
  } else {
    const uint8_t flip = coding.flip ^ (S::kDotForm == DotForm::SignedQuads ? 0x80 : 0);
    for (size_t i = 0; i < count; ++i) target[i] = source[i] ^ flip;
  }
}

// The sums of neighbouring lanes: those of `a`, and then those of `b`.
template <typename Words, size_t... kLane>
NNSL_INLINE Words addNeighbours(Words a, Words b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, 2 * kLane...) +
         __builtin_shufflevector(a, b, 2 * kLane + 1 ...);
}

// A vector of rows at a time, since adding up one vector's lanes alone costs as much.
template <typename S>
void sumRows(const Rows& rows, int8_t factor, int32_t* sums) {
  using Ints = typename S::Ints;
  using Words = typename S::Words;
  const Ints factors = splat<Ints>(int32_t(uint8_t(factor) * 0x01010101u));
  for (size_t first = 0; first < rows.count; first += S::kLanes) {
    Ints partial[S::kLanes]{};
    for (size_t run = 0; run < rows.runs; ++run) {
      forEachVector<S>(rows.steps, [&](size_t step, size_t count) NNSL_LAMBDA {
        const size_t offset = rows.runOffsets[run] + 4 * step;
        NNSL_UNROLL for (size_t row = 0; row < S::kLanes; ++row) {
          const uint8_t* start = rows.starts[lesser(first + row, rows.count - 1)];
          partial[row] = S::dot(partial[row], Ints(S::loadFloats(start + offset, count)), factors);
        }
      });
    }
    NNSL_UNROLL for (size_t left = S::kLanes / 2; left > 0; left /= 2) {
      NNSL_UNROLL for (size_t i = 0; i < left; ++i) {
        partial[i] = Ints(addNeighbours(Words(partial[2 * i]), Words(partial[2 * i + 1]),
                                        std::make_index_sequence<S::kLanes>()));
      }
    }
    std::memcpy(sums + first, partial, sizeof(Ints));
  }
}

}  // namespace
}  // namespace nnsl::cpu
