#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace nnsl {

// An IEEE binary16 value, for storage: arithmetic is done in float. Not all of our compilers and
// targets have _Float16.
class Half {
 public:
  Half() = default;

  // Rounds to nearest, ties to even.
  explicit Half(float value) {
    uint32_t wide;
    std::memcpy(&wide, &value, sizeof wide);
    const uint32_t magnitude = wide & 0x7fffffff;
    uint32_t narrow;
    if (std::isnan(value)) {
      narrow = kInfinity | 0x200;
    } else if (std::fabs(value) >= 65520.0f) {
      narrow = kInfinity;
    } else if (std::fabs(value) < 0x1p-14f) {
      narrow = static_cast<uint32_t>(std::nearbyint(std::fabs(value) * 0x1p24f));
    } else {
      const uint32_t rounded = magnitude + 0xfff + ((magnitude >> 13) & 1);
      narrow = (rounded >> 13) - (kExponentGap << 10);
    }
    bits_ = static_cast<uint16_t>(narrow | ((wide >> 16) & 0x8000));
  }

  operator float() const {
    const uint32_t narrow = bits_ & 0x7fff;
    float magnitude = static_cast<float>(narrow) * 0x1p-24f;
    if (narrow >= 0x400) {
      const uint32_t wide = (narrow << 13) + ((narrow >= kInfinity ? 2 : 1) * kExponentGap << 23);
      std::memcpy(&magnitude, &wide, sizeof wide);
    }
    return bits_ & 0x8000 ? -magnitude : magnitude;
  }

 private:
  static constexpr uint32_t kInfinity = 0x7c00;
  static constexpr uint32_t kExponentGap = 127 - 15;

  uint16_t bits_;
};

}  // namespace nnsl
