// The three transforms of Winograd's F(4x4, 3x3), for floats and for 16-bit integers.
//
// The method evaluates the input and the filter as polynomials at the points 0, +a, -a, +b, -b and
// infinity, multiplies the values, and interpolates. Each transform is applied down and then
// across. All of the interpolation's divisions are left to the last transform.
#pragma once

#include "backends/cpu/tuned/matrix/loops/finisher.h"

namespace nnsl::cpu {
namespace {

// For each arithmetic: the two points, and the weights of the products at 0, at a, at b and at
// infinity in the interpolation.
template <typename Isa, typename T>
struct Points;

// These points give about twice the rounding error of a direct convolution. The usual 1 and 2 give
// four times that error.
template <typename Isa>
struct Points<Isa, float> {
  using Values = typename Isa::Floats;
  using Sums = Values;
  static constexpr float kA = 0.6875f, kB = 1.5f;
  static constexpr float kAtZero = 1 / (kA * kA * kB * kB), kAtInfinity = 1,
                         kAtA = 1 / (2 * kA * kA * (kA * kA - kB * kB)),
                         kAtB = 1 / (2 * kB * kB * (kB * kB - kA * kA));

  NNSL_INLINE static Values plus(Values sum, Values value, float factor) {
    return Isa::multiplyAdd(sum, value, splat<Values>(factor));
  }
  NNSL_INLINE static Values times(Values value, float factor) { return value * factor; }
  NNSL_INLINE static Values load(const uint8_t* pixel, size_t channel, ByteCoding) {
    return loadWhole<Values>(pixel + channel * sizeof(float));
  }
  NNSL_INLINE static Sums finish(Sums sums) { return sums; }
};

// The integer form is exact. A transformed input is at most 100 * 255, and a transformed weight at
// most 49 * 255, so both fit in 16 bits. The interpolation's weights are multiplied by 24 to make
// them whole, so the sums come out 24 * 24 = 9 * 64 times too large, modulo 2^32.
template <typename Isa>
struct Points<Isa, uint8_t> {
  using Values = typename Isa::Shorts;
  using Sums = typename Isa::Words;
  static constexpr int kA = 1, kB = 2, kAtZero = 6, kAtInfinity = 24, kAtA = -4, kAtB = 1;

