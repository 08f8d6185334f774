// The inner loops of the matrix product.
#pragma once

#include "backends/cpu/tuned/matrix/loops/finisher.h"

namespace nnsl::cpu {
namespace {

// The greatest width of a tile of weights, in vectors.
template <typename Isa>
constexpr size_t kWidestTile = Isa::kSumRegisters > 16 ? 4 : 2;

// With 16 registers, floats also have a tile of three vectors, to take up an odd one. Alone, that
// would need a load for each multiplication.
template <typename Isa, typename T>
constexpr size_t kWidestOddTile = sizeof(T) > 1 && Isa::kSumRegisters == 12 ? 3 : kWidestTile<Isa>;

// The number of rows whose sums fit in the registers, up to 8.
template <typename Isa, size_t kVectors, size_t kFitting = Isa::kSumRegisters / kVectors>
constexpr size_t kTileRows = kFitting < 8 ? kFitting : 8;

// Sets the sums of the rows from `first` on to the bias.
template <typename Isa, typename Sum, size_t kRows, size_t kVectors>
NNSL_INLINE void startSums(const TileProduct& tile, size_t first, size_t count,
                           Sum (&sums)[kRows][kVectors]) {
  const auto* bias = static_cast<const int32_t*>(tile.epilogue.bias);
  mapSums(sums, [&](size_t v, Sum) NNSL_LAMBDA { return loadWhole<Sum>(bias + v * Isa::kLanes); });
  if constexpr (kHasQuads<Isa> && std::is_same_v<Sum, typename Isa::Ints>) {
    if (!tile.rowTerms) return;
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
      const uint32_t term = tile.rowTerms[first + lesser(row, count - 1)];
      NNSL_UNROLL for (Sum& sum : sums[row]) sum = Sum(typename Isa::Words(sum) - term);
    }
  }
}

// Finds the rows from `first` on. If there are too few, the last one stands in for the rest.
template <size_t kRows>
NNSL_INLINE void findStarts(const Rows& rows, size_t first, size_t count,
                            const uint8_t* (&starts)[kRows]) {
  if (__builtin_expect(count == kRows, 1)) {
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) starts[row] = rows.starts[first + row];
  } else {
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) starts[row] =
        rows.starts[first + lesser(row, count - 1)];
  }
}

template <typename Isa, typename T, typename Sum, size_t kRows, size_t kVectors>
NNSL_INLINE void finishRows(const TileProduct& tile, const Finisher<Isa, T, kVectors>& finisher,
                            size_t first, size_t count, Sum (&sums)[kRows][kVectors]) {
  mapSums(sums, [](size_t, Sum sum) NNSL_LAMBDA { return opaque(sum); });
  uint8_t* const output = tile.output + first * tile.outputRowBytes;
  if (sizeof(T) == 1 && tile.epilogue.keepsSums) {
    storeSums(sums, {output, tile.outputRowBytes, count, tile.columns * sizeof(int32_t)});
  } else {
    finisher.store(sums, {output, tile.outputRowBytes, count, tile.columns * sizeof(T)});
  }
}

// Brings the next tile's weights into the cache, a little in each step. Without it, the first rows
// of a tile wait for memory while the others leave it idle.
struct Prefetcher {
  uintptr_t address;
  size_t step;

  NNSL_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(address += step), 0, 2);
  }
};

