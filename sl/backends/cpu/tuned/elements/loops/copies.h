// The loops that copy a plane of cells, or gather cells by index.
//
// They need nothing of an instruction set but the size of its vectors, `kBytes`, which is 16 or 32.
// The loops for whole cells and for repeating an element also take 64, if their runs are that long.
#pragma once

#include "backends/cpu/tuned/elements/loops/batches.h"

namespace nnsl::cpu {
namespace {

template <size_t kSize>
using Unsigned = std::conditional_t<
    kSize == 1, uint8_t,
    std::conditional_t<kSize == 2, uint16_t, std::conditional_t<kSize == 4, uint32_t, uint64_t>>>;

// Moves `kSize` bytes through one register.
template <size_t kSize>
NNSL_INLINE void moveBytes(uint8_t* target, const uint8_t* source) {
  using Register = std::conditional_t<kSize <= 8, Unsigned<kSize>, VectorOf<uint8_t, kSize>>;
  storeWhole(target, loadWhole<Register>(source));
}

// Calls `run` with the quickest function that copies a cell of `size` bytes. A size that is no
// power of two is covered by moves that overlap.
template <size_t kBytes, size_t kSize = 1, typename Run>
NNSL_INLINE auto withCellCopy(size_t size, Run run) {
  // Beyond this size, the C library's copy makes up for the cost of calling it. On x86 it is REP
  // MOVSB, which AMD's cores run at half speed for some alignments, so it waits for cells that the
  // second-level cache cannot hold.
  constexpr size_t kLongCell = kBytes >= 32 ? 256 << 10 : 1024;
  if (size == kSize)
    return run([](uint8_t* target, const uint8_t* source) { moveBytes<kSize>(target, source); });
  if constexpr (kSize > 1) {
    if (size <= 2 * kSize && (size < 2 * kSize || kSize == kBytes)) {
      return run([last = size - kSize](uint8_t* target, const uint8_t* source) {
        moveBytes<kSize>(target, source);
        moveBytes<kSize>(target + last, source + last);
      });
    }
  }
  if constexpr (kSize < kBytes) {
    return withCellCopy<kBytes, 2 * kSize>(size, run);
  } else {
    return run([size](uint8_t* target, const uint8_t* source) NNSL_LAMBDA {
      if (size > kLongCell) return void(std::memmove(target, source, size));
      const auto moveTwo = [=](size_t offset) NNSL_LAMBDA {
        moveBytes<kBytes>(target + offset, source + offset);
        moveBytes<kBytes>(target + offset + kBytes, source + offset + kBytes);
      };
      for (size_t offset = 0; offset + 2 * kBytes < size; offset += 2 * kBytes) {
        moveTwo(offset);
        // This keeps the compiler from turning the loop into a call of memcpy.
        asm("" : "+r"(offset));
      }
      moveTwo(size - 2 * kBytes);
    });
  }
}

NNSL_INLINE PlaneCopy withAxesSwapped(const PlaneCopy& plane) {
  return {plane.source,        plane.target,           plane.columns,
          plane.rows,          plane.cellBytes,        plane.sourceColumnStep,
          plane.sourceRowStep, plane.targetColumnStep, plane.targetRowStep};
}

NNSL_INLINE PlaneCopy fromCell(PlaneCopy plane, size_t row, size_t column) {
  plane.source += ptrdiff_t(row) * plane.sourceRowStep + ptrdiff_t(column) * plane.sourceColumnStep;
  plane.target += ptrdiff_t(row) * plane.targetRowStep + ptrdiff_t(column) * plane.targetColumnStep;
  plane.rows -= row;
  plane.columns -= column;
  return plane;
}

// Copies any plane, one cell at a time.
template <size_t kBytes>
NNSL_OUTLINE void copyCells(const PlaneCopy& given) {
  // With very few small cells in a row, the longer axis makes the better inner loop.
  const bool swaps = given.columns == 1 ||
                     (given.columns <= 4 && given.rows > 8 && given.columns * given.cellBytes < 64);
  const PlaneCopy plane = swaps ? withAxesSwapped(given) : given;
  withCellCopy<kBytes>(plane.cellBytes, [&](auto copy) NNSL_LAMBDA {
    for (ptrdiff_t row = 0; row < ptrdiff_t(plane.rows); ++row) {
      const uint8_t* const source = plane.source + row * plane.sourceRowStep;
      uint8_t* const target = plane.target + row * plane.targetRowStep;
      _Pragma("GCC unroll 4") for (ptrdiff_t column = 0; column < ptrdiff_t(plane.columns);
                                   ++column)
          copy(target + column * plane.targetColumnStep, source + column * plane.sourceColumnStep);
    }
  });
}

template <size_t kBytes>
bool gatherCells(const CellGather& given) {
  const CellGather cells = given;
  return withCellCopy<kBytes>(cells.cellBytes, [&](auto copy) NNSL_LAMBDA {
    _Pragma("GCC unroll 4") for (size_t cell = 0; cell < cells.count; ++cell) {
      // The indexes may be in memory that another process can change, so each is read only once.
      const uint32_t index = static_cast<const volatile int32_t*>(cells.indexes)[cell];
      if (index >= cells.extent || index > INT32_MAX) return false;
      copy(cells.target + cell * cells.cellBytes, cells.source + index * cells.cellBytes);
    }
    return true;
  });
}

// Fills each row of the target with copies of one element.
template <size_t kBytes, typename T>
NNSL_OUTLINE void repeatElements(const PlaneCopy& given) {
  const PlaneCopy plane = given;
  const size_t size = plane.columns * sizeof(T);
  for (ptrdiff_t row = 0; row < ptrdiff_t(plane.rows); ++row) {
    const auto copies = splat<VectorOf<T, kBytes / sizeof(T)>>(
        loadWhole<T>(plane.source + row * plane.sourceRowStep));
    uint8_t* const target = plane.target + row * plane.targetRowStep;
    const auto atBothEnds = [&](size_t part) NNSL_LAMBDA {
      std::memcpy(target, &copies, part);
      std::memcpy(target + size - part, &copies, part);
    };
    if (size > 2 * kBytes) {
      _Pragma("GCC unroll 4") for (size_t offset = 0; offset + kBytes < size; offset += kBytes)
          storeWhole(target + offset, copies);
      storeWhole(target + size - kBytes, copies);
    } else if (size >= kBytes) {
      atBothEnds(kBytes);
    } else if (size >= 16) {
      atBothEnds(16);
    } else if (size >= 8) {
      atBothEnds(8);
    } else if (size >= 4) {
      atBothEnds(4);
    } else {
      atBothEnds(2);
    }
  }
}

// The next three loops are for strides of two to four elements. The compiler turns them into
// shuffles, or into NEON's interleaving loads and stores.
template <typename T, size_t kWays>
NNSL_OUTLINE void interleave(const T* __restrict source, ptrdiff_t step, T* __restrict target,
                             size_t count) {
  for (size_t i = 0; i < count; ++i) {
    NNSL_UNROLL for (size_t way = 0; way < kWays; ++way) target[i * kWays + way] =
        (source + ptrdiff_t(way) * step)[i];
  }
}

template <typename T, size_t kWays>
NNSL_OUTLINE void deinterleave(const T* __restrict source, T* __restrict a, T* __restrict b,
                               T* __restrict c, T* __restrict d, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    a[i] = source[i * kWays];
    b[i] = source[i * kWays + 1];
    if constexpr (kWays > 2) c[i] = source[i * kWays + 2];
    if constexpr (kWays > 3) d[i] = source[i * kWays + 3];
  }
}

template <typename T, ptrdiff_t kStep>
NNSL_OUTLINE void pickElements(const PlaneCopy& given) {
  const PlaneCopy plane = given;
  for (ptrdiff_t row = 0; row < ptrdiff_t(plane.rows); ++row) {
    const T* __restrict source =
        reinterpret_cast<const T*>(plane.source + row * plane.sourceRowStep);
    T* __restrict target = reinterpret_cast<T*>(plane.target + row * plane.targetRowStep);
    for (ptrdiff_t i = 0; i < ptrdiff_t(plane.columns); ++i) target[i] = source[i * kStep];
  }
}

// Interleaves the first or the second halves of each 16 bytes of two vectors.
template <size_t kLanes, size_t kSide, size_t kHalf>
struct Zip {
  static constexpr size_t source(size_t lane) {
    return lane % 2 * kLanes + lane / kSide * kSide + kHalf * kSide / 2 + lane % kSide / 2;
  }
};

// Transposes squares whose side is 16 bytes, as many side by side as fit in `kBytes`. It reads 16
// bytes of each of `columns` columns, and writes `kBytes` to each of `rows` rows, in order.
template <size_t kBytes, typename T>
NNSL_INLINE void transposeTile(const uint8_t* source, ptrdiff_t sourceStep, size_t columns,
                               uint8_t* target, ptrdiff_t targetStep, size_t rows) {
  constexpr size_t kSide = 16 / sizeof(T), kLanes = kBytes / sizeof(T);
  using Vector = VectorOf<T, kLanes>;
  Vector vectors[kSide];
  NNSL_UNROLL for (size_t i = 0; i < kSide; ++i) {
    const uint8_t* const column = source + ptrdiff_t(lesser(i, columns - 1)) * sourceStep;
    if constexpr (kBytes == 16) {
      vectors[i] = loadWhole<Vector>(column);
    } else {
#ifdef __AVX2__
      vectors[i] = Vector(
          _mm256_inserti128_si256(_mm256_castsi128_si256(loadWhole<__m128i>(column)),
                                  loadWhole<__m128i>(column + ptrdiff_t(kSide) * sourceStep), 1));
#endif
    }
  }
  NNSL_UNROLL for (size_t round = 1; round < kSide; round *= 2) {
    Vector zipped[kSide];
    NNSL_UNROLL for (size_t i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = shuffled<Zip<kLanes, kSide, 0>>(vectors[i], vectors[i + kSide / 2]);
      zipped[2 * i + 1] = shuffled<Zip<kLanes, kSide, 1>>(vectors[i], vectors[i + kSide / 2]);
    }
    NNSL_UNROLL for (size_t i = 0; i < kSide; ++i) vectors[i] = zipped[i];
  }
  NNSL_UNROLL for (size_t i = 0; i < kSide; ++i) {
    if (i < rows) storeWhole(target + ptrdiff_t(i) * targetStep, vectors[i]);
  }
}

// The last tile along each axis overlaps the one before it. With fewer rows than a tile's side,
// this reads beyond each column.
template <size_t kBytes, typename T>
NNSL_OUTLINE void transposeTiles(const PlaneCopy& given) {
  constexpr size_t kSide = 16 / sizeof(T), kWidth = kBytes / sizeof(T);
  // The cache lines of a band of this many columns stay in the cache until all of each is used.
  constexpr size_t kBand = 64;
  const PlaneCopy plane = given;
  const size_t height = lesser(plane.rows, kSide);
  for (size_t band = 0; band < plane.columns; band += kBand) {
    for (size_t row = 0; row < plane.rows; row += kSide) {
      for (size_t column = band; column < lesser(band + kBand, plane.columns); column += kWidth) {
        const PlaneCopy tile = fromCell(plane, lesser(row, plane.rows - height),
                                        lesser(column, plane.columns - kWidth));
        transposeTile<kBytes, T>(tile.source, tile.sourceColumnStep, kSide, tile.target,
                                 tile.targetRowStep, height);
      }
    }
  }
}

// For consecutive target rows that are shorter than a tile's side. What is written beyond a row is
// overwritten by the rows after it. Returns the number of rows that are done.
template <typename T>
NNSL_OUTLINE size_t transposeToShortRows(const PlaneCopy& given) {
  constexpr size_t kSide = 16 / sizeof(T);
  const PlaneCopy plane = given;
  const size_t spare = (kSide - 1) / plane.columns;
  size_t row = 0;
  for (; row + kSide + spare <= plane.rows; row += kSide) {
    const PlaneCopy tile = fromCell(plane, row, 0);
    transposeTile<16, T>(tile.source, tile.sourceColumnStep, plane.columns, tile.target,
                         tile.targetRowStep, kSide);
  }
  return row;
}

// For other rows that are shorter than a tile's side, each tile goes through a copy.
template <size_t kBytes, typename T>
NNSL_OUTLINE void transposeThroughTiles(const PlaneCopy& plane) {
  constexpr size_t kSide = 16 / sizeof(T);
  uint8_t rows[kSide * 16];
  for (size_t row = 0; row < plane.rows; row += kSide) {
    const PlaneCopy tile = fromCell(plane, lesser(row, plane.rows - kSide), 0);
    transposeTile<16, T>(tile.source, tile.sourceColumnStep, plane.columns, rows, 16, kSide);
    copyCells<kBytes>(
        {rows, tile.target, kSide, 1, plane.columns * sizeof(T), 16, 0, tile.targetRowStep, 0});
  }
}

// Calls `run` with a count from two to four as a constant.
template <typename Run>
NNSL_INLINE void withFewWays(size_t ways, Run run) {
  if (ways == 2) return run(std::integral_constant<size_t, 2>());
  if (ways == 3) return run(std::integral_constant<size_t, 3>());
  run(std::integral_constant<size_t, 4>());
}

// Copies a plane of single elements whose target rows are contiguous.
template <size_t kBytes, typename T>
NNSL_INLINE void copyElements(const PlaneCopy& plane) {
  constexpr ptrdiff_t kSize = sizeof(T);
  constexpr size_t kSide = 16 / sizeof(T);
  const size_t rows = plane.rows, columns = plane.columns;
  const auto* const source = reinterpret_cast<const T*>(plane.source);
  auto* const target = reinterpret_cast<T*>(plane.target);
  const bool transposes = plane.sourceRowStep == kSize && rows > 1;
  const bool isTargetDense = plane.targetRowStep == ptrdiff_t(columns) * kSize;
  const bool isSourceDense = plane.sourceColumnStep == ptrdiff_t(rows) * kSize;
  if (transposes && columns <= 4 && isTargetDense) {
    return withFewWays(columns, [&](auto ways) {
      interleave<T, ways>(source, plane.sourceColumnStep / kSize, target, rows);
    });
  }
  if (plane.sourceColumnStep == 0) return repeatElements<kBytes, T>(plane);
  if (transposes && rows <= 4 && isSourceDense) {
    const auto row = [&](size_t number) {
      return number < rows ? target + ptrdiff_t(number) * (plane.targetRowStep / kSize) : nullptr;
    };
    return withFewWays(rows, [&](auto ways) {
      deinterleave<T, ways>(source, row(0), row(1), row(2), row(3), columns);
    });
  }
  if (transposes && columns < kSide && isTargetDense)
    return copyCells<kBytes>(fromCell(plane, transposeToShortRows<T>(plane), 0));
  if (transposes && columns > 4 && columns < kSide && rows >= kSide)
    return transposeThroughTiles<kBytes, T>(plane);
  if (transposes && (rows >= kSide || isSourceDense)) {
    // Short columns are read beyond their ends, so the last few must be left out.
    PlaneCopy tiled = plane;
    tiled.columns -= lesser(columns, (kSide - 1) / rows);
    if (tiled.columns >= kSide) {
      const bool isWide = tiled.columns >= kBytes / sizeof(T);
      (isWide ? transposeTiles<kBytes, T> : transposeTiles<16, T>)(tiled);
      if (tiled.columns < columns) copyCells<kBytes>(fromCell(plane, 0, tiled.columns));
      return;
    }
  }
  if (columns >= kSide && plane.sourceColumnStep == -kSize) return pickElements<T, -1>(plane);
  if (columns >= kSide && plane.sourceColumnStep == 2 * kSize) return pickElements<T, 2>(plane);
  copyCells<kBytes>(plane);
}

template <size_t kBytes>
void copyPlane(const PlaneCopy& plane) {
  const size_t size = plane.cellBytes;
  // A cell of several smaller elements need not be aligned to its own size.
  const bool isAligned =
      ((uintptr_t(plane.source) | uintptr_t(plane.target) | size_t(plane.sourceRowStep) |
        size_t(plane.sourceColumnStep) | size_t(plane.targetRowStep)) &
       (size - 1)) == 0;
  if (plane.columns > 1 && plane.targetColumnStep == ptrdiff_t(size) && isAligned) {
    if (size == 1) return copyElements<kBytes, uint8_t>(plane);
    if (size == 2) return copyElements<kBytes, uint16_t>(plane);
    if (size == 4) return copyElements<kBytes, uint32_t>(plane);
  }
  copyCells<kBytes>(plane);
}

}  // namespace
}  // namespace nnsl::cpu
