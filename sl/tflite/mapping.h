// The mapping from TFLite's operators to NNAPI's operations. It asks no device: what it returns is
// a valid NNAPI model for any support library, which then says what its devices support.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "tflite/graph.h"

namespace nnsl::tflite {

// A value that lasts from one run to the next. The caller keeps it: it passes the value as an input
// of the model, and after the run replaces it with the bytes of an output.
struct State {
  // The variable tensor of a recurrent operator, or -1 for a resource variable.
  int32_t tensor = -1;
  // The name of a resource variable, which all parts and subgraphs of a graph share.
  std::string name;
  // Positions among the model's inputs and outputs. Either is -1 if the part does not read, or does
  // not write, the value.
  int32_t input = -1, output = -1;
  // The value before the first run and after a reset. It is empty if the part does not read it.
  Bytes initial;
};

// Some of a subgraph's nodes as one NNAPI model, in which all shapes are fixed.
//
// An operand holds the same bytes as its tensor, except that int64 is held as int32. A scalar has
// the shape [1], and an input of a rank above 4 has its leading axes merged into one.
struct Part {
  // It is null if the nodes compute nothing at run time.
  std::shared_ptr<ModelDraft> draft;
  // The tensors that the model's first inputs and outputs stand for. Those of `states` follow them.
  std::vector<int32_t> inputs, outputs;
  std::vector<State> states;
  // The wanted tensors whose values are known without a run. Mapping::constant() has the values.
  std::vector<int32_t> constants;
  // For each operation, the node that it was made from. A node may have no operation.
  std::vector<int32_t> nodeOfOperation;
  // For each operand, the tensor that it holds, or -1 if the mapping added it.
  std::vector<int32_t> tensorOfOperand;
};

struct PartRequest {
  // Nodes that the mapping has not declined, in any order.
  std::vector<int32_t> nodes;
  // The tensors that the caller wants. By default they are those that the nodes write, and that are
  // outputs of the subgraph or inputs of its other nodes. Handles of variables are left out.
  std::optional<std::vector<int32_t>> outputs;
  // Tensors that become the first inputs even if nothing reads them. Any other tensor that the
  // operations read from outside follows them.
  std::vector<int32_t> inputs;
  // Whether the model also writes the wanted tensors that are constant, so that `constants` stays
  // empty.
  bool writesConstants = false;
  // Whether a device may compute float32 as float16. The model is also relaxed if it computes in
  // float32 only on the way from narrower tensors to narrower ones.
  bool relaxed = false;
  // Whether to use less exact forms that more NPUs take, for a device that has declined the usual
  // ones. An 8-bit LSTM is then computed in floats and not by QUANTIZED_LSTM, and a relaxed model
  // casts int32 to float32 by way of float16.
  bool forNpus = false;
  // Whether float layers get their weights as the file stores them, through a CAST or a DEQUANTIZE,
  // and untransposed in a BATCH_MATMUL. A device that computes operations on constants when it
  // compiles, as nnsl-cpu does, then needs no float32 copy beside its own.
  bool keepsWeightsAsStored = false;
};

// One subgraph, mapped for the input shapes that the graph states. It never changes, so threads may
// share it. For other input shapes, change the inputs' `dims` and make another.
class Mapping {
 public:
  // Tries each node, infers all shapes, and computes what depends only on constants and shapes. A
  // node that cannot be mapped is declined, which is no failure. This fails only if the graph
  // contradicts itself, for example by an index that is out of range.
  static Result<Mapping> of(std::shared_ptr<const Graph> graph, size_t subgraph = 0);
  // Does the same. If no node is declined, it also sets `whole` to what part() would return for
  // `request` with all nodes, which saves converting each of them twice.
  static Result<Mapping> of(std::shared_ptr<const Graph> graph, size_t subgraph,
                            const PartRequest& request, std::optional<Part>& whole);

  // Why a node was declined, or an empty string. The text continues a sentence that names the node,
  // as in "needs a constant for input 1".
  const std::string& refusal(size_t node) const;
  // The name of the resource variable that a node opens, reads, assigns or initializes, or an empty
  // string. TFLite cannot see a variable that the caller keeps, so a caller takes all nodes that
  // have one, or none. The mapping itself declines all or none.
  const std::string& variable(size_t node) const;
  // A tensor's dimensions, as inferred.
  const Dims& dims(size_t tensor) const;
  // Whether a node computes a tensor from constants and shapes alone.
  bool isConstant(size_t tensor) const;
  // The value of such a tensor, in the form in which an operand would hold it.
  const Bytes& constant(size_t tensor) const;
  // A number that changes with the value of such a tensor, and is 0 for any other.
  uint64_t fingerprintOf(size_t tensor) const;
  // A tensor as an operand would hold it, with its value if it is constant.
  Result<Operand> operand(size_t tensor) const;

  // Maps some nodes. Any set of nodes will do: a tensor that comes from another node is an input,
  // unless it is constant. So one part of all nodes that were not declined serves to ask a device
  // about each of them.
  Result<Part> part(const PartRequest& request) const;

 private:
  struct Analysis;
  static Result<Mapping> analyse(std::shared_ptr<const Graph> graph, size_t subgraph,
                                 const PartRequest& request, std::optional<Part>* whole);

  std::shared_ptr<const Analysis> analysis_;
};

// The schema's names of all built-in operators, by their codes.
const std::vector<std::string_view>& builtinNames();
// The names of the operators, built-in and custom, that the mapping takes in at least one form.
std::vector<std::string> mappedOperators();

}  // namespace nnsl::tflite
