#include <array>
#include <numeric>

#include "backends/cpu/quantized.h"
#include "backends/cpu/tuned/tuning.h"
#include "ops/arithmetic.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// What an element costs, in the units of Machine::tasksFor().
constexpr size_t kElementWork = 8;

Tuned combineFloats(const Machine& machine, FloatMap map, Activation activation) {
  return kernelOf([machine, map, range = realRange(activation)](const Call& call) {
    const float *left = call.in(0).read<float>(),
                *right = call.in(map == FloatMap::Add || map == FloatMap::Multiply).read<float>();
    machine.forRanges(call.out().count(), kElementWork, [&](size_t first, size_t end, size_t) {
      machine.kernels.combineFloats({map, left + first, right + first, end - first, range.low,
                                     range.high, call.out().write<float>() + first});
    });
  });
}

Tuned addBytes(const Operands& op, const Machine& machine, Activation activation) {
  const QuantizedSum terms(op);
  const size_t left = op.in(0).scale < op.in(1).scale, right = 1 - left;
  const Multiplier smaller = right ? terms.right : terms.left;
  const ByteSum sum{nullptr,
                    nullptr,
                    0,
                    codingOf(op.in(left)),
                    codingOf(op.in(right)),
                    {smaller.mantissa, terms.result.mantissa},
                    {smaller.exponent, terms.result.exponent},
                    clampingEpilogue(op.out(), activation).bytes,
                    nullptr};
  return kernelOf([=](const Call& call) {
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

// Asks the reference kernel once for each of the 256 inputs.
Tuned lookUpBytes(const Operands& op, const Machine& machine) {
  std::array<uint8_t, 256> inputs, table;
  std::iota(inputs.begin(), inputs.end(), 0);
  Tensor tensors[]{op.in(0), op.out()};
  tensors[0].data = inputs.data();
  tensors[1].data = table.data();
  tensors[0].shape = tensors[1].shape = {256};
  const Operation operation{op.type(), {0}, {1}};
  Workspace workspace;
  if (!referenceKernel(op.type())(Call({{tensors, 2}, operation}, workspace)).ok()) return nullptr;
  return kernelOf([machine, table](const Call& call) {
    machine.forRanges(call.out().count(), 4 * kElementWork, [&](size_t first, size_t end, size_t) {
      const uint8_t* input = call.in(0).read<uint8_t>();
      std::transform(input + first, input + end, call.out().write<uint8_t>() + first,
                     [entries = table.data()](uint8_t stored) { return entries[stored]; });
    });
  });
}

}  // namespace

Tuned tuneArithmetic(const Operands& op, const Machine& machine) {
  if (op.in(0).shape != op.in(1).shape) return nullptr;
  const Activation activation = decodeArithmetic(op)->activation;
  const bool adds = op.type() == Op::ADD;
  if (isQuant8(op.in(0).type)) return adds ? addBytes(op, machine, activation) : nullptr;
  return combineFloats(machine, adds ? FloatMap::Add : FloatMap::Multiply, activation);
}

Tuned tuneUnary(const Operands& op, const Machine& machine) {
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
