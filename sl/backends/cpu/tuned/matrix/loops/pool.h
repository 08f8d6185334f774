// The inner loops of the pools. They work on stored values, since a pool's input and output are
// quantized alike.
#pragma once

#include "backends/cpu/tuned/matrix/loops/steps.h"

namespace nnsl::cpu {
namespace {

template <typename T, size_t kCount>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * kCount)));
};

// Folds the cells of each window with `add`, for `kCount` channels at a time, and passes the result
// to `finish`. Each row of a window has a result of its own, which keeps the chains of dependent
// instructions short and the rounding errors of large sums small.
template <typename T, size_t kCount, typename Value, typename Load, typename Add, typename Finish>
NNSL_INLINE void foldWindows(const PoolPixels& job, Value start, Load load, Add add,
                             Finish finish) {
  const T* corner = static_cast<const T*>(job.corner);
  T* output = static_cast<T*>(job.output);
  for (size_t pixel = 0; pixel < job.pixels; ++pixel) {
    const auto fold = [&](auto together, size_t channel) NNSL_LAMBDA {
      constexpr size_t kTogether = decltype(together)::value;
      Value totals[kTogether], ofRow[kTogether];
      NNSL_UNROLL for (Value& total : totals) total = start;
      const T* line = corner + channel;
      for (size_t row = 0; row < job.rows; ++row, line += job.rowStep) {
        NNSL_UNROLL for (Value& each : ofRow) each = start;
        const T *cell = line, *const end = line + job.columns * job.channels;
        do {
          NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) ofRow[i] =
              add(load(cell + i * kCount), ofRow[i]);
        } while ((cell += job.channels) != end);
        NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i) totals[i] = add(ofRow[i], totals[i]);
      }
      NNSL_UNROLL for (size_t i = 0; i < kTogether; ++i)
          finish(totals[i], output + channel + i * kCount);
    };
    size_t channel = 0;
    // Four vectors at once read whole cache lines, which matters where pixels are far apart.
    if constexpr (sizeof(Value) >= 16) {
      for (; channel + 4 * kCount <= job.channels; channel += 4 * kCount)
        fold(Constant<4>(), channel);
    }
    for (; channel < job.channels; channel += kCount)
      fold(Constant<1>(), lesser(channel, job.channels - kCount));
    corner += job.pixelStep;
    output += job.channels;
  }
}

// `load` and `write` convert between elements of the type `T` and a vector of `kCount` floats.
template <typename T, size_t kCount, typename Load, typename Write>
NNSL_INLINE void poolReals(const PoolPixels& job, Load load, Write write) {
  using Floats = typename VectorOf<float, kCount>::Type;
  const auto add = [](Floats a, Floats b) NNSL_LAMBDA { return a + b; };
  const auto store = [&](Floats result, T* output) NNSL_LAMBDA {
    write(output,
          clamped(result, splat<Floats>(job.epilogue.low), splat<Floats>(job.epilogue.high)));
  };
  const float cells = job.rows * job.columns;
  if (job.kind == PoolKind::Maximum) {
    foldWindows<T, kCount>(
        job, splat<Floats>(-__builtin_inff()), load,
        [](Floats a, Floats b) NNSL_LAMBDA { return greater(a, b); }, store);
  } else if (job.kind == PoolKind::Average) {
    foldWindows<T, kCount>(job, Floats{}, load, add,
                           [&](Floats sum, T* to) NNSL_LAMBDA { store(sum / cells, to); });
  } else {
    foldWindows<T, kCount>(
        job, Floats{}, [&](const T* cell) NNSL_LAMBDA { return load(cell) * load(cell); }, add,
        [&](Floats sum, T* output) NNSL_LAMBDA {
          Floats root = sum / cells;
          for (size_t i = 0; i < kCount; ++i) root[i] = __builtin_sqrtf(root[i]);
          store(root, output);
        });
  }
}

template <size_t kCount>
NNSL_INLINE void poolFloats(const PoolPixels& job) {
  using Floats = typename VectorOf<float, kCount>::Type;
  poolReals<float, kCount>(
      job, [](const float* cell) NNSL_LAMBDA { return loadWhole<Floats>(cell); },
      [](float* output, Floats result) NNSL_LAMBDA { storeWhole(output, result); });
}

