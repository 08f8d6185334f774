// Converters for StableHLO's operators, which models from JAX and PyTorch contain.
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

using namespace types;

// Several of them are one of TFLite's own under another name.
constexpr std::pair<const char*, const char*> kSynonyms[] = {
    {"STABLEHLO_ABS", "ABS"},         {"STABLEHLO_ADD", "ADD"},
    {"STABLEHLO_AND", "LOGICAL_AND"}, {"STABLEHLO_CONVERT", "CAST"},
    {"STABLEHLO_COSINE", "COS"},      {"STABLEHLO_DIVIDE", "DIV"},
    {"STABLEHLO_EXPONENTIAL", "EXP"}, {"STABLEHLO_FLOOR", "FLOOR"},
    {"STABLEHLO_LOG", "LOG"},         {"STABLEHLO_LOGISTIC", "LOGISTIC"},
    {"STABLEHLO_MAXIMUM", "MAXIMUM"}, {"STABLEHLO_MINIMUM", "MINIMUM"},
    {"STABLEHLO_MULTIPLY", "MUL"},    {"STABLEHLO_NEGATE", "NEG"},
    {"STABLEHLO_OR", "LOGICAL_OR"},   {"STABLEHLO_POWER", "POW"},
    {"STABLEHLO_RSQRT", "RSQRT"},     {"STABLEHLO_SELECT", "SELECT_V2"},
    {"STABLEHLO_SUBTRACT", "SUB"},    {"STABLEHLO_TANH", "TANH"},
};

void convertSynonym(Context& node) {
  for (const auto& [name, plain] : kSynonyms) {
    if (nameOf(node.node) == name) converterNamed(plain)(node);
  }
}

// Returns the axes up to `rank` that are in neither list.
Dims otherAxes(int rank, const Dims& some, const Dims& more = {}) {
  Dims rest;
  const Dims named = joined(some, more);
  for (int axis = 0; axis < rank; ++axis) {
    if (!std::count(named.begin(), named.end(), axis)) rest.push_back(axis);
  }
  return rest;
}

Dims sizesOf(const Value& x, const Dims& axes) {
  Dims sizes;
  for (const int64_t axis : axes) sizes.push_back(x.size(axis));
  return sizes;
}

// Moves each axis to the position that `targets` gives it, relative to the others.
Value sortedBy(const Value& x, const Dims& targets) {
  Dims order = ascending(targets.size());
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return targets[a] < targets[b]; });
  return transposed(x, order);
}

