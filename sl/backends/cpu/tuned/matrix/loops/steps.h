// One step of a dot product, in each kind of arithmetic. The loops are written over these.
//
// Besides what ../../loops/vectors.h lists, the template parameter `Isa` has these members:
//   kSumRegisters      The number of registers that a loop may use for its sums.
//   kDotForm           The form of its 8-bit dot product.
//   loadFactors, splatFactors, dot
//                      One step of that dot product. The second gives each lane the same factors.
//   loadSignedBytes    Loads one int8 into each lane.
//   interleave         Does the work of a LineInterleaving for two vectors' worth of channels.
//   kSchedulesInOrder  Whether the loops are arranged for in-order cores. If so, dot is issued in
//                      the order of the source. So are multiplyAddInOrder, and dotLane and
//                      multiplyAddLane, which take their inputs from one lane of a vector.
//   RowNarrowing       A Narrowing that can also store four vectors as two or four short rows.
//   widenFactors, storeFactors
//                      The first loads from bytes with a zero point. Not needed with quads.
//   Shorts, loadShorts A whole vector of int16, loaded from bytes. Not needed with quads.
#pragma once

#include <type_traits>

#include "backends/cpu/tuned/loops/vectors.h"
#include "backends/cpu/tuned/matrix/loops.h"

namespace nnsl::cpu {
namespace {

template <size_t kValue>
using Constant = std::integral_constant<size_t, kValue>;

template <typename Visit, size_t... kIndex>
NNSL_INLINE constexpr void forEachConstant(std::index_sequence<kIndex...>, Visit visit) {
  (visit(Constant<kIndex>()), ...);
}

template <typename Isa>
constexpr bool kHasQuads =
    Isa::kDotForm == DotForm::UnsignedQuads || Isa::kDotForm == DotForm::SignedQuads;

// `T` is the type of the tensors. A step consumes kBytes of each row, in kFactors inputs.
template <typename Isa, typename T>
struct DotStep;

template <typename Isa>
struct DotStep<Isa, float> {
  using Sum = typename Isa::Floats;
  static constexpr size_t kFactors = 1, kBytes = sizeof(float);

  NNSL_INLINE static Sum load(const uint8_t* source) { return loadWhole<Sum>(source); }
  // This leaves out the weights' scales, which the caller applies.
  NNSL_INLINE static Sum widen(const uint8_t* source, uint8_t) {
    return __builtin_convertvector(Isa::loadSignedBytes(source), Sum);
  }
  NNSL_INLINE static Sum broadcast(const uint8_t* source) {
    return splat<Sum>(loadWhole<float>(source));
  }
  NNSL_INLINE static Sum add(Sum sum, Sum inputs, Sum weights) {
    if constexpr (Isa::kSchedulesInOrder) {
      return Isa::multiplyAddInOrder(sum, inputs, weights);
    } else {
      return Isa::multiplyAdd(sum, inputs, weights);
    }
  }
  template <size_t kLane>
  NNSL_INLINE static Sum addLane(Sum sum, typename Isa::Ints inputs, Sum weights) {
    return Isa::template multiplyAddLane<kLane>(sum, Sum(inputs), weights);
  }
};

template <typename Isa>
struct DotStep<Isa, uint8_t> {
  using Sum = typename Isa::Ints;
  using Factors = decltype(Isa::loadFactors(nullptr));
  static constexpr size_t kFactors = kHasQuads<Isa> ? 4 : Isa::kDotForm == DotForm::Pairs ? 2 : 1;
  static constexpr size_t kBytes = Isa::kDotForm == DotForm::Singles ? 2 : 4;

  NNSL_INLINE static Factors load(const uint8_t* source) { return Isa::loadFactors(source); }
  NNSL_INLINE static Factors widen(const uint8_t* source, uint8_t zeroPoint) {
    return Isa::widenFactors(source, zeroPoint);
  }
  NNSL_INLINE static Factors broadcast(const uint8_t* source) { return Isa::splatFactors(source); }
  NNSL_INLINE static Sum add(Sum sum, Factors inputs, Factors weights) {
    return Isa::dot(sum, inputs, weights);
  }
  template <size_t kLane>
  NNSL_INLINE static Sum addLane(Sum sum, Sum inputs, Factors weights) {
    return Isa::template dotLane<kLane>(sum, inputs, weights);
  }
};

// Adds two vectors of sums. Integers wrap around, as the reference kernels' do.
template <typename Isa, typename Sum>
NNSL_INLINE Sum addSums(Sum a, Sum b) {
  using Words = typename Isa::Words;
  if constexpr (std::is_same_v<Sum, typename Isa::Floats>) {
    return a + b;
  } else {
    return Sum(Words(a) + Words(b));
  }
}

// Hides from the optimizer where a vector came from. Without this after a loop, GCC 12 carries a
// second copy of each sum through the loop for the casts that follow it, and runs out of registers.
template <typename Vector>
NNSL_INLINE Vector opaque(Vector vector) {
#if defined(__x86_64__)
  asm("" : "+v"(vector));
#elif defined(__aarch64__)
  asm("" : "+w"(vector));
#endif
  return vector;
}

// Does the same for a pointer, so that GCC does not compute every address that follows from it
// before the loop, and keep them on the stack.
NNSL_INLINE const uint8_t* opaque(const uint8_t* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Makes the compiler finish loading vectors before the multiplications that follow in the source.
// An in-order core stalls on a load that is used at once, and runs a batch of them back to back.
template <typename Vector, size_t kCount>
NNSL_INLINE void awaitLoads([[maybe_unused]] const Vector (&vectors)[kCount]) {
#if defined(__aarch64__)
  NNSL_UNROLL for (size_t i = 1; i <= kCount; ++i) asm volatile("" : : "w"(vectors[kCount - i]));
#endif
}

// Calls `visit(offset)` for each block of `kBlock` items in `count`, which must be at least one
// block. The last block overlaps the one before it where that is needed to end at `count`.
template <size_t kBlock, typename Visit>
NNSL_INLINE void forEachOverlapping(size_t count, Visit visit) {
  for (size_t offset = 0; offset < count; offset += kBlock) visit(lesser(offset, count - kBlock));
}

}  // namespace
}  // namespace nnsl::cpu
