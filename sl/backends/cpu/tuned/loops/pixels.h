// Pools and resizes. Both work on stored values, with a vector of channels at a time.
#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

// With this coding a byte reads as its stored value.
NNSL_INLINE ByteCoding storedCoding(ByteCoding coding) { return {coding.flip, coding.flip}; }

template <typename S, typename T>
void poolWindow(const PoolWindow& window) {
  using Floats = typename S::Floats;
  ByteOutput bytes = window.epilogue.bytes;
  bytes.coding = storedCoding(bytes.coding);
  const typename S::Narrowing narrowing(bytes);
  forEachVector<S>(window.channels, [&](size_t offset, size_t count) {
    Floats result = splat<Floats>(window.takesMaximum ? -__builtin_inff() : 0.0f);
    for (size_t row = 0; row < window.rows; ++row) {
      const T* source = static_cast<const T*>(window.corner) + row * window.rowStep + offset;
      for (size_t column = 0; column < window.columns; ++column, source += window.channels) {
        const Floats value = loadNumbers<S>(source, count, bytes.coding);
        result = window.takesMaximum ? greater(value, result) : result + value;
      }
    }
    if (!window.takesMaximum) result /= float(window.rows * window.columns);
    T* output = static_cast<T*>(window.output) + offset;
    if constexpr (sizeof(T) == 1) {
      narrowing.store({roundToInts<S>(result)}, output, count);
    } else {
      S::storeFloats(
          output,
          clamped(result, splat<Floats>(window.epilogue.low), splat<Floats>(window.epilogue.high)),
          count);
    }
  });
}

// In the order of blendCorners(), so that it rounds alike.
template <typename S, typename T>
void blendRow(const BlendRow& row) {
  const ByteCoding coding = storedCoding(row.coding);
  const typename S::Narrowing narrowing({coding, 0, UINT8_MAX});
  const size_t channels = row.channels;
  const float down = row.down, up = 1 - down;
  const T *top = static_cast<const T*>(row.top), *bottom = static_cast<const T*>(row.bottom);
  const ColumnBlend *const columns = row.columns, *const end = columns + row.width;
  forEachVector<S>(channels, [&](size_t offset, size_t count) {
    T* output = static_cast<T*>(row.output) + offset;
    const auto at = [&](const T* line, size_t column) {
      return loadNumbers<S>(line + column * channels + offset, count, coding);
    };
    for (const ColumnBlend* column = columns; column < end;) {
      const uint32_t low = column->low, high = column->high;
      const auto topLeft = at(top, low) * up, bottomLeft = at(bottom, low) * down;
      const auto topRight = at(top, high) * up, bottomRight = at(bottom, high) * down;
      for (; column < end && column->low == low && column->high == high;
           ++column, output += channels) {
        const float across = column->weight, back = 1 - across;
        const auto value =
            topLeft * back + bottomLeft * back + topRight * across + bottomRight * across;
        if constexpr (sizeof(T) == 1) {
          narrowing.store({roundToInts<S>(value)}, output, count);
        } else {
          S::storeFloats(output, value, count);
        }
      }
    }
  });
}

}  // namespace
}  // namespace nnsl::cpu
