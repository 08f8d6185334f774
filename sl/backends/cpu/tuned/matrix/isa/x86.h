// What AVX2 and AVX-512 share: each lane holds a pair of int16 factors, or with VNNI a quad of
// bytes.
// ../loops/steps.h describes the members of the struct.
#pragma once

#include "backends/cpu/tuned/matrix/loops/table.h"

namespace nnsl::cpu {
namespace {

// `Base` supplies the instructions of its vector size.
template <typename Base>
struct X86Matrix : Base {
  using Ints = typename Base::Ints;
  static constexpr DotForm kDotForm = DotForm::Pairs;
  static constexpr bool kSchedulesInOrder = false;

  NNSL_INLINE static Ints loadFactors(const uint8_t* source) { return loadWhole<Ints>(source); }
  NNSL_INLINE static Ints splatFactors(const uint8_t* source) {
    return splat<Ints>(loadWhole<int32_t>(source));
  }
  NNSL_INLINE static Ints widenFactors(const uint8_t* source, uint8_t zeroPoint) {
    return Ints(Base::loadShorts(source) - int16_t{zeroPoint});
  }
  NNSL_INLINE static void storeFactors(uint8_t* target, Ints factors) {
    storeWhole(target, factors);
  }
};

}  // namespace
}  // namespace nnsl::cpu
