// Validating, folding and recording operations, and making a draft of them.
#include "tflite/builder.h"

#include <numeric>

#include "backends/cpu/kernel.h"
#include "model/model.h"
#include "model/subgraphs.h"
#include "ops/registry.h"
#include "tflite/arithmetic.h"
#include "tflite/constants.h"

namespace nnsl::tflite {
namespace {

template <typename T>
Value scalarOf(OperandType code, T number) {
  return {nullptr, {code}, {}, -1, Bytes::copyOf(&number, sizeof number)};
}

int32_t narrowed(int64_t number) {
  NNSL_REQUIRE(number >= INT32_MIN && number <= INT32_MAX, "has the constant ", number,
               ", which does not fit in 32 bits");
  return static_cast<int32_t>(number);
}

Dims dimsOf(const Shape& shape) { return {shape.begin(), shape.end()}; }

void check(Op type, const Result<void>& result) {
  NNSL_REQUIRE(result.ok(), "does not fit NNAPI's ", toString(type), ": ", result.error().message);
}

Shape shapeOf(const Dims& dims) {
  NNSL_REQUIRE(dims.size() <= kMaxRank, "has a tensor of rank ", dims.size(),
               ", above the limit of ", kMaxRank);
  countOf(dims);
  Shape shape;
  for (const int64_t size : dims) shape.append(size);
  return shape;
}

const ChannelQuant* channelsOf(const Type& type) {
  if (!type.is(types::kPerChannel)) return nullptr;
  NNSL_REQUIRE(type.channels, "lacks the scales of a tensor's channels");
  return type.channels.get();
}

int64_t bitsOf(double number) {
  int64_t bits;
  std::memcpy(&bits, &number, sizeof bits);
  return bits;
}

int64_t addressOf(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }

Dims keyOf(const Value& constant) {
  const Type& type = constant.type;
  const void* const identity = constant.expansion
                                   ? static_cast<const void*>(constant.expansion.get())
                                   : constant.data.data();
  return joined({addressOf(identity), static_cast<int64_t>(type.code), bitsOf(type.scale),
                 type.zeroPoint, addressOf(type.channels.get())},
                constant.dims);
}

// Returns the input of a CAST or a DEQUANTIZE that computes `reals`, if NNAPI allows one.
std::optional<Operand> storedForm(const Expansion& expansion, const Operand& reals) {
  const Value& stored = expansion.stored();
  const Dims dims = dimsOf(reals.shape);
  if (reals.type != floats().code || dims.size() > kMaxOperandRank ||
      (stored.type.channels && stored.dims != dims)) {
    return std::nullopt;
  }
  Operand operand = describe(stored, dims);
  if (!validateOperandType(operand.type, operand.shape, operand.scale, operand.zeroPoint).ok())
    return std::nullopt;
  return operand;
}

// An operation with a table of only its own operands, as validation and the kernels want it.
struct Trial {
  Trial(Op type, const Inputs& given, const std::vector<Type>& outputs)
      : inputs(given),
        operation{type, std::vector<uint32_t>(given.size()),
                  std::vector<uint32_t>(outputs.size())} {
    std::iota(operation.inputs.begin(), operation.inputs.end(), 0);
    std::iota(operation.outputs.begin(), operation.outputs.end(), inputs.size());
    tensors.reserve(inputs.size() + outputs.size());
    for (const auto& [value, isOmitted] : inputs) {
      const Shape shape = value.dims.empty() ? Shape{1} : shapeOf(value.dims);
      nnsl::Tensor& tensor =
          addTensor(value.type, isTensor(value.type.code) && !isOmitted ? shape : Shape());
      tensor.data = const_cast<uint8_t*>(value.data.data());
      tensor.omitted = isOmitted;
    }
    for (const Type& output : outputs) addTensor(output, {});
  }

  nnsl::Tensor& addTensor(const Type& type, const Shape& shape) {
    check(operation.type, validateOperandType(type.code, shape, type.scale, type.zeroPoint));
    return tensors.emplace_back(
        nnsl::Tensor{type.code, shape, type.scale, type.zeroPoint, channelsOf(type)});
  }

  void expand(size_t position) {
    tensors[position].data = const_cast<uint8_t*>(inputs[position].value.bytes().data());
  }

  Operands view() const { return {tensors, operation}; }

  const Form& validate() const {
    const auto form = validateOperation(view());
    if (!form.ok()) check(operation.type, form.error());
    check(operation.type, checkOperands(view(), **form));
    return **form;
  }