// Computes `count` rows of one tile, which are at most `kRows`, with all their sums in registers.
template <typename Isa, typename T, size_t kRows, size_t kVectors>
NNSL_INLINE void multiplyRows(const TileProduct& tile, const Finisher<Isa, T, kVectors>& finisher,
                              size_t first, size_t count, Prefetcher& prefetcher) {
  using Step = DotStep<Isa, T>;
  constexpr size_t kVectorBytes = Isa::kLanes * Step::kBytes;
  typename Step::Sum sums[kRows][kVectors]{};
  startSums<Isa>(tile, first, count, sums);
  const uint8_t* starts[kRows];
  findStarts(tile.rows, first, count, starts);
  const uint8_t* packed = tile.weights.data;
  const size_t* run = tile.rows.runOffsets;
  do {
    size_t offset = *run;
    const size_t end = offset + tile.rows.steps * Step::kBytes;
    if constexpr (Isa::kSchedulesInOrder) {
      // One load brings a row's inputs for several steps. An in-order core cannot hide a load
      // behind a multiplication, so there each load that is saved counts.
      using Inputs = typename Isa::Ints;
      for (; offset + sizeof(Inputs) <= end; offset += sizeof(Inputs)) {
        Inputs inputs[kRows];
        NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) inputs[row] =
            loadWhole<Inputs>(starts[row] + offset);
        awaitLoads(inputs);
        const auto addLane = [&](auto lane) NNSL_LAMBDA {
          decltype(Step::load(packed)) weights[kVectors];
          NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v, packed += kVectorBytes) weights[v] =
              Step::load(packed);
          awaitLoads(weights);
          NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
            NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) sums[row][v] =
                Step::template addLane<decltype(lane)::value>(sums[row][v], inputs[row],
                                                              weights[v]);
          }
        };
        forEachConstant(std::make_index_sequence<sizeof(Inputs) / Step::kBytes>(), addLane);
      }
      if (offset == end) continue;
    }
    do {
      decltype(Step::load(packed)) weights[kVectors];
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) weights[v] =
          Step::load(packed + v * kVectorBytes);
      NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
        const auto input = Step::broadcast(starts[row] + offset);
        NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) sums[row][v] =
            Step::add(sums[row][v], input, weights[v]);
      }
      packed += kVectors * kVectorBytes;
      if constexpr (sizeof(T) > 1) prefetcher.advance();
    } while ((offset += Step::kBytes) != end);
  } while (++run != tile.rows.runOffsets + tile.rows.runs);
  finishRows(tile, finisher, first, count, sums);
}

// Computes single rows, from `first` on. One row has too few sums to hide the latency of a
// multiply-add, so consecutive steps go into separate sums. If `kIsNarrow` is set, the weights are
// still bytes.
template <typename Isa, typename T, size_t kVectors, bool kIsNarrow>
[[gnu::noinline]] void multiplySingleRows(const TileProduct& tile, size_t first) {
  using Step = DotStep<Isa, T>;
  using Sum = typename Step::Sum;
  constexpr size_t kChains = kVectors > 2 ? 2 : 4;
  constexpr size_t kVectorBytes = Isa::kLanes * (kIsNarrow ? Step::kFactors : Step::kBytes);
  const Finisher<Isa, T, kVectors> finisher(tile.epilogue, 0);
  for (size_t row = first; row < tile.rows.count; ++row) {
    Sum chains[kChains][kVectors]{}, sums[1][kVectors]{};
    const uint8_t* packed = tile.weights.data;
    for (size_t run = 0; run < tile.rows.runs; ++run) {
      const uint8_t* input = tile.rows.starts[row] + tile.rows.runOffsets[run];
      const auto step = [&](Sum(&chain)[kVectors]) NNSL_LAMBDA {
        const auto inputs = Step::broadcast(input);
        input += Step::kBytes;
        NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v, packed += kVectorBytes) {
          if constexpr (kIsNarrow) {
            chain[v] = Step::add(chain[v], inputs, Step::widen(packed, tile.weights.zeroPoint));
          } else {
            chain[v] = Step::add(chain[v], inputs, Step::load(packed));
          }
        }
      };
      size_t left = tile.rows.steps;
      for (; left >= kChains; left -= kChains) {
        NNSL_UNROLL for (auto& chain : chains) step(chain);
      }
      _Pragma("GCC unroll 1") for (; left > 0; --left) step(chains[0]);
    }
    startSums<Isa>(tile, row, 1, sums);
    mapSums(sums, [&](size_t v, Sum bias) NNSL_LAMBDA {
      Sum sum = chains[0][v];
      NNSL_UNROLL for (size_t i = 1; i < kChains; ++i) sum = addSums<Isa>(sum, chains[i][v]);
      if constexpr (kIsNarrow && sizeof(T) > 1)
        sum *= loadWhole<Sum>(tile.weights.scales + v * Isa::kLanes);
      return addSums<Isa>(sum, bias);
    });
    finishRows(tile, finisher, row, 1, sums);
  }
}

template <typename Isa, typename T, size_t kVectors>
void multiplyTile(const TileProduct& arguments) {
  constexpr size_t kRows = kTileRows<Isa, kVectors>;
  // A last group with up to this many rows is quicker one row at a time.
  constexpr size_t kMostSingles = kRows / 3;
  size_t row = 0;
  if (arguments.rows.count > kMostSingles) {
    // A local copy tells the compiler that stores to the output cannot change the arguments.
    const TileProduct tile = arguments;
    const Finisher<Isa, T, kVectors> finisher(tile.epilogue, 0);
    // The next tile is spread over all the groups of rows.
    constexpr size_t kStepBytes = kVectors * Isa::kLanes * DotStep<Isa, T>::kBytes;
    Prefetcher prefetcher{
        uintptr_t(tile.nextWeights ? tile.nextWeights : tile.weights.data),
        tile.nextWeights ? kStepBytes * kRows / greater<uint32_t>(tile.rows.count, kRows) : 0};
    for (; row + kMostSingles < tile.rows.count; row += kRows)
      multiplyRows<Isa, T, kRows>(tile, finisher, row, lesser(kRows, tile.rows.count - row),
                                  prefetcher);
  }
  if (row < arguments.rows.count) multiplySingleRows<Isa, T, kVectors, false>(arguments, row);
}

