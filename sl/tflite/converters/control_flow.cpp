// Converters for the operators that run other subgraphs, and for resource variables.
#include "tflite/constants.h"
#include "tflite/converters/converters.h"

namespace nnsl::tflite {
namespace {

// A loop whose number of rounds is known is unrolled, which leaves a plain graph with no int32
// counter for an NPU to decline. The first limit keeps that graph quick to compile. The second is
// for a loop that NNAPI's WHILE cannot express, such as one that slices at its counter.
constexpr int64_t kShortLoopOperations = 2048, kLongLoopOperations = 65536;

Values argumentsOf(const Context& node, size_t first) {
  Values arguments;
  for (size_t input = first; input < node.inputCount(); ++input)
    arguments.push_back(node.stored(input));
  return arguments;
}

void writeAll(Context& node, const Values& results) {
  for (size_t output = 0; output < results.size(); ++output) node.write(results[output], output);
}

const Subgraph& calleeOf(const Context& node, const char* option) {
  return node.scope.callee(node.requiredOption(option));
}

void inlineCall(Context& node, const Subgraph& callee, size_t firstArgument) {
  writeAll(node, node.scope.call(callee, node.builder, argumentsOf(node, firstArgument)));
}

// A subgraph as an NNAPI model. `results` have the types and shapes of its outputs.
struct Callable {
  std::shared_ptr<const ModelDraft> draft;
  Values results;
};

// The arguments at the positions `passed` become the model's inputs, and the others stay constants
// within it. `returned` are the positions of the subgraph's outputs that the model keeps.
Callable makeCallable(const Context& node, const Subgraph& callee, Values arguments,
                      const Dims& passed, const Dims& returned, const Values& unusedInputs = {}) {
  Builder builder(node.builder.keepsWeightsAsStored);
  std::vector<uint32_t> inputs, outputs;
  const auto addInput = [&](const Value& like) {
    const Value input = builder.input(like.type, like.dims);
    NNSL_REQUIRE(!input.isConstant(), "passes an empty tensor to a subgraph");
    inputs.push_back(input.operand);
    return input;
  };
  for (const int64_t position : passed) arguments[position] = addInput(arguments[position]);
  for (const Value& unused : unusedInputs) addInput(unused);
  const Values results = node.scope.call(callee, builder, arguments);
  Callable callable;
  for (const int64_t position : returned) {
    callable.results.push_back(results.at(position));
    outputs.push_back(builder.output(results[position], operandDims(results[position].dims)));
  }
  callable.draft = builder.finish(inputs, outputs).draft;
  return callable;
}

Values pick(const Values& values, const Dims& positions) {
  Values picked;
  for (const int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

void requireSameShapes(const Values& a, const Values& b, const char* reason) {
  for (size_t position = 0; position < a.size(); ++position) {
    NNSL_REQUIRE(a[position].dims == b[position].dims, reason, ": ", a[position].dims, " and ",
                 b[position].dims);
  }
}

void branch(Context& node) {
  const Value condition = reshaped(node.stored(0), {1});
  const Subgraph &ifTrue = calleeOf(node, "then_subgraph_index"),
                 &ifFalse = calleeOf(node, "else_subgraph_index");
  if (condition.isConstant())
    return inlineCall(node, numbersOf(condition)[0] ? ifTrue : ifFalse, 1);
  NNSL_REQUIRE(node.outputCount() > 0, "has no output");
  const Values arguments = argumentsOf(node, 1);
  Dims passed;
  for (size_t position = 0; position < arguments.size(); ++position) {
    if (!arguments[position].isConstant()) passed.push_back(position);
  }
  // An NNAPI model needs an input.
  const Values unused = passed.empty() ? Values{condition} : Values();
  const Dims all = ascending(node.outputCount());
  const Callable first = makeCallable(node, ifTrue, arguments, passed, all, unused);
  const Callable second = makeCallable(node, ifFalse, arguments, passed, all, unused);
  requireSameShapes(first.results, second.results, "has branches whose results differ in shape");
  Builder& builder = node.builder;
  writeAll(node, builder.addControlFlow(
                     Op::IF,
                     {builder.operandOf(condition), builder.addSubgraph(first.draft),
                      builder.addSubgraph(second.draft)},
                     passed.empty() ? unused : pick(arguments, passed), first.results));
}

// Returns nothing if the condition depends on the model's inputs, or if the loop is too long.
std::optional<Values> unrolled(const Context& node, const Subgraph& condition, const Subgraph& body,
                               int64_t mostOperations) {
  // Nodes that only compute constants add no operation, but take time too.
  constexpr int64_t kStepsPerOperation = 8;
  const size_t operations = node.builder.operationCount();
  const int64_t lastStep = node.scope.session.steps + kStepsPerOperation * mostOperations;
  Values values = argumentsOf(node, 0);
  while (node.builder.operationCount() <= operations + mostOperations &&
         ++node.scope.session.steps <= lastStep) {
    const Value goesOn = node.scope.call(condition, node.builder, values).at(0);
    if (!goesOn.isConstant()) break;
    if (!numbersOf(goesOn).at(0)) return values;
    values = node.scope.call(body, node.builder, values);
  }
  node.builder.rollBack(operations);
  return {};
}

Values asWhile(const Context& node, const Subgraph& condition, const Subgraph& body) {
  // TFLite passes everything round the loop, even weights. NNAPI wants those that change first.
  Values values = argumentsOf(node, 0);
  Dims changing, unchanging;
  for (size_t position = 0; position < values.size(); ++position) {
    if (body.outputs.at(position) != body.inputs.at(position)) {
      changing.push_back(position);
    } else if (!values[position].isConstant()) {
      unchanging.push_back(position);
    }
  }
  NNSL_REQUIRE(!changing.empty(), "has a body that changes nothing");
  const Dims passed = joined(changing, unchanging);
  const Callable test = makeCallable(node, condition, values, passed, {0});
  const Callable round = makeCallable(node, body, values, passed, changing);
  requireSameShapes(pick(values, changing), round.results,
                    "has a tensor whose shape changes from round to round");
  Builder& builder = node.builder;
  const Values results = builder.addControlFlow(
      Op::WHILE, {builder.addSubgraph(test.draft), builder.addSubgraph(round.draft)},
      pick(values, passed), round.results);
  for (size_t output = 0; output < results.size(); ++output)
    values[changing[output]] = results[output];
  return values;
}

void loop(Context& node) {
  const Subgraph& condition = calleeOf(node, "cond_subgraph_index");
  const Subgraph& body = calleeOf(node, "body_subgraph_index");
  std::optional<Values> results = unrolled(node, condition, body, kShortLoopOperations);
  try {
    if (!results) results = asWhile(node, condition, body);
  } catch (const Refusal&) {
    results = unrolled(node, condition, body, kLongLoopOperations);
    if (!results) throw;
  }
  writeAll(node, *results);
}

void requireVariables(const Context& node) {
  NNSL_REQUIRE(node.scope.depth == 0 || node.scope.hasVariables,
               "uses a variable inside a subgraph");
  NNSL_REQUIRE(node.scope.hasVariables,
               "uses variables, and so may an operator that is left to TFLite");
}

void openVariable(Context& node) {
  requireVariables(node);
  const auto text = [&](const char* name) {
    const auto& texts = node.node.options.texts;
    return texts.count(name) ? texts.at(name) : "";
  };
  const std::string container = text("container"), name = text("shared_name");
  node.scope.handles[node.node.outputs.at(0)] =
      container.empty() && !name.empty() ? name : container + "/" + name;
}

const std::string& nameOfVariable(const Context& node) {
  requireVariables(node);
  const auto found = node.scope.handles.find(node.node.inputs.at(0));
  NNSL_REQUIRE(found != node.scope.handles.end(), "uses a variable that no VAR_HANDLE opens");
  return found->second;
}

void readVariable(Context& node) {
  const std::string& name = nameOfVariable(node);
  Variable& variable = node.scope.resources[name];
  if (!variable.assigned && !variable.start) {
    const auto& initialValues = node.scope.session.initialValues;
    const Type type = typeOf(node.outputTensor());
    const bool isInitialized = initialValues.count(name) > 0;
    NNSL_REQUIRE(!isInitialized || initialValues.at(name).type.code == type.code,
                 "reads its variable as another type");
    variable.start = node.builder.input(
        type, isInitialized ? initialValues.at(name).dims : node.outputTensor().dims);
  }
  node.write(variable.assigned ? *variable.assigned : *variable.start);
}

void assignVariable(Context& node) {
  const std::string& name = nameOfVariable(node);
  const Value value = node.stored(1);
  Variable& variable = node.scope.resources[name];
  NNSL_REQUIRE(!variable.start || (variable.start->count() == value.count() &&
                                   variable.start->type.code == value.type.code),
               "changes the size or the type of its variable");
  NNSL_REQUIRE(value.count() > 0, "assigns an empty tensor");
  variable.assigned = value;
  variable.node = node.position;
}

// The subgraph is computed here and now. What it assigns is what a reset gives the variables.
void initializeVariables(Context& node) {
  requireVariables(node);
  Builder builder;
  const Subgraph& callee = calleeOf(node, "init_subgraph_index");
  Scope inner(node.scope.session, builder, callee, node.scope.depth + 1);
  inner.hasVariables = true;
  inner.convertAll();
  for (const auto& [name, variable] : inner.resources) {
    NNSL_REQUIRE(!variable.assigned || variable.assigned->isConstant(),
                 "gives a variable a value that is not constant");
    if (variable.assigned)
      node.scope.session.initialValues.insert_or_assign(name, *variable.assigned);
  }
}

}  // namespace

Converters controlFlowConverters() {
  return {
      {"ASSIGN_VARIABLE", assignVariable},
      {"CALL_ONCE", initializeVariables},
      {"IF", branch},
      {"READ_VARIABLE", readVariable},
      {"STABLEHLO_COMPOSITE",
       [](Context& node) { inlineCall(node, calleeOf(node, "decomposition_subgraph_index"), 0); }},
      {"STABLEHLO_WHILE", loop},
      {"VAR_HANDLE", openVariable},
      {"WHILE", loop},
  };
}

}  // namespace nnsl::tflite
