// The loops that reduce, search or normalize the lines of a tensor.
//
// Each function is written once, as folds over a Walk. A walk is either one row, whose lanes are
// combined at the end, or one vector of adjacent columns, whose lanes stay apart.
#pragma once

#include "backends/cpu/tuned/elements/loops/functions.h"

namespace nnsl::cpu {
namespace {

// The vectors of `kWidth` elements that make up a row, or some columns. Positions are in elements.
template <size_t kWidth>
struct Walk {
  size_t start, step, vectors;
  // A row that is no whole number of vectors ends in one that overlaps the vector before it, and
  // has only `rest` new lanes.
  size_t rest;
  bool isRow;

  NNSL_INLINE size_t lastPosition() const { return start + vectors * step + rest - kWidth; }

  // Returns a mask of the new lanes of that last vector.
  template <typename Vector>
  NNSL_INLINE auto newLanes() const {
    using Mask = decltype(Vector{} == Vector{});
    Mask numbers{};
    for (size_t lane = 0; lane < kWidth; ++lane) numbers[lane] = lane;
    return numbers >= LaneOf<Mask>(kWidth - rest);
  }

  // Combines `term(position)` of each vector, and gives each lane the result of the line that it
  // belongs to. Four running results hide the latency, and starting anew now and then keeps the
  // rounding error of a long sum small. `last` is the term of the overlapping vector, if any.
  template <typename Vector, typename Term, typename Combine>
  NNSL_INLINE Vector fold(Vector identity, Term term, Combine combine, Vector last) const {
    constexpr size_t kStretch = 64;
    // Like any other term, `last` is combined as the first argument, where a NaN may be passed
    // over.
    Vector total = rest ? combine(newLanes<Vector>() ? last : identity, identity) : identity;
    size_t position = start, left = vectors;
    while (left >= 4) {
      Batch<Vector> parts{{identity, identity, identity, identity}};
      const size_t count = lesser(left, kStretch) / 4;
      for (size_t turn = 0; turn < count; ++turn) {
        NNSL_UNROLL for (size_t v = 0; v < 4; ++v, position += step) parts[v] =
            combine(term(position), parts[v]);
      }
      total = combine(combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])), total);
      left -= 4 * count;
    }
    _Pragma("GCC unroll 1") for (; left > 0; --left, position += step) total =
        combine(term(position), total);
    return isRow ? acrossLanes(total, combine) : total;
  }

  template <typename Vector, typename Term, typename Combine>
  NNSL_INLINE Vector fold(Vector identity, Term term, Combine combine) const {
    return fold(identity, term, combine, rest ? term(lastPosition()) : identity);
  }

  // Stores `value(position)` for each vector. `value` may read the target.
  template <typename Value>
  NNSL_INLINE void fill(float* target, Value value) const {
    const size_t last = rest ? lastPosition() : start;
    const auto lastValue = value(last);
    _Pragma("GCC unroll 2") for (size_t v = 0; v < vectors; ++v)
        storeWhole(target + start + v * step, value(start + v * step));
    storeWhole(target + last, lastValue);
  }
};

// Calls `visit(walk, line)` for each walk, where `line` is its first line. The last vector of
// columns may overlap the one before it.
template <size_t kWidth, typename Visit>
NNSL_OUTLINE void forEachWalk(const Lines& lines, const Visit& given) {
  const Visit visit = given;
  const size_t count = lines.count, size = lines.size, step = lines.step;
  const bool isRow = step == 0;
  Walk<kWidth> walk{0, isRow ? kWidth : step, isRow ? size / kWidth : size,
                    isRow ? size % kWidth : 0, isRow};
  for (size_t next = 0; next < count; next += isRow ? 1 : kWidth) {
    const size_t line = isRow ? next : lesser(next, count - kWidth);
    walk.start = isRow ? line * size : line;
    visit(walk, line);
  }
}

// Stores the vector that `reduce(walk)` returns: one lane of it for a row, and all for columns.
template <size_t kWidth, typename Reduce>
NNSL_INLINE void reduceEach(const Lines& lines, Reduce reduce) {
  forEachWalk<kWidth>(
      lines, [=, target = lines.target](const Walk<kWidth>& walk, size_t line) NNSL_LAMBDA {
        const auto result = reduce(walk);
        auto* const place = static_cast<LaneOf<decltype(result)>*>(target) + line;
        if (walk.isRow) {
          *place = result[0];
        } else {
          storeWhole(place, result);
        }
      });
}

