// The list of element-wise operations.
#include "backends/cpu/elementwise.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

constexpr Op kElementwise[]{
    Op::ABS,        Op::ADD,      Op::DEQUANTIZE,  Op::DIV,           Op::ELU,        Op::EQUAL,
    Op::EXP,        Op::FLOOR,    Op::GREATER,     Op::GREATER_EQUAL, Op::HARD_SWISH, Op::LESS,
    Op::LESS_EQUAL, Op::LOG,      Op::LOGICAL_AND, Op::LOGICAL_NOT,   Op::LOGICAL_OR, Op::LOGISTIC,
    Op::MAXIMUM,    Op::MINIMUM,  Op::MUL,         Op::NEG,           Op::NOT_EQUAL,  Op::POW,
    Op::PRELU,      Op::QUANTIZE, Op::RELU,        Op::RELU1,         Op::RELU6,      Op::RSQRT,
    Op::SELECT,     Op::SIN,      Op::SQRT,        Op::SUB,           Op::TANH,
};

}  // namespace

bool isElementwise(const Operands& op) {
  // A cast to the same type only copies.
  if (op.type() == Op::CAST) return op.in(0).type != op.out().type;
  return std::find(std::begin(kElementwise), std::end(kElementwise), op.type()) !=
         std::end(kElementwise);
}

bool isReshape(Op type) {
  return type == Op::RESHAPE || type == Op::SQUEEZE || type == Op::EXPAND_DIMS;
}

size_t dataInputCount(const Operands& op) {
  if (isReshape(op.type())) return 1;
  return op.inputCount() - (isTensor(op.in(op.inputCount() - 1).type) ? 0 : 1);
}

std::optional<Activation> activationOf(Op type) {
  if (type == Op::RELU) return Activation::Relu;
  if (type == Op::RELU1) return Activation::Relu1;
  return type == Op::RELU6 ? std::optional(Activation::Relu6) : std::nullopt;
}

}  // namespace nnsl::cpu
