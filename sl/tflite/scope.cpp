// Finding the value of each tensor, and the two attempts at each node.
#include "tflite/scope.h"

#include <stdexcept>

#include "tflite/arithmetic.h"
#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

constexpr size_t kMaxDepth = 16;
constexpr int64_t kMaxSteps = 1 << 20;

int64_t toInteger(double number) {
  return number == number ? std::clamp<double>(number, INT32_MIN, INT32_MAX) : 0;
}

bool isNarrowReal(const Type& type) {
  return type.is(types::kQuant8 | types::kPerChannel | types::kFloat16);
}

// Whether the second attempt at a node would differ from the first.
bool hasNarrowTensor(const Subgraph& subgraph, const Node& node) {
  using E = ElementType;
  for (const auto* side : {&node.inputs, &node.outputs}) {
    for (const int32_t index : *side) {
      const E type = index < 0 ? E::Float32 : subgraph.tensors[index].type;
      if (type == E::Int8 || type == E::Uint8 || type == E::Float16) return true;
      if (type == E::Int4 || type == E::Uint4 || type == E::Int2) return true;
    }
  }
  return false;
}

// Returns a value in the type of the tensor that is to hold it. TFLite's operators that only move
// elements keep the stored numbers, even if the output states another scale.
Value fitted(const Value& value, const Tensor& tensor) {
  const Type type = typeOf(tensor);
  const bool isMoved = value.type.code == type.code && type.is(types::kQuant8);
  return isMoved ? reinterpreted(value, type) : converted(value, type);
}

void refuseInt16(const Scope& scope, const Node& node) {
  // An LSTM keeps its cell state in int16 in NNAPI too.
  const bool isLstm = nameOf(node).find("LSTM") != std::string::npos;
  for (const auto* side : {&node.inputs, &node.outputs}) {
    for (const int32_t& index : *side) {
      if (index < 0) continue;
      const Tensor& tensor = scope.subgraph.tensors[index];
      const bool isActivation = tensor.data.size() == 0 && !tensor.isVariable &&
                                (!isLstm || &index == node.inputs.data());
      NNSL_REQUIRE(tensor.type != ElementType::Int16 || !isActivation,
                   "has int16 activations, which NNAPI's operations do not take");
    }
  }
}

}  // namespace

Scope::Scope(Session& givenSession, Builder& givenBuilder, const Subgraph& givenSubgraph,
             size_t givenDepth)
    : session(givenSession),
      builder(givenBuilder),
      subgraph(givenSubgraph),
      depth(givenDepth),
      values(subgraph.tensors.size()) {
  NNSL_REQUIRE(depth <= kMaxDepth, "nests subgraphs deeper than the limit of ", kMaxDepth);
  dims.reserve(subgraph.tensors.size());
  for (const Tensor& tensor : subgraph.tensors) dims.push_back(tensor.dims);
}

Value Scope::value(int32_t index) {
  std::optional<Value>& value = values[index];
  const Tensor& tensor = subgraph.tensors[index];
  if (!value && tensor.data.size() > 0 && depth == 0) {
    value = loadConstant(subgraph, index);
  } else if (!value && tensor.data.size() > 0) {
    const std::pair key(&subgraph, index);
    if (!session.constants.count(key))
      session.constants.emplace(key, loadConstant(subgraph, index));
    value = session.constants.at(key);
  } else if (!value) {
    NNSL_REQUIRE(depth == 0 || countOf(dims[index]) == 0,
                 "reads a variable or a tensor that nothing has written");
    value = builder.input(typeOf(tensor), dims[index]);
    if (tensor.isVariable) {
      variableTensors[index].start = value;
    } else {
      inputs.push_back(index);
    }
  }
  // Constants are shared between builders.
  value->builder = &builder;
  return *value;
}

