// Translates element-wise operations into maps, with the arithmetic of their reference kernels.
//
// Whatever depends on only one 8-bit tensor, through however many operations, can have only 256
// results. The reference kernels compute those, and a lookup then takes the place of them all.
#include <map>
#include <numeric>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/reference/elements.h"
#include "backends/cpu/tuned/elements/byte_arithmetic.h"
#include "backends/cpu/tuned/elements/chain.h"
#include "backends/cpu/tuned/tuning.h"
#include "ops/arithmetic.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;
using Type = OperandType;

constexpr size_t kNone = ChainCode::kNone;
constexpr uint32_t kTableSize = 256;

struct Maps {
  Op type;
  Map ofFloats, ofInts = Map::AddInts;
};

constexpr Maps kMaps[]{
    {Op::ADD, Map::Add, Map::AddInts},
    {Op::SUB, Map::Subtract, Map::SubtractInts},
    {Op::MUL, Map::Multiply, Map::MultiplyInts},
    {Op::DIV, Map::Divide, Map::DivideInts},
    {Op::MAXIMUM, Map::Maximum, Map::MaximumOfInts},
    {Op::MINIMUM, Map::Minimum, Map::MinimumOfInts},
    {Op::ABS, Map::Abs, Map::AbsOfInts},
    {Op::NEG, Map::Negate, Map::NegateInts},
    {Op::POW, Map::Power},
    {Op::PRELU, Map::Prelu},
    {Op::FLOOR, Map::Floor},
    {Op::SQRT, Map::Sqrt},
    {Op::RSQRT, Map::Rsqrt},
    {Op::EXP, Map::Exp},
    {Op::LOG, Map::Log},
    {Op::SIN, Map::Sin},
    {Op::LOGISTIC, Map::Sigmoid},
    {Op::TANH, Map::Tanh},
    {Op::HARD_SWISH, Map::HardSwish},
    {Op::ELU, Map::Elu},
    {Op::RELU, Map::Clamp},
    {Op::RELU1, Map::Clamp},
    {Op::RELU6, Map::Clamp},
};

bool isScalarConstant(const Tensor& tensor) { return tensor.data && tensor.count() == 1; }

// Whether two 8-bit tensors' stored values are ordered as their real values are, and survive the
// way through floats. With an extreme scale the real values could overflow.
bool isInterchangeable(const Tensor& a, const Tensor& b) {
  return isQuant8(a.type) && a.type == b.type && isSameQuantization(a, b) && a.scale > 1e-30f &&
         a.scale < 1e30f;
}

MapConstants withCoding(const Tensor& tensor, float scale) {
  MapConstants constants;
  constants.factor = scale;
  constants.codings[0] = constants.bytes.coding = codingOf(tensor);
  return constants;
}

bool clamps(const MapConstants& constants) { return constants.low > -INFINITY; }

bool isHalf(const Tensor& tensor) { return tensor.type == Type::TENSOR_FLOAT16; }

MapConstants inHalves(MapConstants constants) {
  constants.isHalf = true;
  return constants;
}

class Lowering {
 public:
  Lowering(const ChainGraph& graph, const ElementLoops& loops) : graph_(graph), loops_(loops) {
    for (const Operands& op : graph.members) {
      const Operation& operation = op.operation();
      const size_t looked = isReshape(op.type()) ? kNone : lookUp(op);
      valueOf_[operation.outputs[0]] = looked != kNone ? looked : lower(op);
    }
    for (size_t position = 0; position < graph.whole.outputs.size(); ++position)
      code_.values[valueOf_.at(graph.whole.outputs[position])].output = position;
    removeUnusedInstructions();
  }

  ChainCode take() { return std::move(code_); }

 private:
  // A tensor's value for each of the stored values of the 8-bit value `root`.
  struct Table {
    size_t root;
    Tensor rootTensor;
    AlignedBuffer entries;
  };

  size_t addValue(ChainCode::Value value) {
    code_.values.push_back(std::move(value));
    return code_.values.size() - 1;
  }

  size_t emit(Map map, size_t elementSize, std::initializer_list<size_t> operands,
              const MapConstants& constants = {}) {
    ChainCode::Instruction instruction{
        map, constants, addValue({elementSize}), {kNone, kNone, kNone}};
    std::copy(operands.begin(), operands.end(), instruction.operands.begin());
    code_.instructions.push_back(instruction);
    return instruction.result;
  }