// Reduces each line by `combine`. Many columns are read four vectors at a time, which uses whole
// cache lines and gives four independent results.
template <typename Vector, typename Term, typename Combine, typename Finish>
NNSL_INLINE void foldEach(const Lines& lines, LaneOf<Vector> identity, Term term, Combine combine,
                          Finish finish) {
  constexpr size_t kWidth = kLanesOf<Vector>;
  if (lines.step == 0 || lines.count < 4 * kWidth) {
    return reduceEach<kWidth>(lines, [=](const Walk<kWidth>& walk) NNSL_LAMBDA {
      return finish(walk.fold(splat<Vector>(identity), term, combine));
    });
  }
  auto* const target = static_cast<LaneOf<decltype(finish(Vector{}))>*>(lines.target);
  forEachWalk<4 * kWidth>(lines, [=](const Walk<4 * kWidth>& walk, size_t line) NNSL_LAMBDA {
    const Vector start = splat<Vector>(identity);
    Batch<Vector> parts{{start, start, start, start}};
    for (size_t row = 0; row < walk.vectors; ++row) {
      NNSL_UNROLL for (size_t v = 0; v < 4; ++v) parts[v] =
          combine(term(walk.start + row * walk.step + v * kWidth), parts[v]);
    }
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v)
        storeWhole(target + line + v * kWidth, finish(parts[v]));
  });
}

// Returns a function that loads a vector from a position of the source.
template <typename Vector>
NNSL_INLINE auto loaderOf(const Lines& lines) {
  return [source = static_cast<const LaneOf<Vector>*>(lines.source)](size_t position)
             NNSL_LAMBDA { return loadWhole<Vector>(source + position); };
}

constexpr auto kPlus = [](auto a, auto b) NNSL_LAMBDA { return a + b; };
// A NaN in the first argument, which is the new term of a fold, is passed over.
constexpr auto kGreater = [](auto a, auto b) NNSL_LAMBDA { return greater(a, b); };

// Reads floats as doubles, in which a product or a sum of squares does not overflow so soon.
template <typename Isa>
struct WideFloats {
  static constexpr size_t kWidth = Isa::kLanes / 2;
  using Floats = VectorOf<float, kWidth>;
  using Doubles = VectorOf<double, kWidth>;

  const float* source;

  NNSL_INLINE Doubles operator()(size_t position) const {
    return Isa::loadDoubles(source + position);
  }
  NNSL_INLINE static Floats narrow(Doubles x) { return __builtin_convertvector(x, Floats); }
  NNSL_INLINE static Doubles squareRoot(Doubles x, bool isUniform) {
    if (isUniform) return splat<Doubles>(__builtin_sqrt(x[0]));
    Doubles roots{};
    for (size_t lane = 0; lane < kWidth; ++lane) roots[lane] = __builtin_sqrt(x[lane]);
    return roots;
  }
};

// The sums of the even and of the odd bytes are kept in 16 bits each. The odd ones are added twice:
// by themselves, and as the high halves of the whole pairs, from which they are subtracted later.
template <typename Isa>
void sumBytes(const Lines& lines) {
  using Bytes = BytesOf<Isa>;
  using Shorts = VectorOf<uint16_t, 2 * Isa::kLanes>;
  using Words = typename Isa::Words;
  constexpr size_t kWidth = kBatch<Isa>;
  const auto visit = [load = loaderOf<Bytes>(lines), flip = uint8_t(lines.constants.flip),
                      target = static_cast<uint32_t*>(lines.target)](const Walk<kWidth>& walk,
                                                                     size_t line) NNSL_LAMBDA {
    Shorts pairs{};
    if (walk.rest)
      pairs = Shorts((load(walk.lastPosition()) ^ flip) & Bytes(walk.template newLanes<Bytes>()));
    Shorts odd = pairs >> 8;
    _Pragma("GCC unroll 4") for (size_t v = 0; v < walk.vectors; ++v) {
      const Shorts next = Shorts(load(walk.start + v * walk.step) ^ flip);
      pairs += next;
      odd += next >> 8;
    }
    const Words even = Words(pairs - (odd << 8));
    const Batch<Words> sums{{even & 0xffff, Words(odd) & 0xffff, even >> 16, Words(odd) >> 16}};
    if (walk.isRow) {
      target[line] = acrossLanes(sums[0] + sums[1] + sums[2] + sums[3], kPlus)[0];
      return;
    }
    for (size_t lane = 0; lane < Isa::kLanes; ++lane) {
      NNSL_UNROLL for (size_t v = 0; v < 4; ++v) target[line + 4 * lane + v] = sums[v][lane];
    }
  };
  forEachWalk<kWidth>(lines, visit);
}

