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
  using I = AsLanes<Ints>;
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
      return compareWords(AsReals<Isa>());
    case Map::CompareInts:
      return compareWords(I());
    case Map::CompareBytes:
      return withRelation(call.constants.relation, [&](auto holds) NNSL_LAMBDA {
        mapBatches<Isa, B, B, B>(call, [=, flip = call.constants.codings[0].flip,
                                        high = call.constants.bytes.high](Bytes a, Bytes b) {
          const auto rank = [=](Bytes x) { return lesser(x ^ flip, splat<Bytes>(high)); };
          return (Bytes(holds(rank(a), rank(b))) + 1) ^ toTruth;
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
class QuickSum {
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  using Bytes = BytesOf<Isa>;

 public:
  NNSL_INLINE explicit QuickSum(const MapConstants& constants)
      : constants_(constants),
        line_(constants.line),
        flips_{constants.codings[0].flip, constants.codings[1].flip},
        stage_(constants.bytes) {}

  NNSL_INLINE Bytes operator()(Bytes a, Bytes b) const {
    const auto sums =
        each([&](Words x, Words y) NNSL_LAMBDA { return Ints(x + y + uint32_t(line_.offset)); },
             termsOf(a, line_.slopes[0], flips_[0]), termsOf(b, line_.slopes[1], flips_[1]));
    return isInDoubt(sums) ? addOneBatch<Isa>(constants_, a, b) : round(sums);
  }

  // Returns the function of one input, for when the other, `side`, is one value in every lane.
  NNSL_INLINE auto withScalar(size_t side, const uint8_t* copies) const {
    const uint32_t offset =
        uint32_t(line_.offset) + uint32_t((*copies ^ flips_[side]) * line_.slopes[side]);
    return [*this, side, copies, offset, slope = line_.slopes[1 - side],
            flip = flips_[1 - side]](Bytes x) NNSL_LAMBDA {
      const auto sums =
          each([=](Words term) { return Ints(term + offset); }, termsOf(x, slope, flip));
      if (!isInDoubt(sums)) return round(sums);
      const Bytes other = loadWhole<Bytes>(copies);
      return addOneBatch<Isa>(constants_, side ? x : other, side ? other : x);
    };
  }

 private:
  NNSL_INLINE static Batch<Words> termsOf(Bytes bytes, int32_t slope, uint8_t flip) {
    return each([=](Ints x) { return Words(x * slope); }, Isa::spread(bytes ^ flip));
  }
  NNSL_INLINE bool isInDoubt(const Batch<Ints>& sums) const {
    const auto rests = each([mask = (1 << line_.shift) - 1](Ints x) { return x & mask; }, sums);
    const Ints least = lesser(lesser(rests[0], rests[1]), lesser(rests[2], rests[3]));
    return __builtin_expect(Isa::isAnySet(least < 2 * kLineError), 0);
  }
  NNSL_INLINE Bytes round(const Batch<Ints>& sums) const {
    return stage_.collect(each([shift = line_.shift](Ints x) { return x >> shift; }, sums));
  }

  const MapConstants& constants_;
  FixedLine line_;
  uint8_t flips_[2];
  ByteStage<Isa> stage_;
};

template <typename Isa>
void addQuickly(const MapCall& call) {
  using B = AsBytes<Isa>;
  const QuickSum<Isa> sum(call.constants);
  const size_t side = call.inputs[0].mask == 0 ? 0 : 1;
  const MapInput &scalar = call.inputs[side], &other = call.inputs[1 - side];
  if (scalar.mask != 0 || other.mask == 0 || call.count % kBatch<Isa> != 0)
    return mapBatches<Isa, B, B, B>(call, sum);
  for (size_t row = 0; row < call.rows; ++row) {
    mapBatches<Isa, B, B>(
        {call.map,
         call.constants,
         static_cast<uint8_t*>(call.output) + row * call.count,
         call.count,
         {{static_cast<const uint8_t*>(other.data) + row * other.rowStep}}},
        sum.withScalar(side, static_cast<const uint8_t*>(scalar.data) + row * scalar.rowStep));
  }
}

// The compiler keeps the table in registers only if it is not copied.
template <typename Isa>
NNSL_OUTLINE void lookUpBytes(const MapCall& call) {
  forEachBatch<Isa, AsBytes<Isa>, AsBytes<Isa>>(call, typename Isa::Table(call.constants.table));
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
      if constexpr (!Isa::kRescalesQuickly) return addQuickly<Isa>(call);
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
      return lookUpBytes<Isa>(call);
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
// rare, and a batch in which it happens is computed again exactly. The product is taken with 16
// bits of fraction. Those are 0 for a NaN or a value that does not fit, which so counts as a tie
// too.
template <typename Isa>
NNSL_INLINE auto quantizer(const MapConstants& constants) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Shorts = VectorOf<uint16_t, 2 * Isa::kLanes>;
  // Within the range of bytes, the roundings of both ways together come to less than this.
  constexpr int32_t kError = 6;
  // Only a normal reciprocal is precise enough. A NaN in its place leaves every batch in doubt.
  const float scale = constants.factor, reciprocal = 0x1p16f / scale;
  return [scale, factor = reciprocal < 0x1p127f ? reciprocal : __builtin_nanf(""),
          coding = constants.bytes.coding](const Batch<Floats>& values) NNSL_LAMBDA {
    const auto fixed = each(
        [=](Floats x) {
          return Isa::nearest(
              Isa::multiplyAdd(splat<Floats>(0x1p15f + kError), x, splat<Floats>(factor)));
        },
        values);
    const Shorts least = lesser(lesser(Shorts(fixed[0]), Shorts(fixed[1])),
                                lesser(Shorts(fixed[2]), Shorts(fixed[3])));
    auto steps = each([](Ints x) { return x >> 16; }, fixed);
    if (__builtin_expect(Isa::isAnySet((Ints(least) & 0xffff) < 2 * kError), 0))
      steps = each([=](Floats x) { return quantizeExactly<Isa>(x, scale, coding); }, values);
    return Isa::narrow(steps, coding.zeroPoint) ^ coding.flip;
  };
}

template <typename Isa>
void mapConversions(const MapCall& call) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using B = AsBytes<Isa>;
  using F = AsLanes<Floats>;
  using R = AsReals<Isa>;
  using I = AsLanes<Ints>;
  const MapConstants& constants = call.constants;
  const ByteStage<Isa> stage(constants.bytes);
  const auto same = [](auto x) { return x; };
  const auto stepsOf = [coding = constants.codings[0]](Ints x) {
    return (x ^ int32_t{coding.flip}) - int32_t{coding.zeroPoint};
  };
  switch (call.map) {
    case Map::Dequantize:
      return mapVectors<Isa, R, AsWideBytes<Isa>>(call, [=, scale = constants.factor](Ints x) {
        return __builtin_convertvector(stepsOf(x), Floats) * scale;
      });
    case Map::Quantize:
      return mapBatches<Isa, B, R>(call, quantizer<Isa>(constants));
    case Map::BlendToBytes:
      return mapBatches<Isa, B, F, F>(
          call, [down = constants.factor, coding = constants.bytes.coding](
                    const Batch<Floats>& top, const Batch<Floats>& bottom) NNSL_LAMBDA {
            // The last factor moves a tie away from zero, and is too small to move anything else
            // across one.
            const auto blend = [=](Floats a, Floats b) {
              return Isa::nearest(Isa::multiplyAdd(a * (1 - down), b, splat<Floats>(down)) *
                                  (1 + 0x1p-22f));
            };
            return Isa::narrow(each(blend, top, bottom), coding.zeroPoint) ^ coding.flip;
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
