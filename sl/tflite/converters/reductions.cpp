// Converters for the operators that work along axes: reductions, searches and normalizations.
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

template <Op kType>
void reduce(Context& node) {
  const bool keepsDims = node.option("keep_dims");
  if (node.isConstant(1)) {
    const Value x = node.input();
    // TFLite accepts any axes for a scalar.
    return node.write(
        reduced(kType, x, x.rank() ? node.list(1) : Dims(), keepsDims, node.outputType()));
  }
  const Value axes = reshaped(node.input(1), {node.input(1).count()});
  node.writeAsDeclared(kType, {node.input(), axes,
                               kType == Op::MEAN ? Input(int32_t{keepsDims}) : Input(keepsDims)});
}

template <Op kType>
void findExtreme(Context& node) {
  Value x = node.input();
  if (x.type.is(types::kBool)) x = fromBooleans(x, plainBytes());
  int axis = x.axis(node.integer(1));
  const Dims dims = joined(subrange(x.dims, 0, axis), subrange(x.dims, axis + 1));
  if (x.rank() > kMaxOperandRank) {
    x = reshaped(x, aroundAxis(x.dims, axis));
    axis = 1;
  }
  node.write(reshaped(applied(kType, {x, axis}, integers()), dims));
}

// Of equal elements TFLite puts the earlier one first, and NNAPI the later one. So this searches
// the reversed rows, and turns the indexes back with a table, since NPUs are poor at int32.
void topK(Context& node) {
  const Value x = node.input();
  const Value rows = reversed(reshaped(x, operandDims(x.dims)), -1);
  const int64_t k = node.integer(1);
  const Values found = node.builder.add(Op::TOPK_V2, {rows, k}, {x.type, integers()});
  const Dims dims = withSize(x.dims, x.axis(-1), k);
  node.write(reshaped(found[0], dims), 0);
  node.write(reshaped(gathered(reversed(positionsAlong(x, x.size(-1)), 0), 0, found[1]), dims), 1);
}

// Each round adds the sums that end `reach` cells earlier, so the rounds are logarithmic in number.
void cumulativeSum(Context& node) {
  const Value x = node.input();
  const Dims three = aroundAxis(x.dims, x.axis(node.integer(1)));
  const auto shifted = [&](const Value& value, int64_t cells) {
    if (node.option("reverse")) cells = -cells;
    return padded(value, {0, cells, 0}, {0, -cells, 0});
  };
  Value sums = reshaped(x, three);
  if (node.option("exclusive")) sums = shifted(sums, 1);
  for (int64_t reach = 1; reach < three[1]; reach *= 2) sums = sums + shifted(sums, reach);
  node.write(reshaped(sums, x.dims));
}

void softmax(Context& node) {
  node.write(unary(Op::SOFTMAX, node.input(), node.outputType(), {node.realOption("beta")}));
}

void logSoftmax(Context& node) { node.write(unary(Op::LOG_SOFTMAX, node.input(), {}, {1.0f, -1})); }

void normalize(Context& node) {
  const Value unit = unary(Op::L2_NORMALIZATION, node.input(), node.outputType());
  node.write(activated(unit, node.option("fused_activation_function")));
}

void normalizeLocally(Context& node) {
  node.write(unary(Op::LOCAL_RESPONSE_NORMALIZATION, node.input(), {},
                   {node.option("radius"), node.realOption("bias"), node.realOption("alpha"),
                    node.realOption("beta")}));
}

void project(Context& node) {
  // TFLite's sparse kind is 1 and its dense kind 2. NNAPI's 1 is a deprecated sparse kind.
  const int64_t kind = node.option("type");
  NNSL_REQUIRE(kind == 1 || kind == 2, "is neither sparse nor dense");
  const Input weights = node.has(2) ? Input(node.input(2)) : Input::omitted(floats());
  node.write(applied(Op::LSH_PROJECTION,
                     {node.input(0), node.stored(1), weights, kind == 1 ? 3 : 2}, integers()));
}

}  // namespace

Converters reductionConverters() {
  return {
      {"ARG_MAX", findExtreme<Op::ARGMAX>},
      {"ARG_MIN", findExtreme<Op::ARGMIN>},
      {"CUMSUM", cumulativeSum},
      {"L2_NORMALIZATION", normalize},
      {"LOCAL_RESPONSE_NORMALIZATION", normalizeLocally},
      {"LOG_SOFTMAX", logSoftmax},
      {"LSH_PROJECTION", project},
      {"MEAN", reduce<Op::MEAN>},
      {"REDUCE_ALL", reduce<Op::REDUCE_ALL>},
      {"REDUCE_ANY", reduce<Op::REDUCE_ANY>},
      {"REDUCE_MAX", reduce<Op::REDUCE_MAX>},
      {"REDUCE_MIN", reduce<Op::REDUCE_MIN>},
      {"REDUCE_PROD", reduce<Op::REDUCE_PROD>},
      {"SOFTMAX", softmax},
      {"SUM", reduce<Op::REDUCE_SUM>},
      {"TOPK_V2", topK},
  };
}

}  // namespace nnsl::tflite
