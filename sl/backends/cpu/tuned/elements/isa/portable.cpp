// The element-wise and line loops for any processor. ../loops/batches.h describes the members of
// the struct.
#include "backends/cpu/tuned/isa/portable.h"

#include "backends/cpu/tuned/elements/loops/table.h"

namespace nnsl::cpu {
namespace {

struct PortableElements : Portable {
  using Bytes = BytesOf<Portable>;
  static constexpr bool kRescalesQuickly = false;

  // Each lane holds four adjacent bytes, so shifts can take them apart and put them together.
  static Batch<Ints> spread(Bytes bytes) {
    const Words words = Words(bytes);
    return {
        {Ints(words & 0xff), Ints(words >> 8 & 0xff), Ints(words >> 16 & 0xff), Ints(words >> 24)}};
  }
  static Bytes collect(const Batch<Ints>& steps, int16_t zeroPoint) {
    const auto bytes = each(
        [=](Ints x) {
          return Words(clamped(x, splat<Ints>(-zeroPoint), splat<Ints>(UINT8_MAX - zeroPoint)) +
                       int32_t{zeroPoint});
        },
        steps);
    return Bytes(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | bytes[3] << 24);
  }
  static Batch<Ints> widen(const uint8_t* source) {
    return spread(shuffled<Transposed>(loadWhole<Bytes>(source), Bytes{}));
  }
  static Bytes narrow(const Batch<Ints>& steps, int16_t zeroPoint) {
    return shuffled<Transposed>(collect(steps, zeroPoint), Bytes{});
  }

  struct Table {
    const uint8_t* entries;

    explicit Table(const uint8_t* given) : entries(given) {}
    Bytes operator()(Bytes indexes) const {
      for (size_t lane = 0; lane < sizeof indexes; ++lane) indexes[lane] = entries[indexes[lane]];
      return indexes;
    }
  };

  static VectorOf<double, 2> loadDoubles(const float* source) {
    return VectorOf<double, 2>{source[0], source[1]};
  }
  static Floats clamp(Floats x, Floats low, Floats high) { return clamped(x, low, high); }
  static Floats squareRoot(Floats x) {
    for (size_t lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
  }
  static Floats estimateInverseRoot(Floats x) { return inverseRoot(x); }
  static Floats inverseRoot(Floats x) { return 1 / squareRoot(x); }
  NNSL_OUTLINE static Floats floor(Floats x) {
    for (size_t lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_floorf(x[lane]);
    return x;
  }
  static Ints nearest(Floats x) { return roundAway(magnitude(x) < 0x1p30f ? x : Floats{}); }
  static bool isAnySet(Ints mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }

 private:
  struct Transposed {
    static constexpr size_t source(size_t lane) { return lane % 4 * 4 + lane / 4; }
  };
};

}  // namespace

const ElementLoops kPortableElements = elementLoopsOf<PortableElements>(kPortableCopies);

}  // namespace nnsl::cpu