void Scope::convert(int32_t position) {
  const Node& node = subgraph.nodes[position];
  const Converter converter = converterOf(node);
  NNSL_REQUIRE(converter, node.code == kCustomCode ? "is a custom operator that nnsl does not know"
                                                   : "cannot be composed of NNAPI's operations");
  NNSL_REQUIRE(++session.steps <= kMaxSteps, "runs more nodes than the limit of ", kMaxSteps);
  refuseInt16(*this, node);
  const size_t operations = builder.operationCount();
  for (const bool inFloats : {false, true}) {
    const auto firstOperand = static_cast<int32_t>(builder.operandCount());
    try {
      Context context(*this, position, inFloats);
      converter(context);
      for (size_t output = 0; output < node.outputs.size(); ++output) {
        std::optional<Value>& result = context.results_[output];
        NNSL_REQUIRE(result || handles.count(node.outputs[output]), "has ", node.outputs.size(),
                     " outputs, which is too many");
        if (!result || result->isConstant() || depth > 0) continue;
        // Each tensor gets an operand of its own, so that tools can name it and read it out.
        result =
            builder.written(*result, operandDims(result->dims), result->operand < firstOperand);
      }
      for (size_t output = 0; output < node.outputs.size(); ++output) {
        values[node.outputs[output]] = std::move(context.results_[output]);
      }
      for (const auto& [tensor, value] : context.updates_) {
        values[tensor] = variableTensors[tensor].assigned = value;
        variableTensors[tensor].node = position;
      }
      return;
    } catch (const Refusal&) {
      builder.rollBack(operations);
      if (inFloats || !hasNarrowTensor(subgraph, node)) throw;
    } catch (const std::logic_error&) {
      // Converters read lists with at(), and leave the rarest mismatches of lengths to it.
      builder.rollBack(operations);
      refuse({"has inputs and options that do not fit each other"});
    }
  }
}

void Scope::convertAll() {
  for (size_t node = 0; node < subgraph.nodes.size(); ++node) {
    try {
      convert(node);
    } catch (const Refusal& refusal) {
      refuse({"has a subgraph whose ", nameOf(subgraph.nodes[node]), " ", refusal.reason});
    }
  }
}

const Subgraph& Scope::callee(int64_t index) const {
  const auto& subgraphs = session.graph.subgraphs;
  NNSL_REQUIRE(static_cast<uint64_t>(index) < subgraphs.size() && !subgraphs[index].tensors.empty(),
               "needs subgraph ", index, ", which is not available");
  return subgraphs[index];
}

Values Scope::call(const Subgraph& callee, Builder& target, const Values& arguments) const {
  NNSL_REQUIRE(arguments.size() == callee.inputs.size(), "passes ", arguments.size(),
               " tensors to a subgraph that takes ", callee.inputs.size());
  Scope inner(session, target, callee, depth + 1);
  for (size_t position = 0; position < arguments.size(); ++position) {
    const int32_t tensor = callee.inputs[position];
    Value argument = arguments[position];
    argument.builder = &target;
    // Weights that were decoded for the caller stay as they are.
    const bool keepsType =
        argument.isConstant() && argument.type.is(types::kFloat32 | types::kPerChannel);
    inner.values[tensor] = keepsType ? argument : fitted(argument, callee.tensors[tensor]);
  }
  inner.convertAll();
  Values results;
  for (const int32_t tensor : callee.outputs) results.push_back(inner.value(tensor));
  return results;
}

Context::Context(Scope& given, int32_t givenPosition, bool inFloats)
    : scope(given),
      builder(given.builder),
      node(given.subgraph.nodes[givenPosition]),
      position(givenPosition),
      inFloats_(inFloats),
      results_(node.outputs.size()) {}

int32_t Context::tensorOfInput(size_t input) const {
  NNSL_REQUIRE(has(input), "lacks input ", input);
  return node.inputs[input];
}

const Tensor& Context::inputTensor(size_t input) const {
  return scope.subgraph.tensors[tensorOfInput(input)];
}

const Tensor& Context::outputTensor(size_t output) const {
  NNSL_REQUIRE(output < outputCount(), "lacks output ", output);
  return scope.subgraph.tensors[node.outputs[output]];
}

Value Context::stored(size_t input) const { return scope.value(tensorOfInput(input)); }

Value Context::input(size_t input) const {
  Value value = stored(input);
  if (inFloats_ && isNarrowReal(value.type)) return real(value);
  return value;
}

Value Context::input(size_t position, int rank) const {
  NNSL_REQUIRE(static_cast<int>(dims(position).size()) == rank, "needs ", rank,
               " dimensions for input ", position, ", which has ", dims(position));
  return input(position);
}

