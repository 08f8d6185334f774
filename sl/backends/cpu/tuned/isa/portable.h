// The vector operations of any processor, written with the compiler's generic vectors.
// loops/vectors.h describes the members of the struct.
#pragma once

#include "backends/cpu/requantize.h"
#include "backends/cpu/tuned/loops/vectors.h"
#include "base/half.h"

namespace nnsl::cpu {
namespace {

struct Portable : Vectors<4> {
  using Bytes = uint8_t __attribute__((vector_size(4)));

  static Floats multiplyAdd(Floats sum, Floats a, Floats b) { return sum + a * b; }

  static Floats loadFloats(const void* source, size_t count) {
    return loadPart<Floats>(source, 4 * count);
  }
  static void storeFloats(float* target, Floats value, size_t count) {
    storePart<16>(target, value, 4 * count);
  }
  static Ints loadBytes(const uint8_t* source, size_t count) {
    return __builtin_convertvector(loadPart<Bytes>(source, count), Ints);
  }
  [[gnu::noinline]] static Floats loadHalves(const uint8_t* source) {
    Floats value{};
    for (size_t lane = 0; lane < kLanes; ++lane) value[lane] = loadWhole<Half>(source + 2 * lane);
    return value;
  }
  [[gnu::noinline]] static void storeHalves(uint8_t* target, Floats value) {
    for (size_t lane = 0; lane < kLanes; ++lane) storeWhole(target + 2 * lane, Half(value[lane]));
  }

  struct Narrowing {
    ByteOutput bytes;

    explicit Narrowing(const ByteOutput& output) : bytes(output) {}
    template <size_t kVectors>
    void store(const Ints (&steps)[kVectors], uint8_t* target, size_t count) const {
      const int32_t zero = bytes.coding.zeroPoint;
      for (size_t i = 0; i < count; ++i) {
        target[i] =
            (clamped(steps[i / kLanes][i % kLanes], bytes.low - zero, bytes.high - zero) + zero) ^
            bytes.coding.flip;
      }
    }
  };

  struct Rescaler {
    Ints mantissas, exponents;
    bool roundsOnce;

    Rescaler() = default;
    Rescaler(Ints mantissa, Ints exponent, bool once)
        : mantissas(mantissa), exponents(exponent), roundsOnce(once) {}
    Ints shiftLeft(Ints sums) const { return sums; }
    template <bool>
    Ints apply(Ints sums) const {
      for (size_t i = 0; i < kLanes; ++i) {
        const Multiplier multiplier{mantissas[i], exponents[i]};
        sums[i] = roundsOnce ? multiplier.applyRoundingOnce(sums[i]) : multiplier.apply(sums[i]);
      }
      return sums;
    }
  };
};

}  // namespace
}  // namespace nnsl::cpu