template <typename Isa>
[[gnu::noinline]] void poolHalves(const PoolPixels job) {
  poolReals<uint16_t, Isa::kLanes>(
      job,
      [](const uint16_t* cell)
          NNSL_LAMBDA { return Isa::loadHalves(reinterpret_cast<const uint8_t*>(cell)); },
      [](uint16_t* output, typename Isa::Floats result)
          NNSL_LAMBDA { Isa::storeHalves(reinterpret_cast<uint8_t*>(output), result); });
}

template <size_t kCount>
NNSL_INLINE void poolLargestBytes(const PoolPixels& job) {
  using Bytes = typename VectorOf<uint8_t, kCount>::Type;
  const ByteOutput bytes = job.epilogue.bytes;
  foldWindows<uint8_t, kCount>(
      job, splat<Bytes>(bytes.low),
      [&](const uint8_t* cell) NNSL_LAMBDA { return loadWhole<Bytes>(cell) ^ bytes.coding.flip; },
      [](Bytes a, Bytes b) NNSL_LAMBDA { return greater(a, b); },
      [&](Bytes largest, uint8_t* output) NNSL_LAMBDA {
        storeWhole(output, lesser(largest, splat<Bytes>(bytes.high)) ^ bytes.coding.flip);
      });
}

// The mean of stored values is rounded to nearest, with ties away from zero.
template <typename Isa>
NNSL_INLINE void poolMeanBytes(const PoolPixels& job) {
  using Ints = typename Isa::Ints;
  // Up to this many cells, a quotient in floats rounds to the same integer as the exact one.
  constexpr int32_t kMostCellsInFloats = 1 << 14;
  ByteOutput bytes = job.epilogue.bytes;
  const int32_t flip = bytes.coding.zeroPoint = bytes.coding.flip, cells = job.rows * job.columns;
  const auto add = [](auto a, auto b) NNSL_LAMBDA { return a + b; };
  const auto exactMean = [&](int32_t flipped) -> uint8_t {
    const int32_t sum = flipped - cells * flip;
    const int32_t mean = (sum + (sum < 0 ? -cells : cells) / 2) / cells;
    return clamped<int32_t>(mean + flip, bytes.low, bytes.high) ^ flip;
  };
  if (job.channels < Isa::kLanes) {
    return foldWindows<uint8_t, 1>(
        job, 0, [&](const uint8_t* cell) NNSL_LAMBDA { return *cell ^ flip; }, add,
        [&](int32_t sum, uint8_t* output) NNSL_LAMBDA { *output = exactMean(sum); });
  }
  const typename Isa::Narrowing narrowing(bytes);
  foldWindows<uint8_t, Isa::kLanes>(
      job, Ints{},
      [&](const uint8_t* cell) NNSL_LAMBDA { return Isa::loadBytes(cell, Isa::kLanes) ^ flip; },
      add,
      [&](Ints sums, uint8_t* output) NNSL_LAMBDA {
        if (cells > kMostCellsInFloats) {
          for (size_t i = 0; i < Isa::kLanes; ++i) output[i] = exactMean(sums[i]);
          return;
        }
        const auto real = __builtin_convertvector(sums - cells * flip, typename Isa::Floats);
        narrowing.store({roundToInts<Isa>(real / float(cells))}, output, Isa::kLanes);
      });
}

// Uses the widest vector, from `kCount` values down, that the channels fill.
template <typename T, size_t kCount>
void poolInVectors(const PoolPixels& arguments) {
  if constexpr (kCount > 1) {
    if (arguments.channels < kCount)
      return poolInVectors<T, (kCount * sizeof(T) > 8 ? kCount / 2 : 1)>(arguments);
  }
  const PoolPixels job = arguments;
  if constexpr (sizeof(T) == 1) {
    poolLargestBytes<kCount>(job);
  } else {
    poolFloats<kCount>(job);
  }
}

template <typename Isa, typename T>
void poolPixels(const PoolPixels& job) {
  if (sizeof(T) == 1 && job.kind == PoolKind::Average) return poolMeanBytes<Isa>(PoolPixels(job));
  if constexpr (sizeof(T) > 1) {
    if (job.isHalf) return poolHalves<Isa>(job);
  }
  poolInVectors<T, sizeof(typename Isa::Ints) / sizeof(T)>(job);
}

}  // namespace
}  // namespace nnsl::cpu