Values Context::inputs() const {
  Values values{input(0)};
  while (values.size() < inputCount()) values.push_back(input(values.size()));
  return values;
}

Value Context::indexes(size_t input) const { return cast(stored(input), integers()); }

Value Context::limit(size_t position) const {
  const Tensor& tensor = inputTensor(position);
  if (tensor.type != ElementType::Int64 || tensor.data.size() == 0) return input(position);
  Value value = loadConstant(scope.subgraph, node.inputs[position], true);
  value.builder = &builder;
  return value;
}

Dims Context::dims(size_t input) const {
  const int32_t tensor = tensorOfInput(input);
  return scope.values[tensor] ? scope.values[tensor]->dims : scope.dims[tensor];
}

Dims Context::list(size_t input) const {
  const Value value = limit(input);
  NNSL_REQUIRE(value.isConstant(), "needs a constant for input ", input);
  Dims list;
  for (const double number : numbersOf(value)) list.push_back(toInteger(number));
  return list;
}

int64_t Context::integer(size_t input) const {
  const Dims numbers = list(input);
  NNSL_REQUIRE(numbers.size() == 1, "needs one value for input ", input, ", not ", numbers.size());
  return numbers[0];
}

Dims Context::listOption(const char* name) const {
  Dims list;
  if (const auto found = node.options.numbers.find(name); found != node.options.numbers.end()) {
    for (const double number : found->second) list.push_back(toInteger(number));
  }
  return list;
}

int64_t Context::option(const char* name, int64_t fallback) const {
  const auto found = node.options.numbers.find(name);
  const bool isGiven = found != node.options.numbers.end() && !found->second.empty();
  return isGiven ? toInteger(found->second[0]) : fallback;
}

int64_t Context::requiredOption(const char* name) const {
  NNSL_REQUIRE(!listOption(name).empty(), "lacks the option ", name);
  return option(name);
}

float Context::realOption(const char* name) const {
  return listOption(name).empty() ? 0 : node.options.numbers.at(name)[0];
}

int32_t Context::activation() const {
  // TFLite's codes are NNAPI's as far as RELU6.
  const int64_t code = option("fused_activation_function");
  NNSL_REQUIRE(code >= 0 && code <= 3, "has a fused activation that NNAPI lacks");
  return code;
}

Type Context::outputType(size_t output) const {
  const Type type = typeOf(outputTensor(output));
  return inFloats_ && isNarrowReal(type) ? floats() : type;
}

const Dims& Context::declaredDims() const {
  const Tensor& tensor = outputTensor();
  NNSL_REQUIRE(!tensor.isOpen, "has an output whose shape depends on the values of its inputs");
  return tensor.dims;
}

void Context::write(const Value& value, size_t output) {
  Value result = fitted(value, outputTensor(output));
  results_[output] = std::move(result);
}

void Context::writeAsDeclared(Op type, const Inputs& inputs) {
  const Dims& dims = declaredDims();
  NNSL_REQUIRE(dims.size() <= kMaxOperandRank, "needs constant parameters at a rank above 4");
  write(reshaped(builder.add(type, inputs, {outputType()}, &dims)[0], dims));
}

Value Context::variableBytes(size_t input) const {
  NNSL_REQUIRE(inputTensor(input).isVariable && scope.depth == 0,
               "has an int16 state that is no variable");
  Variable& variable = scope.variableTensors[tensorOfInput(input)];
  const Type bytes = plainBytes(OperandType::TENSOR_QUANT8_ASYMM_SIGNED);
  if (!variable.start) variable.start = builder.input(bytes, {countOf(dims(input)), 2});
  NNSL_REQUIRE(variable.start->type == bytes && !variable.assigned,
               "shares its state with another operator");
  return *variable.start;
}

void Context::updateBytes(size_t input, const Value& bytes) {
  updates_[tensorOfInput(input)] = bytes;
}

void Context::update(size_t input, const Value& value) {
  const Tensor& tensor = inputTensor(input);
  if (!tensor.isVariable || tensor.data.size() > 0) return;
  updates_[node.inputs[input]] = fitted(reshaped(value, dims(input)), tensor);
}

}  // namespace nnsl::tflite