  // Returns the value that holds an input as it is stored.
  size_t stored(const Operands& op, size_t position) {
    const uint32_t tensor = op.operation().inputs[position];
    if (const auto known = valueOf_.find(tensor); known != valueOf_.end()) return known->second;
    const std::vector<uint32_t>& inputs = graph_.whole.inputs;
    const size_t input = std::find(inputs.begin(), inputs.end(), tensor) - inputs.begin();
    const size_t value = addValue({elementSize(op.in(position).type), input, nullptr,
                                   Broadcast(op.in(position).shape, op.out().shape)});
    // Another operation may broadcast the same tensor in another way.
    if (code_.values[value].broadcast.isWhole()) valueOf_[tensor] = value;
    return value;
  }

  // Returns the value that holds an input's real values as floats.
  size_t floats(const Operands& op, size_t position) {
    const Tensor& tensor = op.in(position);
    const size_t value = stored(op, position);
    if (tensor.type == Type::TENSOR_FLOAT32) {
      if (isScalarConstant(tensor)) scalars_[value] = *tensor.read<float>();
      return value;
    }
    const Map map = tensor.type == Type::TENSOR_FLOAT16 ? Map::HalvesToFloats
                    : tensor.type == Type::TENSOR_INT32 ? Map::IntsToFloats
                                                        : Map::Dequantize;
    const MapConstants constants = withCoding(tensor, tensor.channels ? 1 : tensor.scale);
    if (!tensor.data || code_.values[value].broadcast.isWhole())
      return emit(map, sizeof(float), {value}, constants);
    // A constant that is broadcast is converted only once.
    void* const converted = code_.storage.emplace_back(tensor.count() * sizeof(float)).data();
    loops_.map({map, constants, converted, tensor.count(), {{tensor.data}}});
    code_.values[value] = {sizeof(float), kNone, converted, code_.values[value].broadcast};
    return value;
  }

  // Converts real values to the type of an operation's output.
  size_t fromFloats(size_t value, const Tensor& output) {
    if (output.type == Type::TENSOR_FLOAT32) return value;
    if (output.type == Type::TENSOR_FLOAT16) return emit(Map::FloatsToHalves, 2, {value});
    return emit(Map::Quantize, 1, {value}, withCoding(output, output.scale));
  }

  // Finds the table of an operation's results, if it has one. Returns the value that looks them up,
  // or kNone if they are not bytes.
  size_t lookUp(const Operands& op) {
    const size_t count = dataInputCount(op);
    const auto isFixed = [&](size_t position) {
      return isScalarConstant(op.in(position)) &&
             (position > 0 || (count == 2 && !isScalarConstant(op.in(1))));
    };
    const Table* shared = nullptr;
    const Table* tables[3]{};
    for (size_t position = 0; position < count; ++position) {
      if (isFixed(position)) continue;
      const Table* const table = tables[position] = tableOf(op, position);
      if (!table || (shared && shared->root != table->root)) return kNone;
      shared = table;
    }
    Operation operation{op.type(), {}, {uint32_t(op.inputCount())}};
    std::vector<Tensor> tensors;
    alignas(float) uint8_t repeated[3][kTableSize * sizeof(float)];
    for (size_t position = 0; position < op.inputCount(); ++position) {
      operation.inputs.push_back(position);
      Tensor& tensor = tensors.emplace_back(op.in(position));
      if (position >= count) continue;
      const size_t size = elementSize(tensor.type);
      if (!tables[position]) {
        loops_.copy.plane({tensor.read<uint8_t>(), repeated[position], 1, kTableSize, size, 0, 0, 0,
                           ptrdiff_t(size)});
      }
      tensor.data = tables[position] ? tables[position]->entries.data() : repeated[position];
      tensor.shape = {kTableSize};
    }
    Tensor& output = tensors.emplace_back(op.out());
    output.shape = {kTableSize};
    Table table{shared->root, shared->rootTensor, AlignedBuffer(output.byteSize())};
    output.data = table.entries.data();
    Workspace workspace;
    // The parameters have been checked, and these kernels fail for no other reason.
    (void)referenceKernel(op.type())(KernelCall({tensors, operation}, workspace));
    const Table& kept = tables_[op.operation().outputs[0]] = std::move(table);
    if (elementSize(output.type) > 1) return kNone;
    const auto* const entries = static_cast<const uint8_t*>(
        std::memcpy(code_.storage.emplace_back(kTableSize).data(), output.data, kTableSize));
    const ByteMap function = byteFunction(entries, kept.rootTensor, output);
    return emit(function.map, 1, {kept.root}, function.constants);
  }

