// The inner loop of bilinear resize. It works on stored values, one vector of channels at a time.
#pragma once

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

// Returns a coding with which a byte reads as its stored value, with no zero point subtracted.
NNSL_INLINE ByteCoding storedCoding(ByteCoding coding) { return {coding.flip, coding.flip}; }

// The operations are in the same order as in blendCorners(), so that the result rounds like the
// reference's.
template <typename Isa, typename T>
void blendRow(const BlendRow& row) {
  const ByteCoding coding = storedCoding(row.coding);
  const typename Isa::Narrowing narrowing({coding, 0, UINT8_MAX});
  const size_t channels = row.channels;
  const float down = row.down, up = 1 - down;
  const T *top = static_cast<const T*>(row.top), *bottom = static_cast<const T*>(row.bottom);
  const ColumnBlend *const columns = row.columns, *const end = columns + row.width;
  forEachVector<Isa>(channels, [&](size_t offset, size_t count) {
    T* output = static_cast<T*>(row.output) + offset;
    const auto at = [&](const T* line, size_t column) {
      return loadNumbers<Isa>(line + column * channels + offset, count, coding);
    };
    for (const ColumnBlend* column = columns; column < end;) {
      const uint32_t low = column->low, high = column->high;
      const auto topLeft = at(top, low) * up, bottomLeft = at(bottom, low) * down;
      const auto topRight = at(top, high) * up, bottomRight = at(bottom, high) * down;
      // When upscaling, several output columns lie between the same two inputs, and share their
      // loads.
      for (; column < end && column->low == low && column->high == high;
           ++column, output += channels) {
        const float across = column->weight, back = 1 - across;
        const auto value =
            topLeft * back + bottomLeft * back + topRight * across + bottomRight * across;
        if constexpr (sizeof(T) == 1) {
          narrowing.store({roundToInts<Isa>(value)}, output, count);
        } else {
          Isa::storeFloats(output, value, count);
        }
      }
    }
  });
}

}  // namespace
}  // namespace nnsl::cpu
