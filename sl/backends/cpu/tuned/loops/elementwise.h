#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

// As QuantizedSum does it.
template <typename S>
void addBytes(const ByteSum& given) {
  using Ints = typename S::Ints;
  const ByteSum sum = given;
  typename S::Rescaler rescalers[3];
  for (size_t i = 0; i < 3; ++i) {
    rescalers[i] =
        typename S::Rescaler(splat<Ints>(sum.mantissas[i]), splat<Ints>(sum.exponents[i]), false);
  }
  const auto rescale = [&](size_t i, Ints value) {
    return rescalers[i].template apply<true>(sum.exponents[i] >= 0 ? rescalers[i].raise(value)
                                                                   : value);
  };
  const typename S::Narrowing narrowing(sum.bytes);
  forEachVector<S>(sum.count, [&](size_t offset, size_t count) {
    const Ints left =
        rescale(0, loadSteps<S>(sum.left + offset, count, sum.leftCoding) * (1 << 20));
    const Ints right =
        rescale(1, loadSteps<S>(sum.right + offset, count, sum.rightCoding) * (1 << 20));
    narrowing.store({rescale(2, left + right)}, sum.output + offset, count);
  });
}

template <typename S>
void combineFloats(const FloatCombination& given) {
  using Floats = typename S::Floats;
  const FloatCombination op = given;
  forEachVector<S>(op.count, [&](size_t offset, size_t count) {
    Floats value = S::loadFloats(op.left + offset, count);
    if (op.map == FloatMap::Add) value += S::loadFloats(op.right + offset, count);
    if (op.map == FloatMap::Multiply) value *= S::loadFloats(op.right + offset, count);
    S::storeFloats(op.output + offset,
                   clamped(value, splat<Floats>(op.low), splat<Floats>(op.high)), count);
  });
}

}  // namespace
}  // namespace nnsl::cpu
