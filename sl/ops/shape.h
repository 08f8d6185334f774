#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "base/result.h"
#include "base/span.h"

namespace nnsl {

constexpr size_t kMaxRank = 12;
using AxisSet = std::bitset<kMaxRank>;

// A tensor's dimensions, slowest first. In a shape that a caller declares, a dimension of 0 is
// unknown, and so is a tensor's rank of 0. In a computed shape, 0 means an empty tensor.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<uint32_t> dimensions) {
    for (const uint32_t dimension : dimensions) append(dimension);
  }
  // Fails past kMaxRank.
  static Result<Shape> of(Span<const uint32_t> dimensions);

  uint32_t rank() const { return rank_; }
  uint32_t operator[](size_t axis) const { return dimensions_[axis]; }
  uint32_t& operator[](size_t axis) { return dimensions_[axis]; }
  uint32_t last() const { return dimensions_[rank_ - 1]; }
  const uint32_t* begin() const { return dimensions_; }
  const uint32_t* end() const { return dimensions_ + rank_; }

  // The caller keeps the rank within kMaxRank.
  void append(uint32_t dimension) { dimensions_[rank_++] = dimension; }

  // The product of the dimensions from `first` up to `end`. Does not check for overflow.
  size_t count(size_t first, size_t end) const {
    size_t product = 1;
    for (size_t axis = first; axis < end; ++axis) product *= dimensions_[axis];
    return product;
  }
  size_t count() const { return count(0, rank_); }

  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  uint32_t rank_ = 0;
  uint32_t dimensions_[kMaxRank] = {};
};

std::string toString(const Shape& shape);

// Whether `actual` has all that `declared` fixes.
bool fits(const Shape& declared, const Shape& actual);

// All that two declared shapes fix between them. Fails if they disagree.
Result<Shape> merge(const Shape& a, const Shape& b);

// The shape of an element-wise result, by NumPy's rules.
Result<Shape> broadcast(const Shape& a, const Shape& b);

// An axis, counted from the end if negative.
Result<uint32_t> resolveAxis(int32_t axis, uint32_t rank);

// The same for each of a list of axes, which may repeat.
Result<AxisSet> resolveAxes(Span<const int32_t> axes, uint32_t rank);

// A computed dimension, refused if it is negative or past 32 bits.
Result<uint32_t> toDimension(int64_t size);

}  // namespace nnsl
