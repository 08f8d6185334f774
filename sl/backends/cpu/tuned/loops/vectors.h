// The vector helpers that all inner loops share.
//
// The loops in ../matrix/loops and ../elements/loops are templates, written once for all
// instruction sets. Each file in the isa folders beside them is compiled with its own flags and
// instantiates them. They are in an anonymous namespace, so that the linker never mixes up the
// copies for different instruction sets.
//
// The template parameter `Isa` is a struct that derives from Vectors, and has these members:
//   multiplyAdd        Returns sum + a * b in floats.
//   loadFloats, storeFloats, loadBytes
//                      Access the first `count` lanes, and touch no memory beyond them.
//   loadHalves, storeHalves
//                      Convert a vector from and to float16.
//   Narrowing          Adds the zero point to up to four vectors, clamps them, and stores bytes.
//   Rescaler           Applies a Multiplier in each lane, exactly as the reference does.
#pragma once

#include <cstring>
#include <utility>

#include "backends/cpu/tuned/microkernels.h"

#define NNSL_INLINE [[gnu::always_inline]] inline
#define NNSL_LAMBDA __attribute__((always_inline))
#define NNSL_UNROLL _Pragma("GCC unroll 16")

namespace nnsl::cpu {
namespace {

// The vector types of an instruction set with `kCount` lanes of 32 bits.
template <size_t kCount>
struct Vectors {
  static constexpr size_t kLanes = kCount;
  // Whether the Rescaler has a separate function, applyOnce(), for rounding only once.
  static constexpr bool kHasApplyOnce = false;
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

// NaN passes through unchanged.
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

template <typename T>
NNSL_INLINE void storeWhole(void* target, T value) {
  std::memcpy(target, &value, sizeof value);
}

// A partial load, for instruction sets without masks. Loading the whole value is the fast case.
template <typename T>
NNSL_INLINE T loadPart(const void* source, size_t bytes) {
  if (__builtin_expect(bytes == sizeof(T), 1)) return loadWhole<T>(source);
  T value{};
  std::memcpy(&value, source, lesser(bytes, sizeof(T)));
  return value;
}

// A partial store. Storing `kUsual` bytes is the fast case.
template <size_t kUsual, typename T>
NNSL_INLINE void storePart(void* target, T value, size_t bytes) {
  if (__builtin_expect(bytes == kUsual, 1)) {
    std::memcpy(target, &value, kUsual);
  } else {
    const T copy = value;
    std::memcpy(target, &copy, lesser(bytes, sizeof(T)));
  }
}

// Returns a vector with `value` in every lane. Subtracting zero, unlike adding it, preserves -0.0.
template <typename Vector, typename Value>
NNSL_INLINE Vector splat(Value value) {
  return value - Vector{};
}

// Calls `visit(offset, count)` for each vector of an array. For whole vectors the count is a
// constant, so the compiler drops the code for partial ones.
template <typename Isa, typename Visit>
NNSL_INLINE void forEachVector(size_t length, Visit visit) {
  size_t offset = 0;
  for (; offset + Isa::kLanes <= length; offset += Isa::kLanes) visit(offset, Isa::kLanes);
  if (offset < length) visit(offset, length - offset);
}

// Rounds to nearest, with ties away from zero.
template <typename Isa>
NNSL_INLINE typename Isa::Ints roundToInts(typename Isa::Floats value) {
  using Ints = typename Isa::Ints;
  const Ints whole = __builtin_convertvector(value, Ints);
  const auto rest = value - __builtin_convertvector(whole, typename Isa::Floats);
  return whole + __builtin_convertvector(rest + rest, Ints);
}

}  // namespace
}  // namespace nnsl::cpu
