// Derives the maps' constants from the scales and zero points of 8-bit tensors.
#include "backends/cpu/tuned/elements/byte_arithmetic.h"

#include "backends/cpu/quantized.h"
#include "backends/cpu/tuned/tuning.h"
#include "ops/arithmetic.h"

namespace nnsl::cpu {
namespace {

// Returns the line that approximates a sum, whose inputs' steps count `weights` steps of the
// output. Rounding the two slopes costs up to 255 of kLineError, and the reference's own roundings
// less than 20.
std::optional<FixedLine> approximate(const double (&weights)[2], const ByteCoding (&codings)[2]) {
  // With fewer bits, too many sums would be too near a tie to tell.
  constexpr int kMostBits = 22, kFewestBits = 19;
  const double total = std::fabs(weights[0]) + std::fabs(weights[1]);
  FixedLine line{{}, 0, kMostBits};
  while (std::ldexp(total, line.shift) > 1.99 * (1 << kMostBits)) {
    if (--line.shift < kFewestBits) return std::nullopt;
  }
  int64_t offset = (1 << (line.shift - 1)) + kLineError;
  for (size_t side = 0; side < 2; ++side) {
    line.slopes[side] = std::lround(std::ldexp(weights[side], line.shift));
    offset -= int64_t{line.slopes[side]} * codings[side].zeroPoint;
  }
  line.offset = static_cast<int32_t>(offset);
  return line;
}

// Scales in a simple ratio make ties common, and the exact sum is then the quicker one.
bool hasManyTies(const FixedLine& line) {
  constexpr uint32_t kSamples = 512, kMostTies = 6;
  uint32_t ties = 0;
  for (uint32_t sample = 0; sample < kSamples; ++sample) {
    const uint32_t a = sample % 251, b = sample * sample / 7 % 241;
    const uint32_t sum = a * line.slopes[0] + b * line.slopes[1] + line.offset;
    ties += sum % (1u << line.shift) < 2 * kLineError;
  }
  return ties > kMostTies;
}

ByteMap byteSum(const Operands& op, MapConstants constants) {
  const QuantizedSum terms(op);
  const size_t larger = op.in(0).scale < op.in(1).scale ? 1 : 0;
  const Multiplier smaller = larger == 0 ? terms.right : terms.left;
  constants.multipliers[0] = {smaller.mantissa, smaller.exponent};
  constants.multipliers[1] = {terms.result.mantissa, terms.result.exponent};
  double weights[2];
  for (size_t side = 0; side < 2; ++side) {
    const size_t input = side ^ larger;
    constants.codings[side] = codingOf(op.in(input));
    constants.signs[side] = op.type() == OperationType::SUB && input == 1 ? -1 : 1;
    weights[side] = constants.signs[side] * double{op.in(input).scale} / op.out().scale;
  }
  const auto line = approximate(weights, constants.codings);
  const bool isQuick = line && !hasManyTies(*line);
  if (isQuick) constants.line = *line;
  return {isQuick ? Map::AddBytesQuickly : Map::AddBytes, constants, larger == 1};
}

}  // namespace

ByteMap byteArithmetic(const Operands& op) {
  MapConstants constants;
  const Range<int32_t> range = quantizedRange(decodeArithmetic(op)->activation, op.out());
  const ByteCoding coding = codingOf(op.out());
  constants.bytes = {coding, uint8_t(range.low + coding.flip), uint8_t(range.high + coding.flip)};
  if (op.type() != OperationType::MUL) return byteSum(op, constants);
  const Multiplier product = Multiplier::of(op.in(0).scale * op.in(1).scale / op.out().scale);
  constants.multipliers[1] = {product.mantissa, product.exponent};
  for (size_t side = 0; side < 2; ++side) constants.codings[side] = codingOf(op.in(side));
  return {Map::MultiplyBytes, constants};
}

ByteMap byteFunction(const uint8_t* table, const Tensor& input, const Tensor& output) {
  MapConstants constants;
  constants.table = table;
  constants.codings[0] = codingOf(input);
  const uint8_t inputFlip = constants.codings[0].flip, outputFlip = codingOf(output).flip;
  const auto result = [&](int value) { return uint8_t(table[value ^ inputFlip] ^ outputFlip); };
  const ByteOutput& bytes = constants.bytes = {{outputFlip, 0}, result(0), result(UINT8_MAX)};
  for (int value = 0; value <= UINT8_MAX; ++value) {
    if (result(value) != std::min<int>(std::max<int>(value, bytes.low), bytes.high))
      return {Map::LookUp, constants};
  }
  return {Map::ClampBytes, constants};
}

}  // namespace nnsl::cpu
