// The maps that read or write booleans, 8-bit values or float16. All give exactly the results of
// their reference kernels.
#pragma once

#include "backends/cpu/tuned/elements/loops/map_frame.h"

namespace nnsl::cpu {
namespace {

// Calls `run` with the function that tests a relation between two vectors.
template <typename Run>
NNSL_INLINE void withRelation(Relation relation, Run run) {
  if (relation == Relation::Less) return run([](auto a, auto b) { return a < b; });
  if (relation == Relation::LessEqual) return run([](auto a, auto b) { return a <= b; });
  run([](auto a, auto b) { return a == b; });
}

template <typename Isa>
void mapBooleans(const MapCall& call) {
  using Ints = typename Isa::Ints;
  using Bytes = BytesOf<Isa>;
  using B = AsBytes<Isa>;
  using I = AsWords<Ints>;
  // A comparison gives -1 where it holds. Adding 1 makes that the opposite boolean, and `toTruth`
  // then inverts it for every relation but NotEqual.
  const uint8_t toTruth = call.constants.relation != Relation::NotEqual;
  const auto compareWords = [&](auto form) NNSL_LAMBDA {
    using Form = decltype(form);
    withRelation(call.constants.relation, [&](auto holds) NNSL_LAMBDA {
      mapBatches<Isa, B, Form, Form>(call, [=](const auto& a, const auto& b) NNSL_LAMBDA {
        return Isa::narrow(each(holds, a, b), 1) ^ toTruth;
      });
    });
  };
  switch (call.map) {
    case Map::CompareFloats:
      return compareWords(AsWords<typename Isa::Floats>());
    case Map::CompareInts:
      return compareWords(I());
    case Map::CompareBytes:
      return withRelation(call.constants.relation, [&](auto holds) NNSL_LAMBDA {
        mapBatches<Isa, B, B, B>(call,
                                 [=, flip = call.constants.codings[0].flip](Bytes a, Bytes b) {
                                   return (Bytes(holds(a ^ flip, b ^ flip)) + 1) ^ toTruth;
                                 });
      });
    case Map::And:
      return mapBatches<Isa, B, B, B>(
          call, [](Bytes a, Bytes b) { return Bytes(lesser(a, b) == 0) + 1; });
    case Map::Or:
      return mapBatches<Isa, B, B, B>(call,
                                      [](Bytes a, Bytes b) { return Bytes((a | b) == 0) + 1; });
    case Map::Not:
      return mapBatches<Isa, B, B>(call, [](Bytes a) { return Bytes(a == 0) & 1; });
    case Map::Truth:
      return mapBatches<Isa, B, B>(call, [](Bytes a) { return Bytes(a == 0) + 1; });
    case Map::SelectWords:
      return mapVectors<Isa, I, AsWideBytes<Isa>, I, I>(
          call, [](Ints choice, Ints b, Ints c) { return choice == 0 ? c : b; });
    default:
      return mapBatches<Isa, B, B, B, B>(
          call, [](Bytes choice, Bytes b, Bytes c) { return choice == 0 ? c : b; });
  }
}

// Turns steps into stored bytes: it adds the zero point, and clamps.
template <typename Isa>
class ByteStage {
  using Bytes = BytesOf<Isa>;
  using Steps = Batch<typename Isa::Ints>;

 public:
  NNSL_INLINE explicit ByteStage(const ByteOutput& bytes) : bytes_(bytes) {}

  NNSL_INLINE Bytes clamp(Bytes value) const {
    return lesser(greater(value, splat<Bytes>(bytes_.low)), splat<Bytes>(bytes_.high)) ^
           bytes_.coding.flip;
  }
  NNSL_INLINE Bytes narrow(const Steps& steps) const {
    return clamp(Isa::narrow(steps, bytes_.coding.zeroPoint));
  }
  NNSL_INLINE Bytes collect(const Steps& steps) const {
    return clamp(Isa::collect(steps, bytes_.coding.zeroPoint));
  }

 private:
  ByteOutput bytes_;
};

// Applies one of the constants' multipliers to a batch.
template <typename Isa>
class BatchRescaler {
  using Ints = typename Isa::Ints;

 public:
  NNSL_INLINE BatchRescaler(const MapConstants& constants, size_t which)
      : rescaler_(splat<Ints>(constants.multipliers[which].mantissa),
                  splat<Ints>(constants.multipliers[which].exponent), false),
        shiftsLeft_(constants.multipliers[which].exponent >= 0) {}

  NNSL_INLINE Batch<Ints> operator()(Batch<Ints> values) const {
    if (__builtin_expect(shiftsLeft_, 0))
      values = each([&](Ints x) NNSL_LAMBDA { return rescaler_.shiftLeft(x); }, values);
    return each([&](Ints x) NNSL_LAMBDA { return rescaler_.template apply<true>(x); }, values);
  }

