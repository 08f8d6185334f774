// The maps whose inputs and outputs are floats or int32s. Each follows its reference kernel in what
// it does with infinities, NaNs and overflows.
#pragma once

#include "backends/cpu/tuned/elements/loops/functions.h"
#include "backends/cpu/tuned/elements/loops/map_frame.h"

namespace nnsl::cpu {
namespace {

// Clears or flips the sign bits, for which float16 need not be converted.
template <typename Isa>
void changeSigns(const MapCall& call) {
  const auto change = [&](auto vector) NNSL_LAMBDA {
    using Vector = decltype(vector);
    using Lane = LaneOf<Vector>;
    constexpr Lane kSign = Lane{1} << (8 * sizeof(Lane) - 1);
    const Lane flip = call.map == Map::Abs ? 0 : kSign, keep = flip | (kSign - 1);
    mapVectors<Isa, AsLanes<Vector>, AsLanes<Vector>>(call,
                                                      [=](Vector x) { return (x & keep) ^ flip; });
  };
  if (call.constants.isHalf) return change(VectorOf<uint16_t, Isa::kLanes>{});
  change(typename Isa::Words{});
}

template <typename Isa>
void mapFloats(const MapCall& call) {
  using Floats = typename Isa::Floats;
  using Math = Functions<Isa>;
  using F = AsReals<Isa>;
  using W = AsLanes<Floats>;
  const bool isHalf = call.constants.isHalf;
  const float low = call.constants.low, high = call.constants.high, factor = call.constants.factor;
  const auto unary = [&](auto function) NNSL_LAMBDA { mapVectors<Isa, F, F>(call, function); };
  const auto binary = [&](auto function) NNSL_LAMBDA { mapVectors<Isa, F, F, F>(call, function); };
  const auto clamp = [=](Floats x) NNSL_LAMBDA {
    return Isa::clamp(x, splat<Floats>(low), splat<Floats>(high));
  };
  const auto arithmetic = [&](auto function) NNSL_LAMBDA {
    if (low == -Math::kInfinity && high == Math::kInfinity) return binary(function);
    binary([=](Floats a, Floats b) NNSL_LAMBDA { return clamp(function(a, b)); });
  };
  // Uses a quick form of a function for each batch in which `suits` holds for every element.
  const auto whereSuited = [&](auto suits, auto quick, auto general) NNSL_LAMBDA {
    mapBatches<Isa, F, F>(call, [=](const Batch<Floats>& x) NNSL_LAMBDA {
      const auto suited = each(suits, x);
      const bool isUnusual = Isa::isAnySet(~(suited[0] & suited[1] & suited[2] & suited[3]));
      return __builtin_expect(isUnusual, 0) ? each(general, x) : each(quick, x);
    });
  };
  switch (call.map) {
    case Map::Add:
      return arithmetic([](Floats a, Floats b) { return a + b; });
    case Map::Subtract:
      return arithmetic([](Floats a, Floats b) { return a - b; });
    case Map::Multiply:
      return arithmetic([](Floats a, Floats b) { return a * b; });
    case Map::Divide:
      return arithmetic([](Floats a, Floats b) { return a / b; });
    case Map::Clamp:
      return unary(clamp);
    case Map::MultiplyAdd:
      return mapVectors<Isa, W, W, W, W>(call,
                                         [](Floats a, Floats b, Floats c) { return a * b + c; });
    case Map::Polynomial:
      return mapBatches<Isa, W, W>(
          call, [terms = call.constants.coefficients,
                 degree = call.constants.degree](const Batch<Floats>& x) NNSL_LAMBDA {
            auto sums = each([=](Floats a) { return a * terms[0] + terms[1]; }, x);
            for (size_t step = 2; step <= degree; ++step)
              sums = each([term = terms[step]](Floats sum, Floats a) { return sum * a + term; },
                          sums, x);
            return sums;
          });
    case Map::SquaredDifference:
      return mapVectors<Isa, W, W, W>(call, [](Floats a, Floats b) { return (a - b) * (a - b); });
    case Map::Blend:
      return binary([=](Floats a, Floats b) { return a * (1 - factor) + b * factor; });
    case Map::Maximum:
      return binary([](Floats a, Floats b) { return greater(b, a); });
    case Map::Minimum:
      return binary([](Floats a, Floats b) { return lesser(b, a); });
    case Map::Power:
      return binary([](Floats a, Floats b) { return Math::power(a, b); });
    case Map::Prelu:
      return binary([](Floats x, Floats alpha) { return x < 0 ? x * alpha : x; });
    case Map::Abs:
    case Map::Negate:
      return changeSigns<Isa>(call);
    case Map::Floor:
      return unary([](Floats x) { return Isa::floor(x); });
    case Map::Sqrt:
      return unary([](Floats x) { return Isa::squareRoot(x); });
    case Map::Rsqrt:
      return whereSuited(
          [](Floats x) { return Math::isPositiveNormal(x); },
          [isHalf](Floats x) { return isHalf ? Isa::estimateInverseRoot(x) : Isa::inverseRoot(x); },
          [](Floats x) { return 1 / Isa::squareRoot(x); });
    case Map::Exp:
      return unary([](Floats x) NNSL_LAMBDA { return Math::exp(x); });
    case Map::Log:
      return whereSuited([](Floats x) { return Math::isPositiveNormal(x); },
                         [](Floats x) NNSL_LAMBDA { return Math::logOfNormal(x); },
                         [](Floats x) { return Math::log(x); });
    case Map::Sin:
      return whereSuited([](Floats x) { return magnitude(x) <= Math::kLargestSmallAngle; },
                         [](Floats x) NNSL_LAMBDA { return Math::sinOfSmallAngle(x); },
                         [](Floats x) { return Math::sin(x); });
    case Map::Sigmoid:
      return unary([](Floats x) NNSL_LAMBDA { return 1 / Math::inverseSigmoid(x); });
    case Map::Gate:
      return binary([](Floats a, Floats b) NNSL_LAMBDA { return a / Math::inverseSigmoid(b); });
    case Map::PolynomialGate:
      return mapBatches<Isa, W, W>(
          call, [=, terms = call.constants.coefficients,
                 degree = call.constants.degree](const Batch<Floats>& x) NNSL_LAMBDA {
            const auto squares =
                each([=](Floats a) NNSL_LAMBDA { return clamp(a * a * factor); }, x);
            auto sums = each([=](Floats) { return splat<Floats>(terms[0]); }, x);
            for (size_t step = 1; step <= degree; ++step) {
              sums = each([term = splat<Floats>(terms[step])](Floats sum, Floats square)
                              NNSL_LAMBDA { return Isa::multiplyAdd(term, sum, square); },
                          sums, squares);
            }
            return each([](Floats a, Floats sum)
                            NNSL_LAMBDA { return a / Math::inverseSigmoid(a * sum); },
                        x, sums);
          });
    case Map::Tanh:
      return unary([](Floats x) NNSL_LAMBDA { return Math::tanh(x); });
    case Map::HardSwish:
      return unary(
          [](Floats x) { return x * Isa::clamp(x + 3, Floats{}, Math::all(6)) * (1.0f / 6); });
    default:
      return unary([=](Floats x) NNSL_LAMBDA {
        return x < 0 ? factor * Math::expLessOne(greater(x, Math::all(-20))) : x;
      });
  }
}

// Rounds towards minus infinity, and gives 0 for a divisor of 0. A quotient of int32s in doubles
// never rounds across an integer.
template <typename Isa, typename Ints>
NNSL_INLINE Ints divideInts(Ints a, Ints b) {
  using Doubles = VectorOf<double, Isa::kLanes>;
  using Words = typename Isa::Words;
  // The quotient of the lowest int32 and -1 would not fit, so -1 is treated apart.
  const Ints divisor = (b == 0) | (b == -1) ? splat<Ints>(1) : b;
  const Ints truncated = __builtin_convertvector(
      __builtin_convertvector(a, Doubles) / __builtin_convertvector(divisor, Doubles), Ints);
  const Ints floored = truncated + ((truncated * divisor != a) & ((a ^ divisor) < 0));
  return b == -1 ? Ints(-Words(a)) : floored & (b != 0);
}

template <typename Isa>
void mapInts(const MapCall& call) {
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  using I = AsLanes<Ints>;
  using W = AsLanes<Words>;
  const auto negate = [](Ints x) { return -greater(x, splat<Ints>(-INT32_MAX)); };
  switch (call.map) {
    case Map::AddInts:
      return mapVectors<Isa, W, W, W>(call, [](Words a, Words b) { return a + b; });
    case Map::SubtractInts:
      return mapVectors<Isa, W, W, W>(call, [](Words a, Words b) { return a - b; });
    case Map::MultiplyInts:
      return mapVectors<Isa, W, W, W>(call, [](Words a, Words b) { return a * b; });
    case Map::DivideInts:
      return mapVectors<Isa, I, I, I>(
          call, [](Ints a, Ints b) NNSL_LAMBDA { return divideInts<Isa>(a, b); });
    case Map::MaximumOfInts:
      return mapVectors<Isa, I, I, I>(call, [](Ints a, Ints b) { return greater(a, b); });
    case Map::MinimumOfInts:
      return mapVectors<Isa, I, I, I>(call, [](Ints a, Ints b) { return lesser(a, b); });
    case Map::AbsOfInts:
      return mapVectors<Isa, I, I>(call, [=](Ints x) { return greater(x, negate(x)); });
    default:
      return mapVectors<Isa, I, I>(call, negate);
  }
}

}  // namespace
}  // namespace nnsl::cpu