  // Gives the outputs their shapes, and checks the operation again with them.
  void inferShapes(const Dims* declared) {
    const Form& form = validate();
    bool lacksParameter = false;
    for (size_t position = 0; position < operation.inputs.size(); ++position) {
      if (!isParameter(view(), form, position)) continue;
      expand(position);
      if (inputs[position].value.isConstant()) continue;
      NNSL_REQUIRE(declared, "needs a constant for the ", inputSpec(view(), form, position).name);
      lacksParameter = true;
    }
    std::vector<Shape> shapes(operation.outputs.size());
    if (lacksParameter) {
      shapes[0] = shapeOf(withRank(*declared, 1));
    } else {
      check(operation.type, inferOutputShapes(view(), form, shapes));
    }
    for (size_t position = 0; position < shapes.size(); ++position) {
      tensors[operation.outputs[position]].shape = shapes[position];
    }
    validate();
  }

  // Computes the outputs with the reference kernel.
  std::vector<Bytes> fold() {
    for (size_t position = 0; position < inputs.size(); ++position) expand(position);
    std::vector<Bytes> results;
    bool isEmpty = true;
    for (const uint32_t index : operation.outputs) {
      nnsl::Tensor& tensor = tensors[index];
      results.push_back(allocate(tensor.type, tensor.count(), tensor.data));
      isEmpty &= tensor.count() == 0;
    }
    cpu::Workspace workspace;
    if (!isEmpty) check(operation.type, cpu::referenceKernel(operation.type)({view(), workspace}));
    return results;
  }

  const Inputs& inputs;
  Operation operation;
  std::vector<nnsl::Tensor> tensors;
};

}  // namespace

Input::Input(bool flag) : value(scalarOf(OperandType::BOOL, uint8_t{flag})) {}
Input::Input(float number) : value(scalarOf(OperandType::FLOAT32, number)) {}
Input::Input(int32_t number) : value(scalarOf(OperandType::INT32, number)) {}
Input::Input(int64_t number) : Input(narrowed(number)) {}

Input::Input(const Dims& list) {
  value.type = integers();
  value.dims = {static_cast<int64_t>(list.size())};
  value.data = encode(value.type.code, list.size(), {list.begin(), list.end()});
}

Input Input::omitted(Type type) {
  Input input(Value{nullptr, std::move(type), {}, -1, {}});
  input.isOmitted = true;
  return input;
}

Operand describe(const Value& value, const Dims& dims) {
  Operand operand;
  operand.type = value.type.code;
  operand.shape = shapeOf(dims);
  operand.scale = value.type.scale;
  operand.zeroPoint = value.type.zeroPoint;
  if (const ChannelQuant* channels = channelsOf(value.type)) operand.channels = *channels;
  operand.lifetime = value.isConstant() ? Lifetime::Constant : Lifetime::Temporary;
  operand.value = value.data;
  return operand;
}

Values Builder::add(Op type, const Inputs& inputs, const std::vector<Type>& outputs,
                    const Dims* declared) {
  bool areConstant = true;
  for (const Input& input : inputs) areConstant &= input.value.isConstant();
  return emit(type, inputs, outputs, declared, areConstant);
}

Values Builder::emit(Op type, const Inputs& inputs, const std::vector<Type>& outputs,
                     const Dims* declared, bool folds) {
  Trial trial(type, inputs, outputs);
  trial.inferShapes(declared);
  Values results;
  bool isEmpty = true;
  for (size_t position = 0; position < outputs.size(); ++position) {
    results.push_back({this, outputs[position], dimsOf(trial.view().out(position).shape), -1, {}});
    isEmpty &= results.back().count() == 0;
  }
  if (isEmpty) return results;
  if (folds) {
    const std::vector<Bytes> data = trial.fold();
    for (size_t position = 0; position < data.size(); ++position) {
      results[position].data = data[position];
    }
    return results;
  }
  Operation operation{type, std::move(trial.operation.inputs), {}};
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Input& input = inputs[position];
    const bool isParameter = input.isOmitted || !isTensor(input.value.type.code);
    operation.inputs[position] = isParameter ? parameterOf(input) : operandOf(input.value);
  }
  for (Value& result : results) {
    result = appendValue(result.type, result.dims, Lifetime::Temporary);
    operation.outputs.push_back(result.operand);
  }
  append(std::move(operation));
  return results;
}

Values Builder::addControlFlow(Op type, std::vector<uint32_t> leading, const Values& inputs,
                               const Values& outputs) {
  Operation operation{type, std::move(leading), {}};
  for (const Value& input : inputs) {
    operation.inputs.push_back(operandOf(reshaped(input, operandDims(input.dims))));
  }
  Values results;
  for (const Value& output : outputs) {
    const Value result = appendValue(output.type, operandDims(output.dims), Lifetime::Temporary);
    results.push_back(reshaped(result, output.dims));
    operation.outputs.push_back(results.back().operand);
  }
  // The check reads the operands from a draft, so that borrows them for a moment.
  ModelDraft draft;
  draft.operands.swap(operands_);
  const auto valid = validateSubgraphs(draft, operation);
  draft.operands.swap(operands_);
  check(type, valid);
  append(std::move(operation));
  return results;
}