void broadcast(Context& node) {
  const Value x = node.input();
  const Dims targets = node.listOption("broadcast_dimensions");
  Dims aligned(node.declaredDims().size(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) aligned.at(targets.at(axis)) = x.dims[axis];
  node.write(broadcastTo(reshaped(sortedBy(x, targets), aligned), node.declaredDims()));
}

void clamp(Context& node) {
  const Value x = node.input(1);
  node.write(
      binary(Op::MINIMUM, binary(Op::MAXIMUM, x, node.input(0), x.type), node.input(2), x.type));
}

void compare(Context& node) {
  const std::vector<Op> directions{Op::EQUAL,   Op::NOT_EQUAL,  Op::GREATER_EQUAL,
                                   Op::GREATER, Op::LESS_EQUAL, Op::LESS};
  node.write(compared(directions.at(node.requiredOption("comparison_direction")), node.input(0),
                      node.input(1)));
}

void cubeRoot(Context& node) {
  const Value x = real(node.input());
  node.write(binary(Op::POW, unary(Op::ABS, x), scalar(x, 1.0 / 3), x.type) * signOf(x));
}

void remainder(Context& node) {
  const Value a = node.input(0), b = node.input(1);
  node.write(a - truncatedQuotient(a, b) * b);
}

void iota(Context& node) {
  const Dims& dims = node.declaredDims();
  const int axis = resolveAxis(node.requiredOption("iota_dimension"), dims.size());
  const Value positions = positionsAlong(node.builder.constant(integers(), {}, {0}), dims[axis],
                                         dims.size() - axis - 1);
  node.write(broadcastTo(cast(positions, node.outputType()), dims));
}

void slice(Context& node) {
  const Dims limits = node.listOption("limit_indices"), steps = node.listOption("strides");
  std::vector<Range> ranges;
  for (const int64_t start : node.listOption("start_indices")) {
    const int64_t step = steps.at(ranges.size());
    NNSL_REQUIRE(step > 0, "has the stride ", step);
    ranges.push_back({start, (limits.at(ranges.size()) - start + step - 1) / step, step});
  }
  node.write(sliced(node.input(), ranges));
}

Values startsFrom(const Context& node, size_t first) {
  Values starts;
  for (size_t input = first; input < node.inputCount(); ++input)
    starts.push_back(node.limit(input));
  return starts;
}

void pad(Context& node) {
  Value x = node.input();
  const Dims gaps = node.listOption("interior_padding");
  for (int axis = 0; axis < x.rank(); ++axis)
    x = dilated(x, axis, gaps.at(axis) + 1, node.input(1));
  // The C API's lists have a fixed length.
  const auto edge = [&](const char* name) { return subrange(node.listOption(name), 0, x.rank()); };
  node.write(padded(x, edge("edge_padding_low"), edge("edge_padding_high"), node.input(1)));
}

void dotProduct(Context& node) {
  Dims batches, free;
  const auto matrices = [&](size_t input, const char* batching, const char* contracting) {
    const Value x = node.input(input);
    const Dims outer = node.listOption(batching), inner = node.listOption(contracting);
    const Dims rest = otherAxes(x.rank(), outer, inner);
    batches = sizesOf(x, outer);
    free = joined(free, sizesOf(x, rest));
    return reshaped(transposed(x, joined(joined(outer, rest), inner)),
                    {countOf(batches), countOf(sizesOf(x, rest)), countOf(sizesOf(x, inner))});
  };
  const Value a = matrices(0, "lhs_batching_dimensions", "lhs_contracting_dimensions");
  const Value b = matrices(1, "rhs_batching_dimensions", "rhs_contracting_dimensions");
  NNSL_REQUIRE(joined(batches, free).size() == node.outputTensor().dims.size(),
               "lacks its options");
  node.write(reshaped(matrixProduct(a, b, false, true, node.outputType()), joined(batches, free)));
}

// Takes the gathers that pick one element along each indexed axis, as indexing in NumPy does.
void gather(Context& node) {
  Value x = node.input(), indexes = node.indexes(1);
  const Dims indexed = node.listOption("start_index_map"), sizes = node.listOption("slice_sizes");
  const Dims offsets = node.listOption("offset_dims");
  const int64_t vectorAxis = node.requiredOption("index_vector_dim");
  indexes =
      vectorAxis == indexes.rank()
          ? reshaped(indexes, joined(indexes.dims, {1}))
          : transposed(indexes, joined(otherAxes(indexes.rank(), {vectorAxis}), {vectorAxis}));
  Dims highest, dims = subrange(indexes.dims, 0, indexes.rank() - 1);
  for (const int64_t axis : indexed) {
    NNSL_REQUIRE(sizes.at(axis) == 1, "takes more than one element along an indexed axis");
    highest.push_back(x.size(axis) - 1);
  }
  const Dims rest = otherAxes(x.rank(), indexed);
  for (const int64_t axis : rest) x = sliced(x, axis, {0, sizes.at(axis)});
  indexes = binary(Op::MINIMUM, binary(Op::MAXIMUM, indexes, scalar(indexes, 0), integers()),
                   indexList(x, highest), integers());
  for (const int64_t axis : otherAxes(x.rank(), node.listOption("collapsed_slice_dims")))
    dims.push_back(sizes.at(axis));
  const Value slices =
      reshaped(gatheredSlices(transposed(x, joined(indexed, rest)), indexes), dims);
  node.write(sortedBy(slices, joined(otherAxes(slices.rank(), offsets), offsets)));
}

// How a reduction combines two elements, and the operation that does so along whole axes.
struct Combination {
  Op pairwise, reduction;
};

Combination combinationOf(const Context& node) {
  const Subgraph& body = node.scope.callee(node.requiredOption("body_subgraph_index"));
  const bool isPlain = node.inputCount() == 2 && body.nodes.size() == 1;
  std::string name = isPlain ? nameOf(body.nodes[0]) : "";
  for (const auto& [synonym, plain] : kSynonyms) {
    if (name == synonym) name = plain;
  }
  if (name == "ADD") return {Op::ADD, Op::REDUCE_SUM};
  if (name == "MUL") return {Op::MUL, Op::REDUCE_PROD};
  if (name == "MAXIMUM") return {Op::MAXIMUM, Op::REDUCE_MAX};
  if (name == "MINIMUM") return {Op::MINIMUM, Op::REDUCE_MIN};
  if (name == "LOGICAL_AND") return {Op::LOGICAL_AND, Op::REDUCE_ALL};
  NNSL_REQUIRE(name == "LOGICAL_OR",
               "has a body that is no sum, product, maximum, minimum, AND or OR");
  return {Op::LOGICAL_OR, Op::REDUCE_ANY};
}

void reduce(Context& node) {
  const Combination combination = combinationOf(node);
  const Value total =
      reduced(combination.reduction, node.input(), node.listOption("dimensions"), false);
  node.write(binary(combination.pairwise, total, reshaped(node.input(1), {}), total.type));
}

// Each of the combinations can be made along one axis after the other.
void reduceWindows(Context& node) {
  const Combination combination = combinationOf(node);
  Value x = node.input();
  NNSL_REQUIRE(!x.type.is(kQuant8), "is quantized");
  const Value start = reshaped(node.input(1), {});
  const auto entry = [&](const char* name, size_t index, int64_t fallback) {
    return node.listOption(name).empty() ? fallback : node.listOption(name).at(index);
  };
  Dims before, after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = dilated(x, axis, entry("base_dilations", axis, 1), start);
    before.push_back(entry("padding", 2 * axis, 0));
    after.push_back(entry("padding", 2 * axis + 1, 0));
  }
  x = padded(x, before, after, start);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = node.listOption("window_dimensions").at(axis);
    const int64_t stride = entry("window_strides", axis, 1),
                  dilation = entry("window_dilations", axis, 1);
    const int64_t slack = x.dims[axis] - (size - 1) * dilation - 1;
    NNSL_REQUIRE(size > 0 && stride > 0 && dilation > 0 && slack >= 0,
                 "has a window that does not fit its input");
    if (size == 1 && stride == 1) continue;
    const int64_t windows = slack / stride + 1;
    const Value cells = positionsAlong(x, windows, 1) * stride + positionsAlong(x, size) * dilation;
    x = reduced(combination.reduction, gathered(x, axis, cells), {axis + 1}, false);
  }
  node.write(binary(combination.pairwise, x, start, x.type));
}

}  // namespace

