// The matrix product behind convolutions and fully connected layers.
#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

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
  template <typename Factor>
  NNSL_INLINE static Sum add(Sum sum, Factor inputs, Factor weights) {
    return S::dot(sum, inputs, weights);
  }
  NNSL_INLINE static Sum start(Sum bias, const int32_t* rowTerms, size_t row) {
    return rowTerms ? Sum(typename S::Words(bias) - uint32_t(rowTerms[row])) : bias;
  }
};

template <typename S, typename T, size_t kRows, size_t kVectors>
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
  const size_t rowBytes = tile.rowBytes;
  const uint8_t* inputs = tile.rows + first * rowBytes;
  const uint8_t* packed = tile.weights;
  const uint8_t* const end = inputs + tile.steps * Math::kBytes;
  do {
    decltype(Math::weights(packed)) weights[kVectors];
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) weights[v] =
        Math::weights(packed + v * S::kLanes * Math::kBytes);
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
      const auto input = Math::inputs(inputs + row * rowBytes);
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) sums[row][v] =
          Math::add(sums[row][v], input, weights[v]);
    }
    packed += kVectors * S::kLanes * Math::kBytes;
    inputs += Math::kBytes;
  } while (inputs != end);
  const size_t outputRowBytes = tile.outputRowBytes, columns = tile.columns;
  uint8_t* const output = tile.output + first * outputRowBytes;
  NNSL_UNROLL for (size_t row = 0; row < kRows; ++row)
      finisher.store(sums[row], output + row * outputRowBytes, columns);
}

template <typename S, typename T, size_t kVectors>
void multiplyTile(const TileProduct& tile) {
  // A quarter of the registers is left for the factors.
  constexpr size_t kFitting = S::kRegisters * 3 / 4 / kVectors, kRows = kFitting < 8 ? kFitting : 8;
  const Finisher<S, T, kVectors> finisher(tile.epilogue, 0);
  const size_t count = tile.rowCount;
  size_t row = 0;
  // The last group may overlap the one before, if that is quicker than single rows.
  for (; count >= kRows && row + (kRows + 2) / 3 <= count; row += kRows) {
    multiplyRows<S, T, kRows, kVectors>(tile, finisher, lesser(row, count - kRows));
  }
  for (; row < count; ++row) multiplyRows<S, T, 1, kVectors>(tile, finisher, row);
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

template <typename S>
void sumRows(const uint8_t* rows, size_t rowBytes, size_t rowCount, int8_t factor, int32_t* sums) {
  if constexpr (S::kDotForm == DotForm::UnsignedQuads || S::kDotForm == DotForm::SignedQuads) {
    using Ints = typename S::Ints;
    const Ints factors = splat<Ints>(int32_t(uint8_t(factor) * 0x01010101u));
    for (size_t row = 0; row < rowCount; ++row, rows += rowBytes) {
      Ints sum{};
      forEachVector<S>(rowBytes / 4, [&](size_t offset, size_t count) {
        sum = S::dot(sum, Ints(S::loadFloats(rows + 4 * offset, count)), factors);
      });
      sums[row] = S::addLanes(sum);
    }
  }
}

}  // namespace
}  // namespace nnsl::cpu
