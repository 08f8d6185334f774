// Applies a LineFunction along one axis of a tensor. Lines that are too short or too few for the
// loops' vectors are transposed first.
#pragma once

#include "backends/cpu/tuned/tuning.h"

namespace nnsl::cpu {

// A tensor as [outer, size, inner], whose lines run along the middle axis. Each position along the
// outer axis is called a slab.
struct LineShape {
  size_t outer, size, inner;

  static LineShape along(const Shape& shape, uint32_t axis) {
    return {shape.count(0, axis), shape[axis], shape.count(axis + 1, shape.rank())};
  }
};

class LineMapper {
 public:
  LineMapper(const LineConstants& constants, const Machine& machine);

  size_t sourceSize() const { return sourceSize_; }
  size_t targetSize() const { return targetSize_; }
  // The number of elements in one of the loop's vectors.
  size_t width() const { return width_; }

  // The working memory that one thread needs for lines of this shape.
  size_t scratchBytes(const LineShape& shape) const;
  // Computes all lines in the calling thread.
  void run(const LineShape& shape, const uint8_t* source, uint8_t* target, uint8_t* scratch) const;
  // Shares the lines among the threads, each of which has its own part of `scratch`.
  void runInParallel(const LineShape& shape, const uint8_t* source, uint8_t* target,
                     uint8_t* scratch) const;

 private:
  void runAsRows(const LineShape& shape, const uint8_t* source, uint8_t* target,
                 uint8_t* scratch) const;
  void runAsColumns(const LineShape& shape, const uint8_t* source, uint8_t* target,
                    uint8_t* scratch) const;
  // The number of results for each line.
  size_t resultsOf(const LineShape& shape) const { return keepsLines_ ? shape.size : 1; }

  LineConstants constants_;
  Machine machine_;
  bool keepsLines_;
  size_t sourceSize_ = 4, targetSize_ = 4, width_;
  // Below this length, combining a row's lanes costs more than transposing it.
  size_t shortestRow_;
};

}  // namespace nnsl::cpu