  // An 8-bit tensor that has no table yet becomes the root of new ones.
  const Table* tableOf(const Operands& op, size_t position) {
    const Tensor& tensor = op.in(position);
    const uint32_t index = op.operation().inputs[position];
    if (const auto known = tables_.find(index); known != tables_.end()) return &known->second;
    if (!isQuant8(tensor.type) || tensor.count() != op.out().count()) return nullptr;
    Table table{stored(op, position), tensor, AlignedBuffer(kTableSize)};
    std::iota(table.entries.data(), table.entries.data() + kTableSize, 0);
    return &(tables_[index] = std::move(table));
  }

  size_t lower(const Operands& op) {
    switch (op.type()) {
      case Op::RESHAPE:
      case Op::SQUEEZE:
      case Op::EXPAND_DIMS:
        // Nothing else reads the input, so its table can move.
        if (auto table = tables_.extract(op.operation().inputs[0])) {
          table.key() = op.operation().outputs[0];
          tables_.insert(std::move(table));
        }
        return stored(op, 0);
      case Op::EQUAL:
        return compare(op, Relation::Equal, 0);
      case Op::NOT_EQUAL:
        return compare(op, Relation::NotEqual, 0);
      case Op::LESS:
        return compare(op, Relation::Less, 0);
      case Op::LESS_EQUAL:
        return compare(op, Relation::LessEqual, 0);
      case Op::GREATER:
        return compare(op, Relation::Less, 1);
      case Op::GREATER_EQUAL:
        return compare(op, Relation::LessEqual, 1);
      case Op::LOGICAL_AND:
        return emit(Map::And, 1, {stored(op, 0), stored(op, 1)});
      case Op::LOGICAL_OR:
        return emit(Map::Or, 1, {stored(op, 0), stored(op, 1)});
      case Op::LOGICAL_NOT:
        return emit(Map::Not, 1, {stored(op, 0)});
      case Op::SELECT:
        return select(op);
      case Op::CAST:
        return cast(op);
      case Op::QUANTIZE:
        return isHalf(op.in(0)) ? emit(Map::Quantize, 1, {stored(op, 0)},
                                       inHalves(withCoding(op.out(), op.out().scale)))
                                : fromFloats(floats(op, 0), op.out());
      case Op::DEQUANTIZE:
        return dequantize(op);
      default:
        return compute(op);
    }
  }

  // `first` is the input that goes on the left of the relation.
  size_t compare(const Operands& op, Relation relation, size_t first) {
    MapConstants constants;
    constants.relation = relation;
    const Type type = op.in(0).type;
    Map map = type == Type::TENSOR_INT32 ? Map::CompareInts : Map::CompareFloats;
    if (type == Type::TENSOR_BOOL8 || isInterchangeable(op.in(0), op.in(1)))
      map = Map::CompareBytes;
    if (isQuant8(type)) constants.codings[0] = codingOf(op.in(0));
    // Every byte but 0 is true.
    if (type == Type::TENSOR_BOOL8) constants.bytes.high = 1;
    constants.isHalf = isHalf(op.in(0));
    const auto side = [&](size_t position) {
      return isQuant8(type) && map == Map::CompareFloats ? floats(op, position)
                                                         : stored(op, position);
    };
    return emit(map, 1, {side(first), side(1 - first)}, constants);
  }

  size_t select(const Operands& op) {
    const Tensor& output = op.out();
    if (output.type == Type::TENSOR_FLOAT16) {
      return fromFloats(emit(Map::SelectWords, 4, {stored(op, 0), floats(op, 1), floats(op, 2)}),
                        output);
    }
    const auto choice = [&](size_t position) {
      return isSameQuantization(op.in(position), output) ? stored(op, position)
                                                         : fromFloats(floats(op, position), output);
    };
    return emit(isQuant8(output.type) ? Map::SelectBytes : Map::SelectWords,
                elementSize(output.type), {stored(op, 0), choice(1), choice(2)});
  }

  // CAST converts the stored numbers, whatever their scale.
  size_t cast(const Operands& op) {
    const Type from = op.in(0).type, to = op.out().type;
    const bool isFromFloats = types::kFloat.contains(from);
    size_t value = isFromFloats ? floats(op, 0) : stored(op, 0);
    if (types::kFloat.contains(to)) {
      if (!isFromFloats)
        value = emit(isQuant8(from) ? Map::Dequantize : Map::IntsToFloats, 4, {value});
      return fromFloats(value, op.out());
    }
    if (from != Type::TENSOR_INT32)
      value = emit(isFromFloats ? Map::FloatsToInts : Map::BytesToInts, 4, {value});
    return to == Type::TENSOR_INT32 ? value : emit(Map::IntsToBytes, 1, {value});
  }

