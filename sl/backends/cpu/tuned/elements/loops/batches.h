// The types and helpers that this folder's loops share.
//
// The loops work on batches: four vectors of 32-bit lanes, or the one vector of as many bytes.
// Beyond what ../../loops/vectors.h lists, they need these members of `Isa`:
//   widen, narrow      Convert between bytes and a batch of int32s. narrow() adds a zero point, and
//                      saturates.
//   spread, collect    Do the same in whichever order of lanes is cheapest. Each undoes the other.
//   Table              Looks up each byte of a vector in a table of 256.
//   clamp              Limits floats to an interval. NaN passes through.
//   loadDoubles        Converts half a vector of floats to doubles.
//   squareRoot, floor
//   estimateInverseRoot, inverseRoot
//                      Return 1 / sqrt(x) for a positive normal x, to 11 bits and to 22.
//   nearest            Rounds to int32s, and a tie either way. A NaN or a value that does not fit
//                      gives 0, the lowest int32, or the limit on its own side.
//   isAnySet           Whether any lane of a comparison's result is true.
//   kRescalesQuickly   Whether the Rescaler takes only a few instructions.
#pragma once

#include "backends/cpu/tuned/elements/element_loops.h"
#include "backends/cpu/tuned/loops/vectors.h"

#define NNSL_OUTLINE [[gnu::noinline]]

namespace nnsl::cpu {
namespace {

template <typename T, size_t kCount>
struct VectorType {
  typedef T Type __attribute__((vector_size(sizeof(T) * kCount)));
};

template <typename T, size_t kCount>
using VectorOf = typename VectorType<T, kCount>::Type;

template <typename Vector>
using LaneOf = std::decay_t<decltype(std::declval<Vector>()[0])>;

template <typename Vector>
constexpr size_t kLanesOf = sizeof(Vector) / sizeof(LaneOf<Vector>);

template <typename Isa>
constexpr size_t kBatch = 4 * Isa::kLanes;

template <typename Isa>
using BytesOf = VectorOf<uint8_t, kBatch<Isa>>;

template <typename Vector>
struct Batch {
  Vector vectors[4];

  NNSL_INLINE Vector& operator[](size_t index) { return vectors[index]; }
  NNSL_INLINE const Vector& operator[](size_t index) const { return vectors[index]; }
};

// Applies a function of vectors to batches.
template <typename Function, typename... Batches>
NNSL_INLINE auto each(Function function, const Batches&... batches) {
  return Batch<decltype(function(batches[0]...))>{{function(batches[0]...), function(batches[1]...),
                                                   function(batches[2]...),
                                                   function(batches[3]...)}};
}

template <typename Vector, typename Pattern, size_t... kLane>
NNSL_INLINE Vector shuffleLanes(Vector a, Vector b, Pattern, std::index_sequence<kLane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::source(kLane)...);
#else
  using Indexes = decltype(a == b);
  return __builtin_shuffle(a, b, Indexes{LaneOf<Indexes>(Pattern::source(kLane))...});
#endif
}

// Gives lane i of the result lane `Pattern::source(i)` of a followed by b.
template <typename Pattern, typename Vector>
NNSL_INLINE Vector shuffled(Vector a, Vector b) {
  return shuffleLanes(a, b, Pattern(), std::make_index_sequence<kLanesOf<Vector>>());
}

template <size_t kDistance>
struct SwapLanes {
  static constexpr size_t source(size_t lane) { return lane ^ kDistance; }
};

// Combines all the lanes of a vector, and returns the result in every lane.
template <typename Vector, typename Combine, size_t kDistance = kLanesOf<Vector> / 2>
NNSL_INLINE Vector acrossLanes(Vector value, Combine combine) {
  if constexpr (kDistance == 0) {
    return value;
  } else {
    return acrossLanes<Vector, Combine, kDistance / 2>(
        combine(value, shuffled<SwapLanes<kDistance>>(value, value)), combine);
  }
}

template <typename Floats>
NNSL_INLINE Floats magnitude(Floats x) {
  using Ints = decltype(x == x);
  return Floats(Ints(x) & INT32_MAX);
}

// Rounds to nearest, with ties away from zero. Adding a little less than a half makes no value
// just below a tie round up.
template <typename Floats>
NNSL_INLINE auto roundAway(Floats x) {
  using Ints = decltype(x == x);
  const Floats almostHalf = Floats((Ints(x) & INT32_MIN) | Ints(splat<Floats>(0x1.fffffep-2f)));
  return __builtin_convertvector(x + almostHalf, Ints);
}

}  // namespace
}  // namespace nnsl::cpu
