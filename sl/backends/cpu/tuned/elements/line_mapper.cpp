// Chooses between rows and columns for a tensor's lines, and transposes them where neither fits.
#include "backends/cpu/tuned/elements/line_mapper.h"

#include "backends/cpu/tuned/elements/kernels.h"

namespace nnsl::cpu {
namespace {

// Short lines are transposed in tiles of about this many elements.
constexpr size_t kTileElements = 2048;

PlaneCopy transposition(const uint8_t* source, uint8_t* target, size_t rows, size_t columns,
                        size_t cellBytes, size_t sourceStep, size_t targetStep) {
  const ptrdiff_t cell = cellBytes;
  return {
      source, target, rows, columns, cellBytes, cell, ptrdiff_t(sourceStep), ptrdiff_t(targetStep),
      cell};
}

}  // namespace

LineMapper::LineMapper(const LineConstants& constants, const Machine& machine)
    : constants_(constants),
      machine_(machine),
      keepsLines_(constants.function >= LineFunction::Softmax),
      width_(machine.elements.lanes) {
  const LineFunction function = constants.function;
  const bool isInFew = function == LineFunction::PlaceOfByteInFew;
  if (function == LineFunction::SumOfBytes || function == LineFunction::MaximumOfBytes || isInFew)
    width_ *= 4;
  if (width_ > machine.elements.lanes || function == LineFunction::PlaceOfByte) sourceSize_ = 1;
  if (constants.readsHalves) sourceSize_ = 2;
  if (function == LineFunction::MaximumOfBytes) targetSize_ = 1;
  shortestRow_ = isInFew
                     ? kMaxByteSum + 1
                     : std::max<size_t>(width_, function >= LineFunction::PlaceOfFloat ? 48 : 16);
}

size_t LineMapper::scratchBytes(const LineShape& shape) const {
  const bool isInPlace = shape.inner >= width_ || (shape.inner == 1 && shape.size >= shortestRow_);
  if (isInPlace) return 0;
  const size_t elements = std::max(
      {shape.size * shape.inner, kTileElements, std::min(shortestRow_, shape.size) * 2 * width_});
  return 2 * roundUp(elements * sizeof(float), kCacheLine);
}

void LineMapper::run(const LineShape& shape, const uint8_t* source, uint8_t* target,
                     uint8_t* scratch) const {
  const auto [outer, size, inner] = shape;
  if (inner < width_ && size < shortestRow_) return runAsColumns(shape, source, target, scratch);
  if (inner == 1) return machine_.elements.lines({constants_, source, target, outer, size, 0});
  for (size_t slab = 0; slab < outer; ++slab) {
    const uint8_t* const from = source + slab * size * inner * sourceSize_;
    uint8_t* const to = target + slab * resultsOf(shape) * inner * targetSize_;
    if (inner >= width_) {
      machine_.elements.lines({constants_, from, to, inner, size, inner});
    } else {
      runAsRows(shape, from, to, scratch);
    }
  }
}

// Turns the few long columns of one slab into rows.
void LineMapper::runAsRows(const LineShape& shape, const uint8_t* source, uint8_t* target,
                           uint8_t* scratch) const {
  const ElementLoops& loops = machine_.elements;
  const size_t size = shape.size, inner = shape.inner;
  uint8_t* const results = keepsLines_ ? scratch + scratchBytes(shape) / 2 : target;
  loops.copy.plane(transposition(source, scratch, inner, size, sourceSize_, inner * sourceSize_,
                                 size * sourceSize_));
  loops.lines({constants_, scratch, results, inner, size, 0});
  if (!keepsLines_) return;
  loops.copy.plane(transposition(results, target, size, inner, targetSize_, size * targetSize_,
                                 inner * targetSize_));
}

// Sets several small slabs side by side, so that together they have enough columns.
void LineMapper::runAsColumns(const LineShape& shape, const uint8_t* source, uint8_t* target,
                              uint8_t* scratch) const {
  const ElementLoops& loops = machine_.elements;
  const auto [outer, size, inner] = shape;
  const size_t fitting =
      kTileElements * (sizeof(float) / sourceSize_) / std::max(size * inner, inner * targetSize_);
  const size_t slabsAtOnce =
      std::max(fitting > 16 ? fitting - fitting % 16 : fitting, roundUp(width_, inner) / inner);
  const size_t sourceCell = inner * sourceSize_, targetCell = inner * targetSize_;
  uint8_t* const results = scratch + scratchBytes(shape) / 2;
  for (size_t first = 0; first < outer; first += slabsAtOnce) {
    const size_t slabs = std::min(slabsAtOnce, outer - first);
    const size_t columns = std::max(slabs * inner, width_);
    if (columns > slabs * inner) std::memset(scratch, 0, size * columns * sourceSize_);
    loops.copy.plane(transposition(source + first * size * sourceCell, scratch, size, slabs,
                                   sourceCell, size * sourceCell, columns * sourceSize_));
    loops.lines({constants_, scratch, results, columns, size, columns});
    uint8_t* const to = target + first * resultsOf(shape) * targetCell;
    if (keepsLines_) {
      loops.copy.plane(transposition(results, to, slabs, size, targetCell, columns * targetSize_,
                                     size * targetCell));
    } else {
      std::memcpy(to, results, slabs * targetCell);
    }
  }
}

void LineMapper::runInParallel(const LineShape& shape, const uint8_t* source, uint8_t* target,
                               uint8_t* scratch) const {
  const size_t size = shape.size, inner = shape.inner, results = resultsOf(shape);
  const size_t work = size * (keepsLines_ ? 6 * kElementWork : sourceSize_);
  const size_t groups = inner / kMaxBatch;
  if (groups < 2 || shape.outer >= 2 * machine_.threads.size()) {
    return machine_.forRanges(
        shape.outer, work * inner, [&](size_t first, size_t end, size_t thread) {
          run({end - first, size, inner}, source + first * size * inner * sourceSize_,
              target + first * results * inner * targetSize_,
              scratch + thread * scratchBytes(shape));
        });
  }
  // A few wide slabs are shared out by columns.
  machine_.forRanges(groups, work * shape.outer * kMaxBatch, [&](size_t first, size_t end, size_t) {
    const size_t column = first * kMaxBatch;
    const size_t columns = (end == groups ? inner : end * kMaxBatch) - column;
    for (size_t slab = 0; slab < shape.outer; ++slab) {
      machine_.elements.lines({constants_, source + (slab * size * inner + column) * sourceSize_,
                               target + (slab * results * inner + column) * targetSize_, columns,
                               size, inner});
    }
  });
}

}  // namespace nnsl::cpu