  NNSL_INLINE static Values times(Values value, int factor) { return value * int16_t(factor); }
  NNSL_INLINE static Sums times(Sums value, int factor) { return value * uint32_t(factor); }
  template <typename Vector>
  NNSL_INLINE static Vector plus(Vector sum, Vector value, int factor) {
    return sum + times(value, factor);
  }
  NNSL_INLINE static Values load(const uint8_t* pixel, size_t channel, ByteCoding coding) {
    return (Isa::loadShorts(pixel + channel) ^ int16_t{coding.flip}) - int16_t{coding.zeroPoint};
  }
  // The caller has made sure that 64 times a sum fits in 32 bits.
  NNSL_INLINE static typename Isa::Ints finish(Sums sums) {
    constexpr uint32_t kInverseOfNine = 0x38e38e39;
    return typename Isa::Ints(sums * kInverseOfNine) >> 6;
  }
};

template <typename P, typename Values, typename Put>
NNSL_INLINE void evaluateInputs(const Values (&in)[kPatchSide], Put put) {
  constexpr auto kA2 = P::kA * P::kA, kB2 = P::kB * P::kB;
  const Values evenA = P::plus(in[4], in[2], -kB2), oddA = P::plus(in[3], in[1], -kB2);
  const Values evenB = P::plus(in[4], in[2], -kA2), oddB = P::plus(in[3], in[1], -kA2);
  put(0, P::plus(evenA, P::plus(in[2], in[0], -kB2), -kA2));
  put(1, P::plus(evenA, oddA, P::kA));
  put(2, P::plus(evenA, oddA, -P::kA));
  put(3, P::plus(evenB, oddB, P::kB));
  put(4, P::plus(evenB, oddB, -P::kB));
  put(5, P::plus(P::plus(in[5], in[3], -kB2), oddA, -kA2));
}

template <typename Isa, typename T>
void transformPatch(const PatchTransform& patch) {
  using P = Points<Isa, T>;
  using Values = typename P::Values;
  constexpr size_t kValueBytes = sizeof(T) == 1 ? sizeof(int16_t) : sizeof(float);
  const ByteCoding coding = patch.coding;
  const size_t step = patch.positionBytes;
  forEachOverlapping<sizeof(Values) / kValueBytes>(patch.channels, [&](size_t channel) NNSL_LAMBDA {
    Values down[kPatchSide][kPatchSide];
    _Pragma("GCC unroll 1") for (size_t x = 0; x < kPatchSide; ++x) {
      Values column[kPatchSide];
      NNSL_UNROLL for (size_t y = 0; y < kPatchSide; ++y) column[y] =
          P::load(patch.pixels[y * kPatchSide + x], channel, coding);
      evaluateInputs<P>(column, [&](size_t y, Values value) NNSL_LAMBDA { down[y][x] = value; });
    }
    uint8_t* target = patch.target + channel * kValueBytes;
    _Pragma("GCC unroll 1") for (size_t y = 0; y < kPatchSide; ++y, target += kPatchSide * step) {
      evaluateInputs<P>(down[y], [&](size_t x, Values value)
                                     NNSL_LAMBDA { storeWhole(target + x * step, value); });
    }
  });
}

template <typename Isa, typename T>
void transformFilter(const FilterTransform& arguments) {
  using P = Points<Isa, T>;
  using Values = typename P::Values;
  const FilterTransform filter = arguments;
  const auto transform = [&](auto down) NNSL_LAMBDA {
    for (size_t offset = 0; offset < filter.tapBytes; offset += sizeof(Values)) {
      const size_t at = lesser(offset, filter.tapBytes - sizeof(Values));
      Values taps[3];
      NNSL_UNROLL for (size_t x = 0; x < 3; ++x) {
        taps[x] = down([&](size_t y) NNSL_LAMBDA {
          return loadWhole<Values>(filter.taps + (3 * y + x) * filter.tapBytes + at);
        });
      }
      const Values evenA = P::plus(taps[0], taps[2], P::kA * P::kA),
                   evenB = P::plus(taps[0], taps[2], P::kB * P::kB);
      const Values across[kPatchSide]{taps[0],
                                      P::plus(evenA, taps[1], P::kA),
                                      P::plus(evenA, taps[1], -P::kA),
                                      P::plus(evenB, taps[1], P::kB),
                                      P::plus(evenB, taps[1], -P::kB),
                                      taps[2]};
      NNSL_UNROLL for (size_t x = 0; x < kPatchSide; ++x)
          storeWhole(filter.target + x * filter.tapBytes + at, across[x]);
    }
  };
  if (filter.line == 0 || filter.line == kPatchSide - 1)
    return transform([&](auto tap) NNSL_LAMBDA { return tap(filter.line == 0 ? 0 : 2); });
  const auto point = (filter.line <= 2 ? P::kA : P::kB) * (filter.line % 2 ? 1 : -1);
  transform([&](auto tap)
                NNSL_LAMBDA { return P::plus(tap(0), P::plus(tap(1), tap(2), point), point); });
}

template <typename P, typename Sums, typename Put>
NNSL_INLINE void interpolate(const Sums (&in)[kPatchSide], Put put) {
  constexpr auto kA = P::kA, kB = P::kB;
  const Sums evenA = P::times(in[1] + in[2], P::kAtA), oddA = P::times(in[1] - in[2], P::kAtA * kA);
  const Sums evenB = P::times(in[3] + in[4], P::kAtB), oddB = P::times(in[3] - in[4], P::kAtB * kB);
  put(0, P::plus(evenA + evenB, in[0], P::kAtZero));
  put(1, oddA + oddB);
  put(2, P::plus(P::times(evenA, kA * kA), evenB, kB * kB));
  put(3, P::plus(P::plus(P::times(in[5], P::kAtInfinity), oddA, kA * kA), oddB, kB * kB));
}

template <typename Isa, typename T, size_t kVectors>
NNSL_INLINE void transformColumns(const SquareTransform& tile, size_t column) {
  using P = Points<Isa, T>;
  using Sums = typename P::Sums;
  using Finished = typename Finisher<Isa, T, kVectors>::Sum;
  const Finisher<Isa, T, kVectors> finisher(tile.epilogue, column);
  const auto* bias = static_cast<const int32_t*>(tile.epilogue.bias) + column;
  const size_t bytes = lesser(tile.columns - column, kVectors * Isa::kLanes) * sizeof(T);
  for (size_t index = 0; index < tile.count; ++index) {
    const Square square = tile.squares[index];
    const uint8_t* sums = tile.sums + index * tile.squareBytes + column * sizeof(int32_t);
    Sums down[kVectors][kSquareSide][kPatchSide];
    _Pragma("GCC unroll 1") for (size_t x = 0; x < kPatchSide; ++x, sums += tile.positionBytes) {
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        Sums in[kPatchSide];
        NNSL_UNROLL for (size_t y = 0; y < kPatchSide; ++y) in[y] =
            loadWhole<Sums>(sums + y * kPatchSide * tile.positionBytes + v * sizeof(Sums));
        interpolate<P>(in, [&](size_t y, Sums value) NNSL_LAMBDA { down[v][y][x] = value; });
      }
    }
    uint8_t* output = tile.output + square.offset + column * sizeof(T);
    _Pragma("GCC unroll 1") for (size_t y = 0; y < square.height; ++y, output += tile.lineBytes) {
      Finished line[kSquareSide][kVectors];
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        interpolate<P>(down[v][y], [&](size_t x, Sums value) NNSL_LAMBDA {
          line[x][v] = addSums<Isa>(P::finish(value), loadWhole<Finished>(bias + v * Isa::kLanes));
        });
      }
      finisher.store(line, {output, tile.pixelBytes, square.width, bytes});
    }
  }
}

// With an odd number of vectors, it reads one vector past the sums.
template <typename Isa, typename T>
void transformSquares(const SquareTransform& arguments) {
  const SquareTransform tile = arguments;
  for (size_t column = 0; column < tile.columns; column += 2 * Isa::kLanes)
    transformColumns<Isa, T, 2>(tile, column);
}

}  // namespace
}  // namespace nnsl::cpu
