// What the loops share. Everything in this folder is local to the file of one instruction set.
//
// Such a file describes its vectors in a type `S`, with:
//   kLanes, kRegisters, Ints, Floats    the vectors of 32-bit lanes
//   kDotForm, loadWeights, splatInputs, dot    one step of a quantized dot product
//   multiplyAdd, and addLanes if the dot form is quads
//   loadFloats, storeFloats, loadBytes    `count` lanes, touching nothing beyond them
//   Narrowing    rounds up to four vectors of steps from the zero point into bytes
//   Rescaler    applies a Multiplier in each lane, exactly
#pragma once

#include <cstring>

#include "backends/cpu/tuned/microkernels.h"

#define NNSL_INLINE [[gnu::always_inline]] inline
#define NNSL_UNROLL _Pragma("GCC unroll 16")

namespace nnsl::cpu {
namespace {

template <size_t kCount>
struct Vectors {
  static constexpr size_t kLanes = kCount;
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

// Turns up to `kVectors` vectors of sums into outputs.
template <typename S, typename T, size_t kVectors>
class Finisher;

template <typename S, size_t kVectors>
class Finisher<S, float, kVectors> {
 public:
  using Sum = typename S::Floats;

  NNSL_INLINE Finisher(const Epilogue& epilogue, size_t)
      : low_(splat<Sum>(epilogue.low)), high_(splat<Sum>(epilogue.high)) {}

  NNSL_INLINE void store(const Sum (&sums)[kVectors], void* output, size_t count) const {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      S::storeFloats(static_cast<float*>(output) + v * S::kLanes, clamped(sums[v], low_, high_),
                     v + 1 < kVectors ? S::kLanes : count - v * S::kLanes);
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
        raises_(epilogue.rescaling.raises) {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const size_t lane = first + v * S::kLanes;
      rescalers_[v] = typename S::Rescaler(loadWhole<Sum>(epilogue.rescaling.mantissas + lane),
                                           loadWhole<Sum>(epilogue.rescaling.exponents + lane),
                                           epilogue.rescaling.roundsOnce);
    }
  }

  NNSL_INLINE void store(const Sum (&sums)[kVectors], void* output, size_t count) const {
    Sum steps[kVectors];
    if (isPlain_) {
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) steps[v] =
          rescalers_[v].template apply<false>(sums[v]);
    } else {
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        steps[v] =
            rescalers_[v].template apply<true>(raises_ ? rescalers_[v].raise(sums[v]) : sums[v]);
      }
    }
    narrowing_.store(steps, static_cast<uint8_t*>(output), count);
  }

 private:
  typename S::Rescaler rescalers_[kVectors];
  typename S::Narrowing narrowing_;
  bool isPlain_, raises_;
};

}  // namespace
}  // namespace nnsl::cpu
