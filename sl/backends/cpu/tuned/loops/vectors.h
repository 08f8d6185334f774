// What the loops share. Everything in this folder is local to the file of one instruction set.
//
// Such a file describes its vectors in a type `S`, with:
//   kLanes, Ints, Floats    the vectors of 32-bit lanes
//   kSumRegisters    how many registers a product's sums may take
//   kDotForm, loadWeights, splatInputs, dot    one step of a quantized dot product
//   widenWeights    unless the dot form is quads: loadWeights from bytes with a zero point
//   multiplyAdd, and if the dot form is quads, zipBytes and zipShorts within each 128 bits
//   loadFloats, storeFloats, loadBytes    `count` lanes, touching nothing beyond them
//   Narrowing    turns up to four vectors of steps from the zero point into bytes
//   Rescaler    applies a Multiplier in each lane, exactly
#pragma once

#include <cstring>
#include <utility>

#include "backends/cpu/tuned/microkernels.h"

#define NNSL_INLINE [[gnu::always_inline]] inline
#define NNSL_LAMBDA __attribute__((always_inline))
#define NNSL_UNROLL _Pragma("GCC unroll 16")

namespace nnsl::cpu {
namespace {

template <size_t kCount>
struct Vectors {
  static constexpr size_t kLanes = kCount;
  // Whether a Rescaler rounds once only in a method of its own, applyOnce().
  static constexpr bool kRoundsOnceApart = false;
  typedef int32_t Ints __attribute__((vector_size(4 * kCount)));
  typedef uint32_t Words __attribute__((vector_size(4 * kCount)));
  typedef float Floats __attribute__((vector_size(4 * kCount)));
};

template <typename T>
NNSL_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
NNSL_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

// NaN stays NaN.
template <typename T>
NNSL_INLINE T clamped(T value, T low, T high) {
  return lesser(high, greater(low, value));
}

template <typename T>
NNSL_INLINE T loadWhole(const void* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

// For instruction sets without masks. The whole value is the quick case.
template <typename T>
NNSL_INLINE T loadPart(const void* source, size_t bytes) {
  if (__builtin_expect(bytes == sizeof(T), 1)) return loadWhole<T>(source);
  T value{};
  std::memcpy(&value, source, lesser(bytes, sizeof(T)));
  return value;
}

template <size_t kUsual, typename T>
NNSL_INLINE void storePart(void* target, T value, size_t bytes) {
  if (__builtin_expect(bytes == kUsual, 1)) {
    std::memcpy(target, &value, kUsual);
  } else {
    const T copy = value;
    std::memcpy(target, &copy, lesser(bytes, sizeof(T)));
  }
}

template <typename Vector, typename Value>
NNSL_INLINE Vector splat(Value value) {
  return value - Vector{};
}

// Steps from the zero point.
template <typename S>
NNSL_INLINE typename S::Ints loadSteps(const uint8_t* source, size_t count, ByteCoding coding) {
  return (S::loadBytes(source, count) ^ int32_t{coding.flip}) - int32_t{coding.zeroPoint};
}

// Floats as they are, or bytes as steps from their zero point.
template <typename S, typename T>
NNSL_INLINE typename S::Floats loadNumbers(const T* source, size_t count, ByteCoding coding) {
  if constexpr (sizeof(T) == 1) {
    return __builtin_convertvector(loadSteps<S>(source, count, coding), typename S::Floats);
  } else {
    return S::loadFloats(source, count);
  }
}

// Calls `visit(offset, count)` for each vector of a list, with a constant count for whole ones.
template <typename S, typename Visit>
NNSL_INLINE void forEachVector(size_t length, Visit visit) {
  size_t offset = 0;
  for (; offset + S::kLanes <= length; offset += S::kLanes) visit(offset, S::kLanes);
  if (offset < length) visit(offset, length - offset);
}

template <typename S>
constexpr bool kHasQuads =
    S::kDotForm == DotForm::UnsignedQuads || S::kDotForm == DotForm::SignedQuads;

template <typename S>
constexpr size_t kTileVectors = S::kSumRegisters > 16 ? 4 : 2;

// To nearest, with ties away from zero.
template <typename S>
NNSL_INLINE typename S::Ints roundToInts(typename S::Floats value) {
  using Ints = typename S::Ints;
  const Ints whole = __builtin_convertvector(value, Ints);
  const auto rest = value - __builtin_convertvector(whole, typename S::Floats);
  return whole + __builtin_convertvector(rest + rest, Ints);
}

// Stores `make(offset, count)` for each vector of a list. Narrowing is cheaper for several at once.
template <typename S, typename Make>
NNSL_INLINE void narrowEach(const typename S::Narrowing& narrowing, uint8_t* output, size_t length,
                            Make make) {
  constexpr size_t kBatch = kTileVectors<S> * S::kLanes;
  size_t offset = 0;
  for (; offset + kBatch <= length; offset += kBatch) {
    typename S::Ints steps[kTileVectors<S>];
    NNSL_UNROLL for (size_t v = 0; v < kTileVectors<S>; ++v) steps[v] =
        make(offset + v * S::kLanes, S::kLanes);
    narrowing.store(steps, output + offset, kBatch);
  }
  for (; offset < length; offset += S::kLanes) {
    const size_t count = lesser(length - offset, S::kLanes);
    narrowing.store({make(offset, count)}, output + offset, count);
  }
}

}  // namespace
}  // namespace nnsl::cpu
