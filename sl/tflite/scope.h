// Runs converters over the nodes of a subgraph, and gives each converter its view of one node.
#pragma once

#include "tflite/builder.h"

namespace nnsl::tflite {

// What the scopes of one pass over a graph share.
struct Session {
  explicit Session(const Graph& given) : graph(given) {}

  const Graph& graph;
  // The constants of called subgraphs that have been decoded, by subgraph and tensor.
  std::map<std::pair<const Subgraph*, int32_t>, Value> constants;
  // How many nodes have been converted for the current node of the outermost subgraph. Loops and
  // calls can make that number grow without bound, so it has a limit.
  int64_t steps = 0;
  // The values that CALL_ONCE gives to resource variables.
  std::map<std::string, Value> initialValues;
  // See PartRequest.
  bool forNpus = false, relaxed = false;
};

// A value that lasts between runs, as the nodes so far have left it.
struct Variable {
  // What it holds when the run starts, if any node has read that.
  std::optional<Value> start;
  // What the last node has assigned, if any has.
  std::optional<Value> assigned;
  // The last node that has used it.
  int32_t node = -1;
};

// The values of one subgraph's tensors. A subgraph that is called or unrolled has a scope for each
// time that it runs.
class Scope {
 public:
  // `depth` is 0 for the outermost subgraph, in which a tensor without a value becomes an input.
  Scope(Session& session, Builder& builder, const Subgraph& subgraph, size_t depth);

  Session& session;
  Builder& builder;
  const Subgraph& subgraph;
  const size_t depth;
  // Whether nodes here may use resource variables.
  bool hasVariables = false;
  // By tensor. `dims` applies to one that has no value yet.
  std::vector<std::optional<Value>> values;
  std::vector<Dims> dims;
  // The name of the resource variable that each handle stands for.
  std::map<int32_t, std::string> handles;
  std::map<std::string, Variable> resources;
  std::map<int32_t, Variable> variableTensors;
  // The tensors that have become inputs, other than variables.
  std::vector<int32_t> inputs;

  Value value(int32_t tensor);
  // Converts one node, or throws a Refusal and leaves no operation behind.
  void convert(int32_t node);
  // Converts all nodes of a subgraph that another node runs.
  void convertAll();
  // Returns the subgraph that an option of a node names.
  const Subgraph& callee(int64_t index) const;
  // Converts all nodes of a subgraph, with `arguments` for its inputs, and returns its outputs. The
  // operations go into `target`.
  Values call(const Subgraph& callee, Builder& target, const Values& arguments) const;
};

// One attempt to convert one node. Inputs and outputs are named by their position.
//
// The first attempt uses the node's own types. If that is refused and the node has quantized or
// float16 tensors, a second attempt sees them all as float32, and its results are converted back.
// So a converter needs to handle those types only where NNAPI's operations take them.
class Context {
 public:
  Context(Scope& given, int32_t position, bool inFloats);

  Scope& scope;
  Builder& builder;
  const Node& node;
  const int32_t position;

  size_t inputCount() const { return node.inputs.size(); }
  size_t outputCount() const { return node.outputs.size(); }
  bool has(size_t input) const { return input < inputCount() && node.inputs[input] >= 0; }
  const Tensor& inputTensor(size_t input) const;
  const Tensor& outputTensor(size_t output = 0) const;

  Value input(size_t input = 0) const;
  // Refuses an input of another rank.
  Value input(size_t input, int rank) const;
  Values inputs() const;
  // Returns an input in its own type, in either attempt.
  Value stored(size_t input) const;
  // Returns an input of any integer type as int32.
  Value indexes(size_t input) const;
  // Returns an input that only sets a limit. Exporters write "no limit" as an extreme of int64,
  // which becomes the extreme of int32.
  Value limit(size_t input) const;
  // Returns an input's dimensions, whatever its type.
  Dims dims(size_t input = 0) const;
  bool isConstant(size_t input) const { return limit(input).isConstant(); }
  // These refuse an input that is not constant.
  Dims list(size_t input) const;
  int64_t integer(size_t input) const;

  int64_t option(const char* name, int64_t fallback = 0) const;
  // Refuses the node if it lacks the option.
  int64_t requiredOption(const char* name) const;
  float realOption(const char* name) const;
  Dims listOption(const char* name) const;
  // Returns the fused activation, if NNAPI can fuse it too.
  int32_t activation() const;

  Type outputType(size_t output = 0) const;
  // Returns the shape that the graph states for the first output. It refuses one that is open.
  const Dims& declaredDims() const;
  // Gives an output its value, and converts that to the output's type.
  void write(const Value& value, size_t output = 0);
  // Writes the result of an operation whose shape depends on values that are not constant, and
  // relies on declaredDims() for that shape.
  void writeAsDeclared(Op type, const Inputs& inputs);
  // Gives an input the value that it has in the next run, if it is a variable tensor.
  void update(size_t input, const Value& value);
  // These read and update a variable tensor of int16 as int8, with a row of two for each element.
  Value variableBytes(size_t input) const;
  void updateBytes(size_t input, const Value& bytes);

 private:
  friend class Scope;
  int32_t tensorOfInput(size_t input) const;

  const bool inFloats_;
  std::vector<std::optional<Value>> results_;
  std::map<int32_t, Value> updates_;
};

}  // namespace nnsl::tflite