template <typename Isa, typename T, size_t kVectors>
void multiplyNarrowTile(const TileProduct& tile) {
  multiplySingleRows<Isa, T, kVectors, true>(tile, 0);
}

// Converts a tile of weights from bytes to the form that the dot product reads.
template <typename Isa, typename T>
void widenTile(const TileWeights& arguments, size_t steps, uint8_t* target) {
  using Step = DotStep<Isa, T>;
  const TileWeights tile = arguments;
  if constexpr (sizeof(T) == 1) {
    _Pragma("GCC unroll 4") for (size_t i = 0; i < steps * tile.vectors; ++i) {
      Isa::storeFactors(target + i * Isa::kLanes * Step::kBytes,
                        Step::widen(tile.data + i * Isa::kLanes * Step::kFactors, tile.zeroPoint));
    }
  } else {
    const size_t columns = tile.vectors * Isa::kLanes;
    for (size_t column = 0; column < columns; column += Isa::kLanes) {
      const auto scales = loadWhole<typename Isa::Floats>(tile.scales + column);
      _Pragma("GCC unroll 2") for (size_t i = column; i < steps * columns; i += columns)
          storeWhole(target + i * sizeof(float), Step::widen(tile.data + i, 0) * scales);
    }
  }
}

// Converts stored bytes to the form that the dot product reads. Only a 16-bit form has room to
// subtract the zero point.
template <typename Isa>
void packInputs(const uint8_t* __restrict source, size_t count, ByteCoding coding,
                uint8_t* __restrict target) {
  if constexpr (kHasQuads<Isa>) {
    const uint8_t flip = coding.flip ^ (Isa::kDotForm == DotForm::SignedQuads ? 0x80 : 0);
    for (size_t i = 0; i < count; ++i) target[i] = source[i] ^ flip;
  } else {
    constexpr size_t kShorts = 2 * Isa::kLanes;
    const int16_t flip = coding.flip, zeroPoint = coding.zeroPoint;
    if (count < kShorts) {
      for (size_t i = 0; i < count; ++i)
        storeWhole<int16_t>(target + 2 * i, (source[i] ^ flip) - zeroPoint);
      return;
    }
    const auto convert = [&](size_t i) NNSL_LAMBDA {
      storeWhole(target + 2 * i, (Isa::loadShorts(source + i) ^ flip) - zeroPoint);
    };
    _Pragma("GCC unroll 4") for (size_t i = 0; i < count - kShorts; i += kShorts) convert(i);
    convert(count - kShorts);
  }
}

// Adds each pair of neighbouring lanes. The result holds the sums of `a`, and then those of `b`.
template <typename Words, size_t... kLane>
NNSL_INLINE Words addNeighbours(Words a, Words b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, 2 * kLane...) +
         __builtin_shufflevector(a, b, 2 * kLane + 1 ...);
}

// Returns a vector with the sum of all the lanes of each of the given vectors.
template <typename Lanes, size_t kCount, typename Vector>
NNSL_INLINE Vector sumLanes(Vector (&vectors)[kCount]) {
  NNSL_UNROLL for (size_t left = kCount / 2; left > 0; left /= 2) {
    NNSL_UNROLL for (size_t i = 0; i < left; ++i) vectors[i] = Vector(addNeighbours(
        Lanes(vectors[2 * i]), Lanes(vectors[2 * i + 1]), std::make_index_sequence<kCount>()));
  }
  return vectors[0];
}

// Multiplies one vector of inputs by as many weights, which are not packed, and adds the products
// to `sums`. `mask` keeps or clears each weight's product.
template <typename Isa, typename T, typename Sum, typename Mask>
NNSL_INLINE Sum addUnpacked(Sum sums, const uint8_t* inputs, const uint8_t* weights,
                            const TileWeights& tile, Mask mask) {
  using Step = DotStep<Isa, T>;
  if constexpr (sizeof(T) > 1) {
    return Isa::multiplyAdd(sums, Sum(loadWhole<Mask>(inputs) & mask),
                            Sum(loadWhole<Mask>(weights) & mask));
  } else {
    const Mask steps =
        ((Isa::loadShorts(weights) ^ int16_t{tile.flip}) - int16_t{tile.zeroPoint}) & mask;
    NNSL_UNROLL for (size_t done = 0; done < sizeof steps; done += Isa::kLanes * Step::kBytes) {
      sums = Step::add(sums, Step::load(inputs + done),
                       Step::load(reinterpret_cast<const uint8_t*>(&steps) + done));
    }
    return sums;
  }
}