// Finds the first place of the greatest value. As in the reference kernel, a NaN is never greater
// than anything, and nothing is greater than a NaN in the first place.
template <typename Isa, typename Vector, typename Load>
NNSL_INLINE void placeOfMaximum(const Lines& lines, Vector lowest, Load load) {
  using Ints = typename Isa::Ints;
  constexpr size_t kWidth = Isa::kLanes;
  reduceEach<kWidth>(lines, [=](const Walk<kWidth>& walk) NNSL_LAMBDA {
    const Vector best = walk.fold(splat<Vector>(lowest[0]), load, kGreater);
    Ints numbers{}, found = splat<Ints>(INT32_MAX);
    if (walk.isRow) {
      for (size_t lane = 0; lane < kWidth; ++lane) numbers[lane] = lane;
    }
    // Going backwards leaves the first match in each lane.
    const int32_t stride = walk.isRow ? kWidth : 1;
    Ints places = numbers + int32_t(walk.vectors) * stride;
    if (walk.rest)
      found = load(walk.lastPosition()) == best ? places + int32_t(walk.rest - kWidth) : found;
    _Pragma("GCC unroll 2") for (size_t v = walk.vectors; v > 0; --v) {
      places -= stride;
      found =
          lesser(found, (places | (load(walk.start + (v - 1) * walk.step) != best)) & INT32_MAX);
    }
    if (walk.isRow) found = acrossLanes(found, [](Ints a, Ints b) { return lesser(a, b); });
    const Vector first = load(walk.start);
    return found & (first == first);
  });
}

// With so few rows, a place fits in a byte, and one pass over whole vectors of bytes finds it.
template <typename Isa>
void placeOfByteInFew(const Lines& lines) {
  using Bytes = BytesOf<Isa>;
  const auto visit = [load = loaderOf<Bytes>(lines), flip = uint8_t(lines.constants.flip),
                      target = static_cast<int32_t*>(lines.target)](const Walk<kBatch<Isa>>& walk,
                                                                    size_t line) NNSL_LAMBDA {
    Bytes best{}, found{}, place{};
    for (size_t row = 0; row < walk.vectors; ++row, place += 1) {
      const Bytes next = greater(best, load(walk.start + row * walk.step) ^ flip);
      found = greater(found, place & ~Bytes(next == best));
      best = next;
    }
    const auto places = Isa::widen(reinterpret_cast<const uint8_t*>(&found));
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v)
        storeWhole(target + line + v * Isa::kLanes, places[v]);
  };
  forEachWalk<kBatch<Isa>>(lines, visit);
}

// A factor of zero gives zero, even beside an infinite one. Plain products would give NaN there.
template <typename Isa>
void multiplyLines(const Lines& lines) {
  using Wide = WideFloats<Isa>;
  using Doubles = typename Wide::Doubles;
  const Wide load{static_cast<const float*>(lines.source)};
  foldEach<Doubles>(
      lines, 1, load, [](Doubles a, Doubles b) { return a * b; },
      [](Doubles x) { return Wide::narrow(x); });
  const auto* const results = static_cast<const float*>(lines.target);
  int32_t hasNan = 0;
  for (size_t line = 0; line < lines.count; ++line) hasNan |= __builtin_isnan(results[line]);
  if (!hasNan) return;
  reduceEach<Wide::kWidth>(lines, [=](const Walk<Wide::kWidth>& walk) NNSL_LAMBDA {
    return Wide::narrow(walk.fold(splat<Doubles>(1.0), load, [](Doubles a, Doubles b) {
      using Longs = decltype(a == b);
      return Doubles(Longs(a * b) & (a != 0) & (b != 0));
    }));
  });
}

template <typename Isa>
void reduceLines(const Lines& lines) {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Bytes = BytesOf<Isa>;
  constexpr size_t kWidth = Isa::kLanes;
  const int32_t flip = lines.constants.flip;
  const Floats lowest = splat<Floats>(-__builtin_inff());
  const auto ints = [=, load = loaderOf<Ints>(lines)](size_t at) { return load(at) ^ flip; };
  const auto floats = [=](size_t at) { return Floats(ints(at)); };
  const auto reals = [source = static_cast<const uint8_t*>(lines.source),
                      isHalf = lines.constants.readsHalves](size_t at) NNSL_LAMBDA {
    return isHalf ? Isa::loadHalves(source + 2 * at) : loadWhole<Floats>(source + 4 * at);
  };
  const auto same = [](auto x) { return x; };
  const auto flipFloats = [=](Floats x) { return Floats(Ints(x) ^ flip); };
  const auto flipBytes = [flip = uint8_t(flip)](Bytes x) { return x ^ flip; };
  switch (lines.constants.function) {
    case LineFunction::SumOfFloats:
      return foldEach<Floats>(lines, 0, reals, kPlus, same);
    case LineFunction::SumOfInts:
      return foldEach<Ints>(lines, 0, loaderOf<Ints>(lines), kPlus, same);
    case LineFunction::SumOfBytes:
      return sumBytes<Isa>(lines);
    case LineFunction::Product:
      return multiplyLines<Isa>(lines);
    case LineFunction::MaximumOfFloats:
      return foldEach<Floats>(
          lines, lowest[0], [=](size_t at) NNSL_LAMBDA { return flipFloats(reals(at)); }, kGreater,
          flipFloats);
    case LineFunction::MaximumOfBytes:
      return foldEach<Bytes>(
          lines, 0, [=, load = loaderOf<Bytes>(lines)](size_t at) { return flipBytes(load(at)); },
          kGreater, flipBytes);
    case LineFunction::PlaceOfByteInFew:
      return placeOfByteInFew<Isa>(lines);
    case LineFunction::PlaceOfFloat:
      return placeOfMaximum<Isa>(lines, lowest, floats);
    case LineFunction::PlaceOfInt:
      return placeOfMaximum<Isa>(lines, splat<Ints>(INT32_MIN), ints);
    default:
      return placeOfMaximum<Isa>(
          lines, Ints{}, [=, source = static_cast<const uint8_t*>(lines.source)](size_t at) {
            return Isa::loadBytes(source + at, kWidth) ^ flip;
          });
  }
}