  size_t dequantize(const Operands& op) {
    const Tensor& input = op.in(0);
    if (!input.channels) {
      return isHalf(op.out()) ? emit(Map::Dequantize, 2, {stored(op, 0)},
                                     inHalves(withCoding(input, input.scale)))
                              : floats(op, 0);
    }
    Shape shape;
    for (uint32_t axis = input.channels->axis; axis < input.shape.rank(); ++axis)
      shape.append(axis == input.channels->axis ? input.shape[axis] : 1);
    const size_t scales = addValue(
        {sizeof(float), kNone, input.channels->scales.data(), Broadcast(shape, input.shape)});
    return fromFloats(emit(Map::Multiply, sizeof(float), {floats(op, 0), scales}), op.out());
  }

  // Lowers the operations that kMaps lists.
  size_t compute(const Operands& op) {
    const Op type = op.type();
    const Maps& maps = *std::find_if(std::begin(kMaps), std::end(kMaps),
                                     [&](const Maps& each) { return each.type == type; });
    const bool isBinary = dataInputCount(op) == 2, isArithmetic = isBinary && op.inputCount() > 2;
    if (op.out().type == Type::TENSOR_INT32)
      return emit(maps.ofInts, 4, {stored(op, 0), isBinary ? stored(op, 1) : kNone});
    if (isQuant8(op.out().type) && isArithmetic) {
      const auto [map, constants, swapsInputs] = byteArithmetic(op);
      return emit(map, 1, {stored(op, swapsInputs), stored(op, !swapsInputs)}, constants);
    }
    if ((type == Op::MAXIMUM || type == Op::MINIMUM) && isInterchangeable(op.in(0), op.out()) &&
        isInterchangeable(op.in(1), op.out())) {
      return emit(type == Op::MAXIMUM ? Map::MaximumOfBytes : Map::MinimumOfBytes, 1,
                  {stored(op, 0), stored(op, 1)}, withCoding(op.out(), 1));
    }
    const Range<float> range =
        realRange(isArithmetic ? decodeArithmetic(op)->activation
                               : activationOf(type).value_or(Activation::None));
    MapConstants constants;
    constants.low = range.low;
    constants.high = range.high;
    if (type == Op::ELU) constants.factor = op.real(1);
    const float exponent = type == Op::POW && isScalarConstant(op.in(1)) ? load(op.in(1), 0) : 0;
    if (exponent == 2 || exponent == 3) {
      const size_t base = floats(op, 0), square = emit(Map::Multiply, 4, {base, base});
      return fromFloats(exponent == 2 ? square : emit(Map::Multiply, 4, {square, base}), op.out());
    }
    if (isHalf(op.out()))
      return emit(maps.ofFloats, 2, {stored(op, 0), isBinary ? stored(op, 1) : kNone},
                  inHalves(constants));
    const size_t a = floats(op, 0);
    return fromFloats(combine(maps.ofFloats, a, isBinary ? floats(op, 1) : kNone, constants),
                      op.out());
  }

  // Emits a map of floats, or one that also does the work of the instruction before it.
  size_t combine(Map map, size_t a, size_t b, const MapConstants& constants) {
    for (const ChainCode::Instruction& before : code_.instructions) {
      if ((before.result != a && before.result != b) || clamps(constants)) continue;
      const size_t other = before.result == a ? b : a;
      const auto [x, y, unused] = before.operands;
      if (map == Map::Multiply && before.map == Map::Sigmoid && isReadOnce(before.result))
        return gate(other, x);
      if (map == Map::Multiply && a == b && before.map == Map::Subtract &&
          !clamps(before.constants) && isReadOnce(a, 2))
        return emit(Map::SquaredDifference, 4, {x, y});
      if (map == Map::Add && before.map == Map::Multiply && !clamps(before.constants))
        return multiplyAdd(x, y, other);
    }
    return emit(map, 4, {a, b}, constants);
  }

  // Returns the instruction that computes a value, if it is this map.
  const ChainCode::Instruction* sourceOf(size_t value, Map map) const {
    for (const ChainCode::Instruction& each : code_.instructions) {
      if (each.result == value && each.map == map) return &each;
    }
    return nullptr;
  }

