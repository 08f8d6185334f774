// The arithmetic of the operations that sum products of inputs 0 and 1, such as convolutions.
//
// A kernel is written once, over a class with a `Sum` type and two functions. `product` multiplies
// one element of each input, and `finish` turns a sum into an output element.
#pragma once

#include "backends/cpu/kernel.h"
#include "backends/cpu/quantized.h"
#include "backends/cpu/reference/elements.h"

namespace nnsl::cpu {

// Reads a layer's 8-bit weights as the floats that DEQUANTIZE would make of them. No model can give
// such weights to a float layer, but keepByteWeights() does.
class DequantizedWeights {
 public:
  explicit DequantizedWeights(const Tensor& weights)
      : weights_(weights), depth_(weights.count() / weights.shape[0]) {}
  float operator[](size_t index) const {
    return Quant8(weights_)[index] * weights_.scaleOf(index / depth_);
  }

 private:
  const Tensor& weights_;
  size_t depth_;
};

template <typename T, typename Right = const T*>
class RealProducts {
 public:
  using Sum = float;

  RealProducts(const KernelCall& call, Right right, const Tensor* bias, Activation activation)
      : left_(call.in(0).read<T>()),
        right_(right),
        bias_(bias ? bias->read<T>() : nullptr),
        output_(call.out().write<T>()),
        range_(realRange(activation)) {}

  Sum product(size_t left, size_t right) const { return float{left_[left]} * float{right_[right]}; }
  void finish(size_t index, size_t channel, Sum sum) const {
    output_[index] = T(range_.clamp(bias_ ? sum + bias_[channel] : sum));
  }

 private:
  const T* left_;
  Right right_;
  const T* bias_;
  T* output_;
  Range<float> range_;
};

// Sums wrap around in 32 bits, as they do in the tuned kernels' SIMD registers.
class QuantizedProducts {
 public:
  using Sum = uint32_t;

  QuantizedProducts(const KernelCall& call, const Tensor* bias, Activation activation)
      : left_(call.in(0)),
        right_(call.in(1)),
        output_(call.out()),
        bias_(bias ? bias->read<int32_t>() : nullptr),
        stage_(call.out(), activation),
        isPerChannel_(call.in(1).channels),
        roundsOnce_(roundsOnce(call)) {
    const size_t count = isPerChannel_ ? call.in(1).channels->scales.size() : 1;
    multipliers_ = call.scratch<Multiplier>(count);
    for (size_t i = 0; i < count; ++i) multipliers_[i] = productMultiplier(call, i);
  }

  Sum product(size_t left, size_t right) const { return left_[left] * right_[right]; }
  void finish(size_t index, size_t channel, Sum sum) const {
    const auto total = static_cast<int32_t>(bias_ ? sum + bias_[channel] : sum);
    const Multiplier& multiplier = multipliers_[isPerChannel_ ? channel : 0];
    output_.set(
        index, stage_(roundsOnce_ ? multiplier.applyRoundingOnce(total) : multiplier.apply(total)));
  }

 private:
  Quant8 left_, right_, output_;
  const int32_t* bias_;
  OutputStage stage_;
  bool isPerChannel_, roundsOnce_;
  Multiplier* multipliers_;
};

// Calls `kernel` with the arithmetic for the operation's type. `bias` may be null.
template <typename Kernel>
Result<void> withProducts(const KernelCall& call, const Tensor* bias, Activation activation,
                          Kernel kernel) {
  if (isQuant8(call.in(0).type)) {
    kernel(QuantizedProducts(call, bias, activation));
  } else if (call.in(0).type == OperandType::TENSOR_FLOAT16) {
    kernel(RealProducts<Half>(call, call.in(1).read<Half>(), bias, activation));
  } else if (elementSize(call.in(1).type) == 1) {
    kernel(RealProducts<float, DequantizedWeights>(call, DequantizedWeights(call.in(1)), bias,
                                                   activation));
  } else {
    kernel(RealProducts<float>(call, call.in(1).read<float>(), bias, activation));
  }
  return {};
}

}  // namespace nnsl::cpu