Converters stablehloConverters() {
  Converters converters{
      {"STABLEHLO_BROADCAST_IN_DIM", broadcast},
      {"STABLEHLO_CBRT", cubeRoot},
      {"STABLEHLO_CLAMP", clamp},
      {"STABLEHLO_COMPARE", compare},
      {"STABLEHLO_CONCATENATE",
       [](Context& node) {
         node.write(
             concatenated(node.inputs(), node.requiredOption("dimension"), node.outputType()));
       }},
      {"STABLEHLO_DOT_GENERAL", dotProduct},
      {"STABLEHLO_DYNAMIC_SLICE",
       [](Context& node) {
         node.write(slicedAt(node.input(), startsFrom(node, 1), node.listOption("slice_sizes")));
       }},
      {"STABLEHLO_DYNAMIC_UPDATE_SLICE",
       [](Context& node) {
         node.write(updatedAt(node.input(), startsFrom(node, 2), node.input(1)));
       }},
      {"STABLEHLO_GATHER", gather},
      {"STABLEHLO_IOTA", iota},
      {"STABLEHLO_PAD", pad},
      {"STABLEHLO_REDUCE", reduce},
      {"STABLEHLO_REDUCE_WINDOW", reduceWindows},
      {"STABLEHLO_REMAINDER", remainder},
      {"STABLEHLO_RESHAPE",
       [](Context& node) { node.write(reshaped(node.input(), node.declaredDims())); }},
      {"STABLEHLO_SLICE", slice},
      {"STABLEHLO_TRANSPOSE",
       [](Context& node) { node.write(transposed(node.input(), node.listOption("permutation"))); }},
  };
  for (const auto& synonym : kSynonyms) converters.emplace_back(synonym.first, convertSynonym);
  return converters;
}

}  // namespace nnsl::tflite