  // Emits x * sigmoid(logit). In a GELU the logit is x times a polynomial of x's square, which may
  // be scaled and clamped, and all of that is one map.
  size_t gate(size_t x, size_t logit) {
    const auto isSquare = [&](size_t value) {
      const auto* square = sourceOf(value, Map::Multiply);
      return square && square->operands[0] == x && square->operands[1] == x &&
             !clamps(square->constants);
    };
    const auto* product = sourceOf(logit, Map::Multiply);
    const auto* polynomial = product && product->operands[0] == x && !clamps(product->constants)
                                 ? sourceOf(product->operands[1], Map::Polynomial)
                                 : nullptr;
    if (!polynomial) return emit(Map::Gate, 4, {x, logit});
    MapConstants constants = polynomial->constants;
    size_t argument = polynomial->operands[0];
    if (const auto* scaling = sourceOf(argument, Map::Multiply);
        scaling && scalars_.count(scaling->operands[1])) {
      constants.factor = scalars_[scaling->operands[1]];
      constants.low = scaling->constants.low;
      constants.high = scaling->constants.high;
      argument = scaling->operands[0];
    }
    return isSquare(argument) ? emit(Map::PolynomialGate, 4, {x}, constants)
                              : emit(Map::Gate, 4, {x, logit});
  }

  // Steps of Horner's rule with constant coefficients, as in a GELU, join into one polynomial.
  size_t multiplyAdd(size_t a, size_t b, size_t c) {
    for (const auto& [factor, x] : {std::pair(a, b), std::pair(b, a)}) {
      std::vector<float> terms = termsOf(factor, x);
      if (terms.empty() || !scalars_.count(c)) continue;
      terms.push_back(scalars_[c]);
      float* const kept = code_.storage.emplace_back(terms.size() * sizeof(float)).as<float>();
      std::copy(terms.begin(), terms.end(), kept);
      MapConstants constants;
      constants.coefficients = kept;
      constants.degree = terms.size() - 1;
      return emit(Map::Polynomial, 4, {x}, constants);
    }
    return emit(Map::MultiplyAdd, 4, {a, b, c});
  }

  // Returns a value's coefficients as a polynomial of `x`, or none if it is no such thing.
  std::vector<float> termsOf(size_t value, size_t x) const {
    if (const auto scalar = scalars_.find(value); scalar != scalars_.end()) return {scalar->second};
    const auto* polynomial = sourceOf(value, Map::Polynomial);
    if (!polynomial || polynomial->operands[0] != x) return {};
    const MapConstants& constants = polynomial->constants;
    return {constants.coefficients, constants.coefficients + constants.degree + 1};
  }

  // Whether a value is needed for only one operation, which reads it `times` times, so that nothing
  // computes it twice.
  bool isReadOnce(size_t value, size_t times = 1) const {
    const auto holdsIt = [&](uint32_t tensor) {
      const auto known = valueOf_.find(tensor);
      return known != valueOf_.end() && known->second == value;
    };
    size_t reads = std::count_if(graph_.whole.outputs.begin(), graph_.whole.outputs.end(), holdsIt);
    for (const Operands& op : graph_.members)
      reads += std::count_if(op.operation().inputs.begin(), op.operation().inputs.end(), holdsIt);
    return reads == times;
  }

  void removeUnusedInstructions() {
    std::vector<bool> isUsed(code_.values.size());
    std::vector<ChainCode::Instruction> kept;
    for (auto each = code_.instructions.rbegin(); each != code_.instructions.rend(); ++each) {
      if (!isUsed[each->result] && code_.values[each->result].output == kNone) continue;
      for (const size_t operand : each->operands) {
        if (operand != kNone) isUsed[operand] = true;
      }
      kept.push_back(*each);
    }
    code_.instructions = {kept.rbegin(), kept.rend()};
  }

  const ChainGraph& graph_;
  const ElementLoops& loops_;
  ChainCode code_;
  // Both are by the index of a tensor.
  std::map<uint32_t, size_t> valueOf_;
  std::map<uint32_t, Table> tables_;
  // The values that are one constant float, by their index.
  std::map<size_t, float> scalars_;
};

}  // namespace

ChainCode lowerChain(const ChainGraph& graph, const ElementLoops& loops) {
  return Lowering(graph, loops).take();
}

}  // namespace nnsl::cpu