template <typename Isa>
void softmaxLines(const Lines& lines) {
  using Floats = typename Isa::Floats;
  using Math = Functions<Isa>;
  const bool takesLog = lines.constants.function == LineFunction::LogSoftmax;
  const auto visit = [=, load = loaderOf<Floats>(lines), beta = lines.constants.gain,
                      target = static_cast<float*>(lines.target)](const Walk<Isa::kLanes>& walk,
                                                                  size_t) NNSL_LAMBDA {
    const Floats largest = walk.fold(Math::all(-Math::kInfinity), load, kGreater);
    const auto exponent = [=](size_t at) NNSL_LAMBDA { return (load(at) - largest) * beta; };
    const auto power = [=](size_t at) NNSL_LAMBDA {
      const Floats value = Math::expOfNegative(exponent(at));
      storeWhole(target + at, value);
      return value;
    };
    // A row may be its own target, so the overlapping vector is read first and written last.
    const Floats last = walk.rest ? Math::expOfNegative(exponent(walk.lastPosition())) : Floats{};
    const Floats sum = walk.fold(Floats{}, power, kPlus, last);
    if (walk.rest) storeWhole(target + walk.lastPosition(), last);
    if (takesLog) {
      // The sum is at least 1, unless it is NaN.
      const Floats logarithm = sum == sum ? Math::logOfNormal(sum) : sum;
      return walk.fill(target, [=](size_t at) NNSL_LAMBDA { return exponent(at) - logarithm; });
    }
    walk.fill(target, [=, share = 1 / sum](size_t at)
                          NNSL_LAMBDA { return loadWhole<Floats>(target + at) * share; });
  };
  forEachWalk<Isa::kLanes>(lines, visit);
}

template <typename Isa>
void normalizeLines(const Lines& lines) {
  using Wide = WideFloats<Isa>;
  using Doubles = typename Wide::Doubles;
  const auto visit = [load = Wide{static_cast<const float*>(lines.source)},
                      constants = lines.constants, share = 1.0 / lines.size,
                      target = static_cast<float*>(lines.target)](const Walk<Wide::kWidth>& walk,
                                                                  size_t) NNSL_LAMBDA {
    const bool isCentered = constants.function == LineFunction::Standardize;
    const Doubles mean = isCentered ? walk.fold(Doubles{}, load, kPlus) * share : Doubles{};
    const auto centered = [=](size_t at) NNSL_LAMBDA { return load(at) - mean; };
    const Doubles squares = walk.fold(
        Doubles{}, [=](size_t at) NNSL_LAMBDA { return centered(at) * centered(at); }, kPlus);
    const double epsilon = constants.epsilon;
    const Doubles spread = isCentered ? squares * share + epsilon
                                      : greater(splat<Doubles>(epsilon * epsilon), squares);
    const Doubles gain = double{constants.gain} / Wide::squareRoot(spread, walk.isRow);
    const Doubles bias = splat<Doubles>(double{constants.bias});
    walk.fill(target,
              [=](size_t at) NNSL_LAMBDA { return Wide::narrow(centered(at) * gain + bias); });
  };
  forEachWalk<Wide::kWidth>(lines, visit);
}

template <typename Isa>
void applyToLines(const Lines& lines) {
  if (lines.constants.function < LineFunction::Softmax) return reduceLines<Isa>(lines);
  if (lines.constants.function < LineFunction::UnitLength) return softmaxLines<Isa>(lines);
  normalizeLines<Isa>(lines);
}

}  // namespace
}  // namespace nnsl::cpu
