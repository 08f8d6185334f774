// Arithmetic on dimensions, with the checks that keep it from overflowing.
#include "tflite/value.h"

#include <numeric>

namespace nnsl::tflite {

Text::Text(const Dims& dims) : text("[") {
  for (const int64_t size : dims) text += concat(text.size() > 1 ? ", " : "", size);
  text += "]";
}

void refuse(std::initializer_list<Text> parts) {
  Refusal refusal;
  for (const Text& part : parts) refusal.reason += part.text;
  throw refusal;
}

const Bytes& Value::bytes() const { return expansion ? expansion->bytes() : data; }
int64_t Value::count() const { return countOf(dims); }
int Value::axis(int64_t given) const { return resolveAxis(given, rank()); }

int64_t countOf(const Dims& dims, size_t first, size_t end) {
  int64_t product = 1;
  bool isEmpty = false;
  for (size_t axis = first; axis < std::min(end, dims.size()); ++axis) {
    NNSL_REQUIRE(dims[axis] >= 0, "would have a tensor of the shape ", dims);
    NNSL_REQUIRE(dims[axis] <= INT32_MAX / product, "would have a tensor of the shape ", dims,
                 ", which has more elements than the limit of ", INT32_MAX);
    isEmpty |= dims[axis] == 0;
    product *= std::max<int64_t>(dims[axis], 1);
  }
  return isEmpty ? 0 : product;
}

int resolveAxis(int64_t axis, int rank) {
  NNSL_REQUIRE(axis >= -rank && axis < rank, "has the axis ", axis, ", but its tensor has ", rank,
               " dimensions");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims broadcastDims(const Dims& a, const Dims& b) {
  Dims result = withRank(a, b.size());
  const Dims other = withRank(b, a.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    NNSL_REQUIRE(other[axis] == 1 || other[axis] == result[axis], "has the shapes ", a, " and ", b,
                 ", which do not broadcast");
  }
  return result;
}

Dims aroundAxis(const Dims& dims, int axis) {
  return {countOf(dims, 0, axis), dims.at(axis), countOf(dims, axis + 1)};
}

Dims withRank(Dims dims, int rank) {
  dims.insert(dims.begin(), std::max(rank - static_cast<int>(dims.size()), 0), 1);
  return dims;
}

Dims withSize(Dims dims, int axis, int64_t size) {
  dims.at(axis) = size;
  return dims;
}

Dims subrange(const Dims& dims, size_t first, size_t end) {
  end = std::min(end, dims.size());
  return {dims.begin() + std::min(first, end), dims.begin() + end};
}

Dims joined(Dims head, const Dims& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

Dims ascending(int64_t count) {
  NNSL_REQUIRE(count >= 0 && count <= kMaxConstantElements, "would need a list of ", count,
               " indexes, and the limit is ", kMaxConstantElements);
  Dims list(count);
  std::iota(list.begin(), list.end(), 0);
  return list;
}

Dims operandDims(const Dims& dims) {
  if (dims.size() <= kMaxOperandRank) return withRank(dims, 1);
  const size_t merged = dims.size() - kMaxOperandRank + 1;
  return joined({countOf(dims, 0, merged)}, subrange(dims, merged));
}

Value reshaped(Value value, Dims dims) {
  NNSL_REQUIRE(countOf(dims) == value.count(), "cannot give a tensor of the shape ", value.dims,
               " the shape ", dims);
  if (const auto& channels = value.type.channels) {
    const uint32_t axis = channels->axis;
    NNSL_REQUIRE(axis < dims.size() && aroundAxis(dims, axis) == aroundAxis(value.dims, axis),
                 "moves the axis along which its tensor is quantized");
  }
  value.dims = std::move(dims);
  return value;
}

}  // namespace nnsl::tflite
