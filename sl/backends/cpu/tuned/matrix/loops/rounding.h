// The loops of dynamic quantization: floats become bytes before a product, and its sums floats.
#pragma once

#include "backends/cpu/tuned/matrix/loops/steps.h"

namespace nnsl::cpu {
namespace {

template <typename Isa>
FloatRange findRange(const float* values, size_t count) {
  using Floats = typename Isa::Floats;
  constexpr size_t kChains = 4;
  // A product with 0 is NaN for an infinity or a NaN, and 0 for any other number.
  Floats lows[kChains]{}, highs[kChains]{}, poisons[kChains]{};
  const auto include = [&](size_t chain, Floats vector) NNSL_LAMBDA {
    lows[chain] = lesser(lows[chain], vector);
    highs[chain] = greater(highs[chain], vector);
    poisons[chain] = Isa::multiplyAdd(poisons[chain], vector, Floats{});
  };
  size_t done = 0;
  for (; done + kChains * Isa::kLanes <= count; done += kChains * Isa::kLanes) {
    NNSL_UNROLL for (size_t chain = 0; chain < kChains; ++chain)
        include(chain, loadWhole<Floats>(values + done + chain * Isa::kLanes));
  }
  forEachVector<Isa>(count - done, [&](size_t offset, size_t lanes) NNSL_LAMBDA {
    include(0, Isa::loadFloats(values + done + offset, lanes));
  });
  NNSL_UNROLL for (size_t chain = 1; chain < kChains; ++chain) {
    lows[0] = lesser(lows[0], lows[chain]);
    highs[0] = greater(highs[0], highs[chain]);
    poisons[0] += poisons[chain];
  }
  FloatRange range{0, 0, true};
  NNSL_UNROLL for (size_t lane = 0; lane < Isa::kLanes; ++lane) {
    range.low = lesser(range.low, lows[0][lane]);
    range.high = greater(range.high, highs[0][lane]);
    range.isFinite &= poisons[0][lane] == 0;
  }
  return range;
}

template <typename Isa>
void roundToBytes(const FloatRounding& arguments) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  const FloatRounding job = arguments;
  const typename Isa::Narrowing narrowing({job.coding, 0, UINT8_MAX});
  // Adding this leaves a small number's nearest integer in the low bits of the float.
  const Floats rounder = splat<Floats>(0x1.8p23f), factor = splat<Floats>(job.stepsPerUnit);
  const auto rounded = [&](Floats vector) NNSL_LAMBDA {
    return Ints(Words(Isa::multiplyAdd(rounder, vector, factor)) - Words(rounder));
  };
  size_t done = 0;
  for (; done + 4 * Isa::kLanes <= job.count; done += 4 * Isa::kLanes) {
    Ints steps[4];
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v) steps[v] =
        rounded(loadWhole<Floats>(job.values + done + v * Isa::kLanes));
    narrowing.store(steps, job.target + done, 4 * Isa::kLanes);
  }
  forEachVector<Isa>(job.count - done, [&](size_t offset, size_t lanes) NNSL_LAMBDA {
    const Ints steps[]{rounded(Isa::loadFloats(job.values + done + offset, lanes))};
    narrowing.store(steps, job.target + done + offset, lanes);
  });
}

template <typename Isa>
void scaleSums(const SumScaling& arguments) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  const SumScaling job = arguments;
  const Floats low = splat<Floats>(job.low), high = splat<Floats>(job.high);
  forEachVector<Isa>(job.columns, [&](size_t column, size_t lanes) NNSL_LAMBDA {
    const Ints offsets = Ints(Isa::loadFloats(job.weightSums + column, lanes)) * job.zeroPoint;
    const Floats scales = Isa::loadFloats(job.weightScales + column, lanes) * job.scale;
    const Floats bias = Isa::loadFloats(job.bias + column, lanes);
    float* place = job.sums + column;
    for (size_t row = 0; row < job.rows; ++row, place += job.columns) {
      const Floats sums =
          __builtin_convertvector(Ints(Isa::loadFloats(place, lanes)) - offsets, Floats);
      Isa::storeFloats(place, clamped(Isa::multiplyAdd(bias, sums, scales), low, high), lanes);
    }
  });
}

}  // namespace
}  // namespace nnsl::cpu