 private:
  typename Isa::Rescaler rescaler_;
  bool shiftsLeft_;
};

// Returns bytes minus their zero point, in the order of Isa::spread().
template <typename Isa>
NNSL_INLINE auto spreadSteps(BytesOf<Isa> bytes, ByteCoding coding) {
  return each([=](typename Isa::Ints x) NNSL_LAMBDA { return x - int32_t{coding.zeroPoint}; },
              Isa::spread(bytes ^ coding.flip));
}

// This is the arithmetic of QuantizedSum. The multiplier of a is exactly 1/2, so it is shifted by
// 19 bits instead of 20, and not rescaled.
template <typename Isa>
NNSL_INLINE auto exactSum(const MapConstants& constants) {
  using Ints = typename Isa::Ints;
  return [left = constants.codings[0], right = constants.codings[1],
          leftFactor = constants.signs[0] * (1 << 19), rightSign = constants.signs[1],
          ofRight = BatchRescaler<Isa>(constants, 0), ofSum = BatchRescaler<Isa>(constants, 1),
          stage = ByteStage<Isa>(constants.bytes)](BytesOf<Isa> a, BytesOf<Isa> b) NNSL_LAMBDA {
    auto term = ofRight(each([](Ints x) { return x * (1 << 20); }, spreadSteps<Isa>(b, right)));
    if (rightSign < 0) term = each([](Ints x) { return -x; }, term);
    return stage.collect(ofSum(
        each([=](Ints x, Ints y) { return x * leftFactor + y; }, spreadSteps<Isa>(a, left), term)));
  };
}

template <typename Isa>
NNSL_OUTLINE BytesOf<Isa> addOneBatch(const MapConstants& constants, BytesOf<Isa> a,
                                      BytesOf<Isa> b) {
  BytesOf<Isa> sum;
  applyMap<Isa>({Map::AddBytes, constants, &sum, kBatch<Isa>, {{&a}, {&b}}});
  return sum;
}

// The fixed-point line rounds as the exact sum does, unless it is very near a tie. That is rare,
// and a batch in which it happens is computed again exactly.
template <typename Isa>
NNSL_INLINE auto quickSum(const MapConstants& constants) {
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  return [&constants, line = constants.line, left = constants.codings[0].flip,
          right = constants.codings[1].flip,
          stage = ByteStage<Isa>(constants.bytes)](BytesOf<Isa> a, BytesOf<Isa> b) NNSL_LAMBDA {
    const auto sums = each(
        [=](Ints x, Ints y) {
          return Ints(Words(x * line.slopes[0]) + Words(y * line.slopes[1]) +
                      uint32_t(line.offset));
        },
        Isa::spread(a ^ left), Isa::spread(b ^ right));
    const auto rests = each([=](Ints x) { return x & ((1 << line.shift) - 1); }, sums);
    const Ints least = lesser(lesser(rests[0], rests[1]), lesser(rests[2], rests[3]));
    if (__builtin_expect(Isa::isAnySet(least < 2 * kLineError), 0))
      return addOneBatch<Isa>(constants, a, b);
    return stage.collect(each([=](Ints x) { return x >> splat<Ints>(line.shift); }, sums));
  };
}

template <typename Isa>
void mapBytes(const MapCall& call) {
  using Ints = typename Isa::Ints;
  using Bytes = BytesOf<Isa>;
  using B = AsBytes<Isa>;
  const MapConstants& constants = call.constants;
  const ByteCoding left = constants.codings[0], right = constants.codings[1];
  const ByteStage<Isa> stage(constants.bytes);
  switch (call.map) {
    case Map::AddBytesQuickly:
      if constexpr (!Isa::kRescalesQuickly)
        return mapBatches<Isa, B, B, B>(call, quickSum<Isa>(constants));
      [[fallthrough]];
    case Map::AddBytes:
      return mapBatches<Isa, B, B, B>(call, exactSum<Isa>(constants));
    case Map::MultiplyBytes:
      return mapBatches<Isa, B, B, B>(call, [=, rescale = BatchRescaler<Isa>(constants, 1)](
                                                Bytes a, Bytes b) NNSL_LAMBDA {
        return stage.collect(rescale(each([](Ints x, Ints y) { return x * y; },
                                          spreadSteps<Isa>(a, left), spreadSteps<Isa>(b, right))));
      });
    case Map::MaximumOfBytes:
      return mapBatches<Isa, B, B, B>(call, [flip = left.flip](Bytes a, Bytes b) {
        return greater(a ^ flip, b ^ flip) ^ flip;
      });
    case Map::MinimumOfBytes:
      return mapBatches<Isa, B, B, B>(
          call, [flip = left.flip](Bytes a, Bytes b) { return lesser(a ^ flip, b ^ flip) ^ flip; });
    case Map::ClampBytes:
      return mapBatches<Isa, B, B>(call, [=](Bytes a) { return stage.clamp(a ^ left.flip); });
    default:
      return mapBatches<Isa, B, B>(call, typename Isa::Table(constants.table));
  }
}

// Quantizes as store() does, which divides, rounds ties away from zero, and stores NaN as 0.
template <typename Isa>
NNSL_OUTLINE typename Isa::Ints quantizeExactly(typename Isa::Floats x, float scale,
                                                ByteCoding coding) {
  using Floats = typename Isa::Floats;
  const Floats steps = x / scale, most = splat<Floats>(256.0f);
  return roundAway(steps == steps ? clamped(steps, -most, most)
                                  : splat<Floats>(float(coding.flip - coding.zeroPoint)));
}

// A product with the reciprocal rounds as the quotient does, unless it is very near a tie. That is
// rare, and a batch in which it happens is computed again exactly. So is one with a huge value or a
// NaN, which are far from the integer that they give.
template <typename Isa>
NNSL_INLINE auto quantizer(const MapConstants& constants) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  return [scale = constants.factor, reciprocal = 1 / constants.factor,
          coding = constants.bytes.coding](const Batch<Floats>& values) NNSL_LAMBDA {
    const auto products = each([=](Floats x) { return x * reciprocal; }, values);
    auto steps = each([](Floats x) { return Isa::nearest(x); }, products);
    // The bits of positive floats compare as the floats do, with NaN above all the others.
    const auto gaps =
        each([](Floats x,
                Ints whole) { return Ints(magnitude(x - __builtin_convertvector(whole, Floats))); },
             products, steps);
    const Ints widest = greater(greater(gaps[0], gaps[1]), greater(gaps[2], gaps[3]));
    if (__builtin_expect(Isa::isAnySet(widest > Ints(splat<Floats>(0.4999f))), 0))
      steps = each([=](Floats x) { return quantizeExactly<Isa>(x, scale, coding); }, values);
    return Isa::narrow(steps, coding.zeroPoint) ^ coding.flip;
  };
}

template <typename Isa>
void mapConversions(const MapCall& call) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using B = AsBytes<Isa>;
  using F = AsWords<Floats>;
  using I = AsWords<Ints>;
  const MapConstants& constants = call.constants;
  const ByteStage<Isa> stage(constants.bytes);
  const auto same = [](auto x) { return x; };
  const auto stepsOf = [coding = constants.codings[0]](Ints x) {
    return (x ^ int32_t{coding.flip}) - int32_t{coding.zeroPoint};
  };
  switch (call.map) {
    case Map::Dequantize:
      return mapVectors<Isa, F, AsWideBytes<Isa>>(call, [=, scale = constants.factor](Ints x) {
        return __builtin_convertvector(stepsOf(x), Floats) * scale;
      });
    case Map::Quantize:
      return mapBatches<Isa, B, F>(call, quantizer<Isa>(constants));
    case Map::RoundToBytes:
      return mapBatches<Isa, B, F>(
          call, [coding = constants.bytes.coding](const Batch<Floats>& values) NNSL_LAMBDA {
            const auto steps = each([](Floats x) { return roundAway(x); }, values);
            return Isa::narrow(steps, coding.zeroPoint) ^ coding.flip;
          });
    case Map::Rescale:
      return mapBatches<Isa, B, I>(
          call, [=, rescale = BatchRescaler<Isa>(constants, 1)](const Batch<Ints>& sums)
                    NNSL_LAMBDA { return stage.narrow(rescale(sums)); });
    case Map::BytesToInts:
      return mapVectors<Isa, I, AsWideBytes<Isa>>(call, stepsOf);
    case Map::IntsToBytes:
      return mapBatches<Isa, B, I>(
          call, [=](const Batch<Ints>& x) NNSL_LAMBDA { return stage.narrow(x); });
    case Map::IntsToFloats:
      return mapVectors<Isa, F, I>(call, [](Ints x) { return __builtin_convertvector(x, Floats); });
    case Map::FloatsToInts:
      return mapVectors<Isa, I, F>(call, [](Floats x) {
        const Floats fitting = x < 0x1p31f ? greater(x, splat<Floats>(-0x1p31f)) : Floats{};
        return __builtin_convertvector(fitting, Ints) | ((x >= 0x1p31f) & INT32_MAX);
      });
    case Map::HalvesToFloats:
      return mapVectors<Isa, F, AsHalves<Isa>>(call, same);
    default:
      return mapVectors<Isa, AsHalves<Isa>, F>(call, same);
  }
}

}  // namespace
}  // namespace nnsl::cpu
