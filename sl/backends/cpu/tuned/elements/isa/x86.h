// What AVX2 and AVX-512 share: both shuffle and pack bytes only within each 128 bits.
// ../loops/batches.h describes the members of the struct.
#pragma once

#include "backends/cpu/tuned/elements/loops/batches.h"

namespace nnsl::cpu {
namespace {

// `Base` supplies the instructions of its vector size.
template <typename Base>
struct X86Elements : Base {
  using Floats = typename Base::Floats;
  using Ints = typename Base::Ints;
  using Bytes = BytesOf<Base>;
  static constexpr bool kRescalesQuickly = false;

  NNSL_INLINE static Batch<Ints> widen(const uint8_t* source) {
    Batch<Ints> batch;
    NNSL_UNROLL for (size_t v = 0; v < 4; ++v) batch[v] =
        Base::loadBytes(source + v * Base::kLanes, Base::kLanes);
    return batch;
  }
  NNSL_INLINE static Bytes narrow(const Batch<Ints>& steps, int16_t zeroPoint) {
    return Bytes(shuffled<InOrder>(Ints(Base::collect(steps, zeroPoint)), Ints{}));
  }

  // One step of Newton's method doubles the estimate's 12 bits.
  NNSL_INLINE static Floats inverseRoot(Floats x) {
    const Floats guess = Base::estimateInverseRoot(x);
    const Floats excess = Base::multiplyAdd(splat<Floats>(-1.0f), x * guess, guess);
    return Base::multiplyAdd(guess, guess * -0.5f, excess);
  }

  // A shuffle can pick from only 16 bytes, and gives 0 for a negative index. So each 16 entries are
  // stored XORed with the 16 before them. Lowering the index by 16 for each shuffle, and XORing all
  // the results, then leaves the wanted entry. The top bit chooses between two such results.
  class Table {
   public:
    NNSL_INLINE explicit Table(const uint8_t* entries) {
      for (size_t part = 0; part < 16; ++part) {
        parts_[part] = loadWhole<__m128i>(entries + 16 * part);
        if (part % 8) parts_[part] ^= loadWhole<__m128i>(entries + 16 * (part - 1));
      }
    }
    NNSL_INLINE Bytes operator()(Bytes indexes) const {
      Bytes rest = indexes & 0x7f, low{}, high{};
      NNSL_UNROLL for (size_t part = 0; part < 8; ++part, rest -= 16) {
        low ^= Base::pick(parts_[part], rest);
        high ^= Base::pick(parts_[8 + part], rest);
      }
      return VectorOf<int8_t, kBatch<Base>>(indexes) < 0 ? high : low;
    }

   private:
    __m128i parts_[16];
  };

 private:
  // Packing leaves four bytes of each of the four vectors in each 128 bits.
  struct InOrder {
    static constexpr size_t source(size_t lane) {
      return lane % (Base::kLanes / 4) * 4 + lane / (Base::kLanes / 4);
    }
  };
};

}  // namespace
}  // namespace nnsl::cpu