uint32_t Builder::addSubgraph(std::shared_ptr<const ModelDraft> subgraph) {
  Operand operand;
  operand.type = OperandType::MODEL;
  operand.lifetime = Lifetime::Subgraph;
  operand.subgraph = std::move(subgraph);
  return append(std::move(operand));
}

uint32_t Builder::append(Operand operand) {
  NNSL_REQUIRE(operands_.size() < kMaxOperands, "would exceed the limit of ", kMaxOperands,
               " operands");
  operands_.push_back(std::move(operand));
  return operands_.size() - 1;
}

// Equal scalars share an operand, since they would otherwise be most of a model's operands.
uint32_t Builder::parameterOf(const Input& input) {
  const Value& value = input.value;
  if (input.isOmitted) {
    Operand omitted = describe(value, {});
    omitted.lifetime = Lifetime::Omitted;
    return append(std::move(omitted));
  }
  std::pair key(value.type.code, uint32_t{0});
  std::memcpy(&key.second, value.data.data(), std::min(value.data.size(), sizeof key.second));
  const auto known = scalars_.find(key);
  return known != scalars_.end() ? known->second
                                 : scalars_.emplace(key, append(describe(value, {}))).first->second;
}

void Builder::append(Operation operation) {
  NNSL_REQUIRE(operations_.size() < kMaxOperations, "would exceed the limit of ", kMaxOperations,
               " operations");
  operations_.push_back(std::move(operation));
  nodeOfOperation_.push_back(node_);
}

Value Builder::appendValue(const Type& type, const Dims& dims, Lifetime lifetime) {
  Value value{this, type, dims, 0, {}};
  NNSL_REQUIRE(value.count() > 0, "has the empty tensor ", dims, ", which NNAPI cannot declare");
  // RESHAPE can write a rank above 4, but cannot read one.
  Operand operand = describe(value, lifetime == Lifetime::Input ? operandDims(dims) : dims);
  const auto valid =
      validateOperandType(operand.type, operand.shape, operand.scale, operand.zeroPoint);
  NNSL_REQUIRE(valid.ok(), "has a tensor that NNAPI cannot hold: ", valid.error().message);
  operand.lifetime = lifetime;
  value.operand = append(std::move(operand));
  return value;
}

Value Builder::input(const Type& type, const Dims& dims) {
  if (countOf(dims) == 0) return {this, type, dims, -1, {}};
  return appendValue(type, dims, Lifetime::Input);
}

Value Builder::constant(const Type& type, Dims dims, const std::vector<double>& numbers) {
  const int64_t count = countOf(dims);
  if (numbers.size() != 1) return {this, type, dims, -1, encode(type.code, count, numbers)};
  // The layers of a model tend to ask for the same large masks, which then share their bytes.
  Bytes& data = fills_[{static_cast<int64_t>(type.code), count, bitsOf(numbers[0])}];
  if (data.size() == 0) data = encode(type.code, count, numbers);
  return {this, type, dims, -1, data};
}

uint32_t Builder::operandOf(const Value& value) {
  const Dims dims = withRank(value.dims, 1);
  if (value.isConstant()) {
    NNSL_REQUIRE(value.count() > 0, "has the empty tensor ", dims, ", which NNAPI cannot declare");
    Dims key = keyOf(value);
    if (const auto known = constants_.find(key); known != constants_.end()) return known->second;
    const uint32_t index = append(describe(value, dims));
    if (value.expansion) expansions_[index] = value.expansion;
    return constants_[std::move(key)] = index;
  }
  if (asStored(value).dims == dims) return value.operand;
  const Dims key = joined({value.operand}, dims);
  if (!reshapes_.count(key)) reshapes_.emplace(key, written(value, dims, true).operand);
  return reshapes_.at(key);
}

Value Builder::asStored(const Value& value) const {
  return reshaped(
      value, value.isConstant() ? operandDims(value.dims) : dimsOf(operands_[value.operand].shape));
}

