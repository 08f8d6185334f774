// The element-wise and line loops for 64-bit Arm. ../loops/batches.h describes the members of the
// struct.
#include "backends/cpu/tuned/isa/neon.h"

#include "backends/cpu/tuned/elements/loops/table.h"

namespace nnsl::cpu {
namespace {

struct NeonElements : Neon {
  using Bytes = BytesOf<Neon>;
  static constexpr bool kRescalesQuickly = true;

  NNSL_INLINE static Batch<Ints> spread(Bytes bytes) {
    const uint16x8_t low = vmovl_u8(vget_low_u8(bytes)), high = vmovl_high_u8(bytes);
    return {{Ints(vmovl_u16(vget_low_u16(low))), Ints(vmovl_high_u16(low)),
             Ints(vmovl_u16(vget_low_u16(high))), Ints(vmovl_high_u16(high))}};
  }
  NNSL_INLINE static Bytes collect(const Batch<Ints>& steps, int16_t zeroPoint) {
    const auto pack = [&](size_t first) NNSL_LAMBDA {
      return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(steps[first]), steps[first + 1]),
                        vdupq_n_s16(zeroPoint));
    };
    return vqmovun_high_s16(vqmovun_s16(pack(0)), pack(2));
  }
  NNSL_INLINE static Batch<Ints> widen(const uint8_t* source) {
    return spread(loadWhole<Bytes>(source));
  }
  NNSL_INLINE static Bytes narrow(const Batch<Ints>& steps, int16_t zeroPoint) {
    return collect(steps, zeroPoint);
  }

  // Each instruction looks in 64 entries, and leaves alone the lanes whose index is beyond them.
  class Table {
   public:
    NNSL_INLINE explicit Table(const uint8_t* entries)
        : first_(vld1q_u8_x4(entries)),
          second_(vld1q_u8_x4(entries + 64)),
          third_(vld1q_u8_x4(entries + 128)),
          fourth_(vld1q_u8_x4(entries + 192)) {}
    NNSL_INLINE Bytes operator()(Bytes indexes) const {
      const uint8x16_t low = vqtbx4q_u8(vqtbl4q_u8(first_, indexes), second_, indexes ^ 64);
      return vqtbx4q_u8(vqtbx4q_u8(low, third_, indexes ^ 128), fourth_, indexes ^ 192);
    }

   private:
    uint8x16x4_t first_, second_, third_, fourth_;
  };

  NNSL_INLINE static VectorOf<double, 2> loadDoubles(const float* source) {
    return vcvt_f64_f32(vld1_f32(source));
  }
  // FMAX would turn -0 into 0, and so change the sign of the infinity from a division by it.
  NNSL_INLINE static Floats clamp(Floats x, Floats low, Floats high) {
    return vminq_f32(greater(low, x), high);
  }
  NNSL_INLINE static Floats squareRoot(Floats x) { return vsqrtq_f32(x); }
  // Each step of Newton's method doubles the instruction's 8 bits.
  NNSL_INLINE static Floats refineInverseRoot(Floats x, Floats guess) {
    return guess * vrsqrtsq_f32(x * guess, guess);
  }
  NNSL_INLINE static Floats estimateInverseRoot(Floats x) {
    return refineInverseRoot(x, vrsqrteq_f32(x));
  }
  NNSL_INLINE static Floats inverseRoot(Floats x) {
    return refineInverseRoot(x, estimateInverseRoot(x));
  }
  NNSL_INLINE static Floats floor(Floats x) { return vrndmq_f32(x); }
  NNSL_INLINE static Ints nearest(Floats x) { return vcvtnq_s32_f32(x); }
  NNSL_INLINE static bool isAnySet(Ints mask) { return vmaxvq_u32(Words(mask)) != 0; }
};

}  // namespace

const ElementLoops kNeonElements = elementLoopsOf<NeonElements>(kPortableCopies);

}  // namespace nnsl::cpu
