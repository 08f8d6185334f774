// Computes each channel's multiplier, and which steps of the rescaling a layer needs.
#include "backends/cpu/tuned/matrix/epilogue.h"

#include "backends/cpu/quantized.h"

namespace nnsl::cpu {
namespace {

// Fills an array by repeating its first `period` entries.
template <typename T>
void repeat(std::vector<T>& values, size_t size) {
  const size_t period = values.size();
  values.resize(size, values[0]);
  for (size_t i = period; period > 1 && i < size; ++i) values[i] = values[i - period];
}

}  // namespace

Epilogue clampingEpilogue(const Tensor& output, Activation activation) {
  Epilogue epilogue{};
  epilogue.low = realRange(activation).low;
  epilogue.high = realRange(activation).high;
  if (isQuant8(output.type)) {
    const ByteCoding coding = codingOf(output);
    const Range<int32_t> range = quantizedRange(activation, output);
    epilogue.bytes = {coding, uint8_t(range.low + coding.flip), uint8_t(range.high + coding.flip)};
  }
  return epilogue;
}

// The loops load the multipliers in any case.
ChannelEpilogue ChannelEpilogue::keepingSums(size_t columns) {
  ChannelEpilogue kept;
  kept.epilogue_.keepsSums = true;
  kept.mantissas_ = kept.exponents_ = std::vector<int32_t>(columns + kMaxTileColumns);
  return kept;
}

ChannelEpilogue::ChannelEpilogue(const Operands& op, Activation activation, size_t columns)
    : epilogue_(clampingEpilogue(op.out(), activation)) {
  const Tensor& weights = op.in(1);
  if (elementSize(weights.type) > 1) return;
  const size_t distinct = weights.channels ? weights.channels->scales.size() : 1,
               size = columns + kMaxTileColumns;
  if (!isQuant8(op.out().type)) {
    weightScales_ = weights.channels ? weights.channels->scales : std::vector{weights.scale};
    repeat(weightScales_, size);
    return;
  }
  Rescaling& rescaling = epilogue_.rescaling;
  mantissas_.reserve(size);
  exponents_.reserve(size);
  for (size_t channel = 0; channel < distinct; ++channel) {
    const Multiplier multiplier = productMultiplier(op, channel);
    mantissas_.push_back(multiplier.mantissa);
    // A multiplier of 0 gives 0 with any exponent, and a negative exponent takes the faster path.
    exponents_.push_back(multiplier.mantissa ? multiplier.exponent : -1);
    rescaling.shiftsLeft |= exponents_.back() >= 0;
  }
  repeat(mantissas_, size);
  repeat(exponents_, size);
  rescaling.roundsOnce = roundsOnce(op) && !rescaling.shiftsLeft;
  rescaling.keepsNegatives =
      !rescaling.roundsOnce && epilogue_.bytes.low < epilogue_.bytes.coding.zeroPoint;
}

}  // namespace nnsl::cpu
