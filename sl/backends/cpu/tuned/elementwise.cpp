// Tuned kernels for ADD and MUL without broadcasting, and for the activation functions.
#include <array>
#include <numeric>

#include "backends/cpu/quantized.h"
#include "backends/cpu/tuned/matrix/epilogue.h"
#include "backends/cpu/tuned/tuning.h"
#include "ops/arithmetic.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// The cost of one element, in the units of Machine::tasksFor().
constexpr size_t kElementWork = 8;

TunedKernelPtr combineFloats(const Machine& machine, FloatMap map, Activation activation) {
  return kernelOf([machine, map, range = realRange(activation)](const KernelCall& call) {
    // A function of one input gets that input on both sides.
    const bool isBinary = map == FloatMap::Add || map == FloatMap::Multiply;
    const float* left = call.in(0).read<float>();
    const float* right = call.in(isBinary ? 1 : 0).read<float>();
    machine.forRanges(call.out().count(), kElementWork, [&](size_t first, size_t end, size_t) {
      machine.kernels.combineFloats({map, left + first, right + first, end - first, range.low,
                                     range.high, call.out().write<float>() + first});
    });
  });
}

TunedKernelPtr addBytes(const Operands& op, const Machine& machine, Activation activation) {
  const QuantizedSum terms(op);
  // The loop wants the input with the larger scale on the left, where its multiplier is exactly
  // 1/2.
  const size_t left = op.in(0).scale < op.in(1).scale ? 1 : 0, right = 1 - left;
  const Multiplier smaller = right == 1 ? terms.right : terms.left;
  ByteSum sum{};
  sum.leftCoding = codingOf(op.in(left));
  sum.rightCoding = codingOf(op.in(right));
  sum.mantissas[0] = smaller.mantissa;
  sum.exponents[0] = smaller.exponent;
  sum.mantissas[1] = terms.result.mantissa;
  sum.exponents[1] = terms.result.exponent;
  sum.bytes = clampingEpilogue(op.out(), activation).bytes;
  return kernelOf([=](const KernelCall& call) {
    machine.forRanges(call.out().count(), 4 * kElementWork, [&](size_t first, size_t end, size_t) {
      ByteSum part = sum;
      part.left = call.in(left).read<uint8_t>() + first;
      part.right = call.in(right).read<uint8_t>() + first;
      part.output = call.out().write<uint8_t>() + first;
      part.count = end - first;
      machine.kernels.addBytes(part);
    });
  });
}

// An 8-bit function of one input becomes a lookup table, which the reference kernel fills in.
TunedKernelPtr lookUpBytes(const Operands& op, const Machine& machine) {
  std::array<uint8_t, 256> inputs, table;
  std::iota(inputs.begin(), inputs.end(), 0);
  Tensor tensors[]{op.in(0), op.out()};
  tensors[0].data = inputs.data();
  tensors[1].data = table.data();
  tensors[0].shape = tensors[1].shape = {256};
  const Operation operation{op.type(), {0}, {1}};
  Workspace workspace;
  if (!referenceKernel(op.type())(KernelCall({{tensors, 2}, operation}, workspace)).ok())
    return nullptr;
  return kernelOf([machine, table](const KernelCall& call) {
    machine.forRanges(call.out().count(), 4 * kElementWork, [&](size_t first, size_t end, size_t) {
      const uint8_t* input = call.in(0).read<uint8_t>();
      std::transform(input + first, input + end, call.out().write<uint8_t>() + first,
                     [entries = table.data()](uint8_t stored) { return entries[stored]; });
    });
  });
}

}  // namespace

TunedKernelPtr tuneArithmetic(const Operands& op, const Machine& machine) {
  if (op.in(0).shape != op.in(1).shape) return nullptr;
  const Activation activation = decodeArithmetic(op)->activation;
  const bool adds = op.type() == Op::ADD;
  if (isQuant8(op.in(0).type)) return adds ? addBytes(op, machine, activation) : nullptr;
  return combineFloats(machine, adds ? FloatMap::Add : FloatMap::Multiply, activation);
}

TunedKernelPtr tuneUnary(const Operands& op, const Machine& machine) {
  if (isQuant8(op.in(0).type)) return lookUpBytes(op, machine);
  switch (op.type()) {
    case Op::RELU:
      return combineFloats(machine, FloatMap::Clamp, Activation::Relu);
    case Op::RELU1:
      return combineFloats(machine, FloatMap::Clamp, Activation::Relu1);
    case Op::RELU6:
      return combineFloats(machine, FloatMap::Clamp, Activation::Relu6);
    case Op::LOGISTIC:
      return combineFloats(machine, FloatMap::Sigmoid, Activation::None);
    case Op::TANH:
      return combineFloats(machine, FloatMap::Tanh, Activation::None);
    case Op::HARD_SWISH:
      return combineFloats(machine, FloatMap::HardSwish, Activation::None);
    default:
      return nullptr;
  }
}

}  // namespace nnsl::cpu
