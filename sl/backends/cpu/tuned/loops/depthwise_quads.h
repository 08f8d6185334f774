// Depthwise convolution with a dot product of quads: the bytes of four taps are zipped into each
// lane.
#pragma once

#include "backends/cpu/tuned/loops/finisher.h"

namespace nnsl::cpu {
namespace {

template <typename Piece>
NNSL_INLINE void copyFlipped(const uint8_t* source, uint8_t* target, size_t& done, size_t length,
                             Piece flips) {
  for (; done + sizeof(Piece) <= length; done += sizeof(Piece)) {
    const Piece piece = loadWhole<Piece>(source + done) ^ flips;
    std::memcpy(target + done, &piece, sizeof piece);
  }
}

template <typename S>
void spreadQuads(const RowSpread& row) {
  const auto* source = static_cast<const uint8_t*>(row.source);
  auto* target = static_cast<uint8_t*>(row.target);
  const size_t length = row.runLength, step = row.sourceStep;
  const uint64_t flips =
      (row.coding.flip ^ (S::kDotForm == DotForm::SignedQuads ? 0x80u : 0)) * 0x0101010101010101u;
  for (size_t run = row.runs; run > 0; --run, source += step, target += length) {
    size_t done = 0;
    copyFlipped(source, target, done, length, splat<typename S::Words>(uint32_t(flips)));
    copyFlipped(source, target, done, length, splat<Vectors<4>::Words>(uint32_t(flips)));
    copyFlipped(source, target, done, length, flips);
    copyFlipped(source, target, done, length, uint8_t(flips));
  }
}

// `kTaps` is 0 for any number. The last quad is filled up with the last tap, whose weights there
// are 0.
template <typename S, size_t kTaps, bool kHasOffset>
NNSL_INLINE void convolveQuads(const DepthwiseLines& lines) {
  using Ints = typename S::Ints;
  constexpr size_t kBlock = 4 * S::kLanes;
  const size_t tapCount = kTaps ? kTaps : lines.tapCount, quads = (tapCount + 3) / 4;
  const size_t length = lines.length, period = lines.period;
  const Ints offsets = splat<Ints>(int32_t(uint8_t(lines.weightOffset) * 0x01010101u));
  for (size_t phase = 0; phase < lesser(period, length); phase += kBlock) {
    const Finisher<S, uint8_t, 4> finisher(lines.epilogue, phase);
    const int32_t* const bias = static_cast<const int32_t*>(lines.epilogue.bias) + phase;
    const uint8_t* const packed = lines.weights + phase * quads * 4;
    for (size_t line = 0; line < lines.count; ++line) {
      uint8_t* const output = static_cast<uint8_t*>(lines.output) + line * length;
      const uint8_t* held[kTaps ? kTaps : 1];
      NNSL_UNROLL for (size_t tap = 0; tap < kTaps; ++tap) held[tap] =
          lines.taps[line * kTaps + tap];
      const uint8_t* const* taps = kTaps ? held : lines.taps + line * tapCount;
      for (size_t offset = phase; offset < length; offset += period) {
        Ints sums[1][4];
        NNSL_UNROLL for (size_t v = 0; v < 4; ++v) sums[0][v] =
            loadWhole<Ints>(bias + v * S::kLanes);
        _Pragma("GCC unroll 3") for (size_t quad = 0; quad < quads; ++quad) {
          Ints bytes[4], pairs[2][2], zipped[2][2];
          NNSL_UNROLL for (size_t tap = 0; tap < 4; ++tap) bytes[tap] =
              loadWhole<Ints>(taps[lesser(4 * quad + tap, tapCount - 1)] + offset);
          NNSL_UNROLL for (size_t i = 0; i < 2; ++i)
              S::zipBytes(bytes[2 * i], bytes[2 * i + 1], pairs[i]);
          NNSL_UNROLL for (size_t i = 0; i < 2; ++i)
              S::zipShorts(pairs[0][i], pairs[1][i], zipped[i]);
          NNSL_UNROLL for (size_t v = 0; v < 4; ++v) {
            const Ints inputs = zipped[v / 2][v % 2];
            sums[0][v] =
                S::dot(sums[0][v], inputs, loadWhole<Ints>(packed + (4 * quad + v) * kBlock));
            if constexpr (kHasOffset) sums[0][v] = S::dot(sums[0][v], inputs, offsets);
          }
        }
        finisher.storeZipped(sums, output + offset, lesser(length - offset, kBlock));
      }
    }
  }
}

template <typename S>
void depthwiseQuads(const DepthwiseLines& lines) {
  if (lines.tapCount != 9) return convolveQuads<S, 0, true>(lines);
  lines.weightOffset ? convolveQuads<S, 9, true>(lines) : convolveQuads<S, 9, false>(lines);
}

}  // namespace
}  // namespace nnsl::cpu
