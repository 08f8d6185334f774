// The bounding box that the detection and region kernels work with.
#pragma once

#include "backends/cpu/reference/elements.h"

namespace nnsl::cpu {

struct Box {
  float left, top, right, bottom;

  // Reads box number `index` of a tensor, which is its four elements from `4 * index` on.
  static Box in(const Tensor& boxes, size_t index) {
    return {load(boxes, 4 * index), load(boxes, 4 * index + 1), load(boxes, 4 * index + 2),
            load(boxes, 4 * index + 3)};
  }
  static Box around(float x, float y, float width, float height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  void storeIn(const Tensor& boxes, size_t index) const {
    size_t next = 4 * index;
    for (const float value : {left, top, right, bottom}) store(boxes, next++, value);
  }

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float centerX() const { return (left + right) / 2; }
  float centerY() const { return (top + bottom) / 2; }

  Result<void> checkOrder() const {
    NNSL_CHECK(left <= right && top <= bottom, "the box [", left, ", ", top, ", ", right, ", ",
               bottom, "] ends before it starts");
    return {};
  }

  // Returns the intersection over union (IoU) of two boxes.
  float overlap(const Box& other) const {
    const float across = std::min(right, other.right) - std::max(left, other.left);
    const float down = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float shared = std::max(across, 0.0f) * std::max(down, 0.0f);
    return shared / (width() * height() + other.width() * other.height() - shared);
  }
};

// Calls `run` with a function that returns an element's real value. For float32, that function is
// simple enough for the compiler to vectorize the loops around it.
template <typename Run>
auto withLoader(const Tensor& tensor, Run run) {
  if (tensor.type == OperandType::TENSOR_FLOAT32)
    return run([values = tensor.read<float>()](size_t index) { return values[index]; });
  return run([&](size_t index) { return load(tensor, index); });
}

// Reads the batch index of a box, and checks that it is below `count`.
inline Result<uint32_t> readBatch(const Tensor& batches, size_t index, uint32_t count) {
  const int32_t batch = batches.read<int32_t>()[index];
  NNSL_CHECK(static_cast<uint32_t>(batch) < count, "box ", index, " belongs to batch ", batch,
             " of ", count);
  return static_cast<uint32_t>(batch);
}

}  // namespace nnsl::cpu
