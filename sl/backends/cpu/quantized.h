// The 8-bit arithmetic that the reference and the tuned kernels share, so that they agree bit for
// bit. A quantized number minus its zero point is called its `steps` throughout the CPU kernels.
#pragma once

#include "backends/cpu/requantize.h"
#include "ops/activation.h"

namespace nnsl::cpu {

// Returns the factor that rescales one channel's sum of products of inputs 0 and 1 to the output's
// scale.
inline Multiplier productMultiplier(const Operands& op, size_t channel) {
  return Multiplier::of(double{op.in(0).scale} * op.in(1).scaleOf(channel) / op.out().scale);
}

// TFLite's reference kernels round once when they rescale a fully connected layer, and twice
// everywhere else. A difference of one step grows from layer to layer, so nnsl does the same.
inline bool roundsOnce(const Operands& op) { return op.type() == OperationType::FULLY_CONNECTED; }

// The last stage of most 8-bit kernels: it applies the activation's clamp, and adds the zero point.
struct OutputStage {
  int32_t zeroPoint;
  Range<int32_t> range;

  OutputStage(const Tensor& output, Activation activation)
      : zeroPoint(output.zeroPoint), range(quantizedRange(activation, output)) {}
  int32_t operator()(int32_t steps) const {
    return std::clamp(steps, range.low - zeroPoint, range.high - zeroPoint) + zeroPoint;
  }
};

// The arithmetic of a quantized ADD or SUB. Both inputs are shifted left by 20 bits for precision,
// and rescaled to a common scale. Their sum is then rescaled to the output's.
struct QuantizedSum {
  static constexpr int kHeadroom = 20;
  int32_t leftZero, rightZero;
  Multiplier left, right, result;

  explicit QuantizedSum(const Operands& op)
      : leftZero(op.in(0).zeroPoint), rightZero(op.in(1).zeroPoint) {
    const double common = 2.0 * std::max(op.in(0).scale, op.in(1).scale);
    left = Multiplier::of(op.in(0).scale / common);
    right = Multiplier::of(op.in(1).scale / common);
    result = Multiplier::of(common / ((1 << kHeadroom) * double{op.out().scale}));
  }
  int32_t leftTerm(int32_t stored) const {
    return left.apply((stored - leftZero) * (1 << kHeadroom));
  }
  int32_t rightTerm(int32_t stored) const {
    return right.apply((stored - rightZero) * (1 << kHeadroom));
  }
};

// Turns the sum of the steps of `count` inputs into their stored mean. As in TFLite, the division
// by `count` is folded into the multiplier.
class QuantizedMean {
 public:
  QuantizedMean(const Operands& op, size_t count)
      : multiplier_(Multiplier::of(double{op.in(0).scale} / op.out().scale)),
        stage_(op.out(), Activation::None) {
    const int shift = std::min(std::ilogb(double(count)), 31 + multiplier_.exponent);
    multiplier_.mantissa =
        static_cast<int32_t>((int64_t{multiplier_.mantissa} << shift) / int64_t(count));
    multiplier_.exponent -= shift;
  }
  Multiplier multiplier() const { return multiplier_; }
  int32_t operator()(int32_t sum) const { return stage_(multiplier_.apply(sum)); }

 private:
  Multiplier multiplier_;
  OutputStage stage_;
};

}  // namespace nnsl::cpu
