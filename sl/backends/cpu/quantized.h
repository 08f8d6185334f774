// Integer arithmetic that the reference and the tuned kernels must do alike, bit for bit.
#pragma once

#include "backends/cpu/requantize.h"
#include "ops/activation.h"

namespace nnsl::cpu {

// From a channel's sum of products to the output's steps. Inputs 0 and 1 are the factors.
inline Multiplier productMultiplier(const Operands& op, size_t channel) {
  return Multiplier::of(double{op.in(0).scale} * op.in(1).scaleOf(channel) / op.out().scale);
}

// TFLite's reference rounds a fully connected layer's results once, and all others twice. A step of
// difference grows from layer to layer, so we do the same.
inline bool roundsOnce(const Operands& op) { return op.type() == OperationType::FULLY_CONNECTED; }

// The last step of most 8-bit kernels.
struct OutputStage {
  int32_t zeroPoint;
  Range<int32_t> range;

  OutputStage(const Tensor& output, Activation activation)
      : zeroPoint(output.zeroPoint), range(quantizedRange(activation, output)) {}
  int32_t operator()(int32_t steps) const {
    return std::clamp(steps, range.low - zeroPoint, range.high - zeroPoint) + zeroPoint;
  }
};

// ADD and SUB bring both inputs to a common scale, with 20 bits to spare.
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

// From the sum of `count` inputs' steps to the stored mean. As in TFLite, the division is folded
// into the multiplier.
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
  int32_t operator()(int32_t sum) const { return stage_(multiplier_.apply(sum)); }

 private:
  Multiplier multiplier_;
  OutputStage stage_;
};

}  // namespace nnsl::cpu
