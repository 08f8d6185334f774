// Element-wise operations and reductions with their ranks folded to 4, and conversions.
#include "tflite/arithmetic.h"

#include "tflite/constants.h"
#include "tflite/movement.h"

namespace nnsl::tflite {
namespace {

using namespace types;

// Drops the axes on which `sizes` is 1, and merges neighbours of the same kind. `kinds` then has an
// entry for each axis that is left.
Dims mergedAxes(const Dims& sizes, Dims& kinds) {
  Dims merged, kept;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (kept.empty() || kept.back() != kinds[axis]) {
      merged.push_back(1);
      kept.push_back(kinds[axis]);
    }
    merged.back() *= sizes[axis];
  }
  kinds = kept;
  return merged;
}

// Gives two values shapes of a rank up to 4 that broadcast to the same elements as before.
void foldRanks(Value& a, Value& b, const Dims& dims) {
  constexpr int kRepeatsA = 1, kRepeatsB = 2;
  const Dims left = withRank(a.dims, dims.size()), right = withRank(b.dims, dims.size());
  Dims kinds;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    kinds.push_back((left[axis] == 1 ? kRepeatsA : 0) | (right[axis] == 1 ? kRepeatsB : 0));
  }
  const Dims merged = mergedAxes(dims, kinds);
  for (const auto& [side, repeats] : {std::pair(&a, kRepeatsA), std::pair(&b, kRepeatsB)}) {
    Dims own = merged;
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (kinds[axis] & repeats) own[axis] = 1;
    }
    *side = merged.size() <= kMaxOperandRank
                ? reshaped(*side, own)
                : reshaped(broadcastTo(*side, dims), operandDims(dims));
  }
}

Value unquantized(Op type, const Value& a, const Value& b) {
  NNSL_REQUIRE(a.type.is(kFloat | kInt32), "cannot compute with ", toString(a.type.code));
  return binary(type, a, b, a.type);
}

// NNAPI reduces no int32, so this combines the halves of an axis until one element is left.
Value reducedByHalving(Op type, Value x, int axis) {
  const Op combine = type == Op::REDUCE_PROD  ? Op::MUL
                     : type == Op::REDUCE_MAX ? Op::MAXIMUM
                     : type == Op::REDUCE_MIN ? Op::MINIMUM
                                              : Op::ADD;
  while (x.dims[axis] > 1) {
    const int64_t half = x.dims[axis] / 2;
    const Value pairs =
        unquantized(combine, sliced(x, axis, {0, half}), sliced(x, axis, {half, half}));
    x = concatenated({pairs, sliced(x, axis, {2 * half, x.dims[axis] % 2})}, axis);
  }
  return x;
}