// Each vector runs along the depth of one column, and its lanes are added at the end.
template <typename Isa, typename T>
void multiplyUnpacked(const TileProduct& tile) {
  using Sum = typename DotStep<Isa, T>::Sum;
  using Mask = std::conditional_t<sizeof(T) == 1, typename Isa::Shorts, typename Isa::Ints>;
  using Addends = std::conditional_t<sizeof(T) == 1, typename Isa::Words, Sum>;
  constexpr size_t kLanes = Isa::kLanes, kTogether = 4;
  constexpr size_t kInputBytes = sizeof(Mask{}[0]), kWidth = sizeof(Mask) / kInputBytes;
  const size_t depth = tile.rows.steps, last = (depth - 1) / kWidth * kWidth;
  const TileWeights weights = tile.weights;
  // The last vector overlaps the one before it, and these are its lanes that are new.
  Mask isNew{};
  NNSL_UNROLL for (size_t lane = 0; lane < kWidth; ++lane) isNew[lane] = lane;
  isNew = Mask(isNew >= splat<Mask>(int16_t(kWidth - (depth - last))));
  for (size_t first = 0; first < tile.columns; first += kLanes) {
    const Finisher<Isa, T, 1> finisher(tile.epilogue, first);
    const size_t count = lesser(tile.columns - first, kLanes);
    for (size_t row = 0; row < tile.rows.count; ++row) {
      const uint8_t* const inputs = tile.rows.starts[row] + *tile.rows.runOffsets;
      Sum partial[kLanes];
      _Pragma("GCC unroll 1") for (size_t group = 0; group < kLanes; group += kTogether) {
        const uint8_t* columns[kTogether];
        Sum sums[kTogether]{};
        NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) columns[i] =
            weights.data + (first + lesser(group + i, count - 1)) * depth * sizeof(T);
        const auto add = [&](size_t step, Mask mask) NNSL_LAMBDA {
          NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) sums[i] = addUnpacked<Isa, T>(
              sums[i], inputs + step * kInputBytes, columns[i] + step * sizeof(T), weights, mask);
        };
        for (size_t step = 0; step < last; step += kWidth) add(step, ~Mask{});
        add(depth - kWidth, isNew);
        NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) partial[group + i] = opaque(sums[i]);
      }
      Sum sums[1][1]{
          {addSums<Isa>(sumLanes<Addends>(partial),
                        loadWhole<Sum>(static_cast<const int32_t*>(tile.epilogue.bias) + first))}};
      uint8_t* const output = tile.output + row * tile.outputRowBytes;
      if (sizeof(T) == 1 && tile.epilogue.keepsSums) {
        storeSums(sums, {output + first * sizeof(int32_t), 0, 1, count * sizeof(int32_t)});
      } else {
        finisher.store(sums, {output + first * sizeof(T), 0, 1, count * sizeof(T)});
      }
    }
  }
}

// Computes each row's sum of inputs, times `factor`. It takes as many rows at once as a vector has
// lanes, since the horizontal additions then cost hardly more than for one row.
template <typename Isa>
void sumRows(const Rows& rows, int8_t factor, int32_t* sums) {
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  const Ints factors = splat<Ints>(int32_t(uint8_t(factor) * 0x01010101u));
  for (size_t first = 0; first < rows.count; first += Isa::kLanes) {
    Ints partial[Isa::kLanes]{};
    for (size_t run = 0; run < rows.runs; ++run) {
      forEachVector<Isa>(rows.steps, [&](size_t step, size_t count) NNSL_LAMBDA {
        const size_t offset = rows.runOffsets[run] + 4 * step;
        NNSL_UNROLL for (size_t row = 0; row < Isa::kLanes; ++row) {
          const uint8_t* start = rows.starts[lesser(first + row, rows.count - 1)];
          partial[row] =
              Isa::dot(partial[row], Ints(Isa::loadFloats(start + offset, count)), factors);
        }
      });
    }
    storeWhole(sums + first, sumLanes<Words>(partial));
  }
}

}  // namespace
}  // namespace nnsl::cpu