Value Builder::written(const Value& value, const Dims& dims, bool isNew) {
  const Value stored = asStored(value);
  const bool isWritten =
      !value.isConstant() && operands_[value.operand].lifetime == Lifetime::Temporary;
  if (stored.dims == dims && isWritten && !isNew) return value;
  const auto copy = [&](Op type, const Inputs& inputs, const Type& output) {
    return reshaped(emit(type, inputs, {output}, nullptr, false)[0], value.dims);
  };
  if (value.type.is(types::kReal | types::kInt32)) {
    return copy(Op::RESHAPE, {stored, dims}, value.type);
  }
  if (value.isConstant() || stored.dims == dims) {
    return copy(Op::CAST, {reshaped(value, dims)}, value.type);
  }
  // RESHAPE takes no booleans, so they travel as bytes.
  NNSL_REQUIRE(value.type.is(types::kBool), "needs to reshape a ", toString(value.type.code));
  const Value bytes = reshaped(fromBooleans(stored, plainBytes()), dims);
  return copy(Op::NOT_EQUAL, {bytes, constant(bytes.type, {1}, {0})}, booleans());
}

void Builder::beginNode(int32_t node) {
  node_ = node;
  // A node reads no operand that another node has added for itself, so that each can be taken or
  // declined on its own.
  reshapes_.clear();
}

void Builder::rollBack(size_t count) {
  operations_.resize(count);
  nodeOfOperation_.resize(count);
  reshapes_.clear();
}

Value Builder::dequantizedOnce(const Value& constant, Value (*compute)(const Value&)) {
  const Dims key = keyOf(constant);
  // The entry keeps the constant alive, so that its address is not used again.
  if (!dequantized_.count(key)) dequantized_.emplace(key, std::pair(constant, compute(constant)));
  return dequantized_.at(key).second;
}

std::vector<bool> Builder::readOperands() const {
  std::vector<bool> isRead(operands_.size());
  for (const Operation& operation : operations_) {
    for (const uint32_t index : operation.inputs) isRead[index] = true;
  }
  return isRead;
}

uint32_t Builder::output(const Value& value, const Dims& dims) {
  NNSL_REQUIRE(value.count() > 0, "has the empty output ", dims, ", which NNAPI cannot declare");
  const uint32_t index = written(value, dims, false).operand;
  operands_[index].lifetime = Lifetime::Output;
  return index;
}

Builder::Finished Builder::finish(const std::vector<uint32_t>& inputs,
                                  const std::vector<uint32_t>& outputs) {
  Finished finished{std::make_shared<ModelDraft>(), std::vector<int32_t>(operands_.size(), -1), {}};
  ModelDraft& draft = *finished.draft;
  // A library runs a model with an IF or a WHILE in parts. Weights that one part expands would not
  // be constant in the next.
  const bool keepsStored =
      keepsWeightsAsStored &&
      std::none_of(operations_.begin(), operations_.end(),
                   [](const Operation& each) { return isControlFlow(each.type); });
  const size_t mostAdded = keepsStored ? expansions_.size() : 0;
  draft.operands.reserve(operands_.size() + mostAdded);
  draft.operations.reserve(operations_.size() + mostAdded);
  const auto supplyValue = [&](const Expansion& expansion, uint32_t index, int32_t node) {
    auto stored = keepsStored ? storedForm(expansion, draft.operands[index]) : std::nullopt;
    if (!stored) {
      draft.operands[index].value = expansion.bytes();
      return;
    }
    draft.operands[index].lifetime = Lifetime::Temporary;
    draft.operations.push_back({types::kFloat16.contains(stored->type) ? Op::CAST : Op::DEQUANTIZE,
                                {uint32_t(draft.operands.size())},
                                {index}});
    finished.nodeOfOperation.push_back(node);
    draft.operands.push_back(std::move(*stored));
  };
  const auto renumber = [&](std::vector<uint32_t>& indexes, int32_t node) {
    for (uint32_t& index : indexes) {
      int32_t& kept = finished.operands[index];
      if (kept < 0) {
        kept = draft.operands.size();
        draft.operands.push_back(std::move(operands_[index]));
        if (const auto found = expansions_.find(index); found != expansions_.end())
          supplyValue(*found->second, kept, node);
      }
      index = kept;
    }
  };
  renumber(draft.inputs = inputs, -1);
  for (size_t position = 0; position < operations_.size(); ++position) {
    Operation& operation = operations_[position];
    renumber(operation.inputs, nodeOfOperation_[position]);
    renumber(operation.outputs, nodeOfOperation_[position]);
    draft.operations.push_back(std::move(operation));
    finished.nodeOfOperation.push_back(nodeOfOperation_[position]);
  }
  renumber(draft.outputs = outputs, -1);
  return finished;
}

Value applied(Op type, const Inputs& inputs) { return applied(type, inputs, inputs[0].value.type); }

Value applied(Op type, const Inputs& inputs, const Type& output) {
  const Input* tensor = inputs.data();
  while (!tensor->value.builder) ++tensor;
  return tensor->value.builder->add(type, inputs, {output})[0];
}

}  // namespace nnsl::tflite