Dims axesWhere(const Dims& kinds, int64_t kind) {
  Dims axes;
  for (size_t axis = 0; axis < kinds.size(); ++axis) {
    if (kinds[axis] == kind) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Value scalar(const Value& beside, double number) {
  return beside.builder->constant(beside.type, {}, {number});
}

Value unary(Op type, const Value& x, std::optional<Type> output, const Inputs& parameters) {
  Inputs inputs{reshaped(x, operandDims(x.dims))};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return reshaped(applied(type, inputs, output.value_or(x.type)), x.dims);
}

Value binary(Op type, const Value& a, const Value& b, const Type& output, int32_t activation) {
  const Dims dims = broadcastDims(a.dims, b.dims);
  if (countOf(dims) == 0) return a.builder->constant(output, dims, {});
  Inputs inputs{a, b};
  if (dims.size() > kMaxOperandRank) foldRanks(inputs[0].value, inputs[1].value, dims);
  const bool isFused = type == Op::ADD || type == Op::SUB || type == Op::MUL || type == Op::DIV;
  if (isFused) inputs.push_back(activation);
  return reshaped(applied(type, inputs, output), dims);
}

Value compared(Op type, const Value& a, const Value& b) { return binary(type, a, b, booleans()); }
Value compared(Op type, const Value& a, double number) {
  return compared(type, a, scalar(a, number));
}

Value selected(const Value& condition, const Value& ifTrue, const Value& ifFalse,
               std::optional<Type> output) {
  if (ifTrue.type.is(kBool)) {
    const Value otherwise = compared(Op::LOGICAL_AND, unary(Op::LOGICAL_NOT, condition), ifFalse);
    return compared(Op::LOGICAL_OR, compared(Op::LOGICAL_AND, condition, ifTrue), otherwise);
  }
  const Dims dims = broadcastDims(condition.dims, broadcastDims(ifTrue.dims, ifFalse.dims));
  Inputs inputs;
  // Booleans are costly to reshape, so they are broadcast as bytes in the final shape.
  const bool spreadsCondition = condition.count() != countOf(dims);
  const Value mask = spreadsCondition
                         ? toBooleans(broadcastTo(fromBooleans(condition, plainBytes()), dims))
                         : condition;
  for (const Value* value : {&mask, &ifTrue, &ifFalse}) {
    inputs.push_back(reshaped(broadcastTo(*value, dims), operandDims(dims)));
  }
  return reshaped(applied(Op::SELECT, inputs, output.value_or(ifTrue.type)), dims);
}

Value operator+(const Value& a, const Value& b) { return unquantized(Op::ADD, a, b); }
Value operator-(const Value& a, const Value& b) { return unquantized(Op::SUB, a, b); }
Value operator*(const Value& a, const Value& b) { return unquantized(Op::MUL, a, b); }
Value operator/(const Value& a, const Value& b) { return unquantized(Op::DIV, a, b); }
Value operator+(const Value& a, double number) { return a + scalar(a, number); }
Value operator*(const Value& a, double number) { return a * scalar(a, number); }

Value clamped(const Value& x, double low, double high) {
  return unquantized(Op::MINIMUM, unquantized(Op::MAXIMUM, x, scalar(x, low)), scalar(x, high));
}

Value signOf(const Value& x) {
  if (!x.type.is(kFloat)) return clamped(x, -1, 1);
  return fromBooleans(compared(Op::GREATER, x, 0), x.type) -
         fromBooleans(compared(Op::LESS, x, 0), x.type);
}

Value truncatedQuotient(const Value& a, const Value& b) {
  const Value magnitude = unary(Op::ABS, a) / unary(Op::ABS, b);
  return (a.type.is(kInt32) ? magnitude : unary(Op::FLOOR, magnitude)) * signOf(a) * signOf(b);
}

Value activated(const Value& x, int64_t activation) {
  constexpr int64_t kRelu = 1, kRelu1 = 2, kRelu6 = 3, kTanh = 4;
  const bool isInteger = x.type.is(kInt32);
  if (activation == 0) return x;
  if (activation == kRelu) return isInteger ? clamped(x, 0, INT32_MAX) : unary(Op::RELU, x);
  if (activation == kRelu1) return isInteger ? clamped(x, -1, 1) : unary(Op::RELU1, x);
  if (activation == kRelu6) return isInteger ? clamped(x, 0, 6) : unary(Op::RELU6, x);
  NNSL_REQUIRE(activation == kTanh && x.type.is(kFloat), "has a fused activation that NNAPI lacks");
  return unary(Op::TANH, x);
}

Value reduced(Op type, const Value& x, const Dims& axes, bool keepsDims,
              std::optional<Type> output) {
  Dims isReduced(x.rank(), 0), dims;
  for (const int64_t axis : axes) isReduced[x.axis(axis)] = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!isReduced[axis] || keepsDims) dims.push_back(isReduced[axis] ? 1 : x.dims[axis]);
  }
  const Type result = output.value_or(x.type);
  if (countOf(dims) == x.count()) return converted(reshaped(x, dims), result);
  if (x.count() == 0) {
    NNSL_REQUIRE(type == Op::REDUCE_SUM || type == Op::REDUCE_PROD, "reduces an empty tensor");
    return cast(x.builder->constant(floats(), dims, {type == Op::REDUCE_SUM ? 0. : 1.}), result);
  }
  if (x.type.is(kInt32)) {
    Value total = x;
    for (const int64_t axis : axesWhere(isReduced, 1)) total = reducedByHalving(type, total, axis);
    if (type == Op::MEAN) total = truncatedQuotient(total, scalar(x, x.count() / total.count()));
    return reshaped(total, dims);
  }
  Value input = x;
  if (x.rank() > kMaxOperandRank) input = reshaped(x, mergedAxes(x.dims, isReduced));
  if (input.rank() > kMaxOperandRank) {
    input = transposed(input, joined(axesWhere(isReduced, 0), axesWhere(isReduced, 1)));
    input = reshaped(input, {countOf(dims), x.count() / countOf(dims)});
    isReduced = {0, 1};
  }
  const Input keeps = type == Op::MEAN ? Input(int32_t{keepsDims}) : Input(keepsDims);
  return reshaped(applied(type, {input, axesWhere(isReduced, 1), keeps}, result), dims);
}

Value real(const Value& x) {
  if (x.type.is(kFloat32)) return x;
  if (x.isConstant()) return x.builder->dequantizedOnce(x, dequantizedConstant);
  if (x.type.is(kInt32))
    return unary(Op::CAST, x, floats()) * (x.type.scale > 0 ? x.type.scale : 1);
  return unary(x.type.is(kFloat16) ? Op::CAST : Op::DEQUANTIZE, x, floats());
}

Value converted(const Value& x, const Type& type) {
  if (x.type == type || (x.type.is(kInt32) && type.is(kInt32))) return x;
  NNSL_REQUIRE(x.type.is(kReal | kPerChannel) && type.is(kReal), "would turn a ",
               toString(x.type.code), " into a ", toString(type.code));
  if (type.is(kFloat32)) return real(x);
  if (type.is(kFloat16)) return unary(Op::CAST, real(x), type);
  return unary(Op::QUANTIZE, real(x), type);
}

Value reinterpreted(const Value& x, const Type& type) {
  if (!x.isConstant()) return x.type == type ? x : unary(Op::CAST, x, type);
  NNSL_REQUIRE(elementSize(x.type.code) == elementSize(type.code), "has a ", toString(x.type.code),
               " where it needs a ", toString(type.code));
  return {x.builder, type, x.dims, -1, x.data, x.expansion};
}

Value cast(const Value& x, const Type& type) {
  if (x.type.code == type.code) return type.is(kQuant8) ? reinterpreted(x, type) : x;
  // More NPUs select bytes than int32.
  if (x.type.is(kBool) && type.is(kInt32)) return cast(fromBooleans(x, plainBytes()), type);
  if (x.type.is(kBool)) return fromBooleans(x, type);
  if (type.is(kBool)) return toBooleans(x);
  // CAST takes int8 and int16 only to themselves, so those go through float32.
  if (x.type.is(kInt8 | kInt16)) return cast(real(reinterpreted(x, plainBytes(x.type.code))), type);
  if (!type.is(kQuant8)) return unary(Op::CAST, x, type);
  // NNAPI saturates where C wraps around. Float32 does that exactly for numbers up to 2^24.
  Value whole = cast(x, floats());
  if (x.type.is(kFloat)) {
    const auto positivePart = [](const Value& y) { return unary(Op::FLOOR, unary(Op::RELU, y)); };
    whole = positivePart(whole) - positivePart(unary(Op::NEG, whole));
  }
  const Value turns = unary(Op::FLOOR, (type.is(kInt8) ? whole + 128 : whole) * (1.0 / 256));
  return reinterpreted(converted(whole - turns * 256, plainBytes(type.code)), type);
}

Value fromBooleans(const Value& x, const Type& type) {
  const Value stored = x.builder->asStored(x);
  const auto all = [&](double number) { return x.builder->constant(type, stored.dims, {number}); };
  return reshaped(applied(Op::SELECT, {stored, all(1), all(0)}, type), x.dims);
}

Value toBooleans(const Value& x) { return compared(Op::NOT_EQUAL, x, 0); }

}  // namespace nnsl::tflite
