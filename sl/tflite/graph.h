// A TFLite model as plain data. The external delegate fills it from a TfLiteContext, and Python
// from a .tflite file, so the mapping depends on neither. Codes and names are those of TFLite's
// schema (schema.fbs), which differ in places from those of its C API.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/draft.h"

namespace nnsl::tflite {

// A tensor's dimensions, outermost first. A scalar has none, and a 0 means that it is empty.
using Dims = std::vector<int64_t>;

// The schema's TensorType.
enum class ElementType : int32_t {
  Float32,
  Float16,
  Int32,
  Uint8,
  Int64,
  String,
  Bool,
  Int16,
  Complex64,
  Int8,
  Float64,
  Complex128,
  Uint64,
  Resource,
  Variant,
  Uint32,
  Uint16,
  Int4,
  Bfloat16,
  Int2,
  Uint4,
};

// Returns the name in lower case, such as "float32".
std::string toString(ElementType type);

struct Quantization {
  // One scale for the tensor, one for each position along `axis`, or none.
  std::vector<float> scales;
  // One for each scale. A single one stands for all channels.
  std::vector<int64_t> zeroPoints;
  int32_t axis = 0;
  // If it is above 0, each run of this many elements has a scale of its own. Those scales and their
  // zero points are then constant tensors of the same subgraph, and -1 stands for none.
  int32_t blockSize = 0;
  int32_t blockScales = -1;
  int32_t blockZeroPoints = -1;
  // Whether the tensor is quantized in a way that these fields cannot describe.
  bool isUnknown = false;
};

// How a sparse constant is stored: one level for each dimension, and one for each dimension of a
// block. A level is dense, or in CSR form lists the entries under each entry of the level above.
struct Sparsity {
  struct Level {
    bool isDense = true;
    int32_t denseSize = 0;
    // Aligned arrays of int32. They can be larger than the weights, so the delegate borrows them.
    Bytes segments, indices;
  };
  std::vector<int32_t> traversalOrder, blockMap;
  std::vector<Level> levels;
};

struct Tensor {
  ElementType type = ElementType::Float32;
  // The mapping infers the dimensions of all that it computes. It relies on these for the inputs,
  // the constants, the variables, and the outputs of the nodes that it declines.
  Dims dims;
  // Whether `dims` may differ from one run to the next: the file's shape signature has a -1, or
  // TFLite calls the tensor dynamic.
  bool isOpen = false;
  Quantization quantization;
  std::optional<Sparsity> sparsity;
  // A constant's bytes as the file stores them, and empty for any other tensor. Models that are
  // mapped from the graph share them, so borrowed bytes must outlive those models.
  Bytes data;
  // Whether it is the state of a recurrent operator, which that operator updates in place.
  bool isVariable = false;
};

// The fields of a node's table of built-in options, under the schema's names: "stride_w",
// "fused_activation_function" and so on. Enumerations have the schema's values, so "padding" is 0
// for SAME and 1 for VALID, and MIRROR_PAD's "mode" is 0 for REFLECT. A field that is absent has
// the schema's default. Element types need not be given, since the tensors have them.
struct Options {
  // Integers, flags, enumerations and floats. A scalar field is a list of one number.
  std::map<std::string, std::vector<double>, std::less<>> numbers;
  std::map<std::string, std::string> texts;
};

// The schema's BuiltinOperator for a custom operator.
constexpr int32_t kCustomCode = 32;

struct Node {
  // The schema's BuiltinOperator.
  int32_t code = 0;
  int32_t version = 1;
  // Indexes of the subgraph's tensors. An input of -1 is omitted.
  std::vector<int32_t> inputs, outputs, intermediates;
  Options options;
  std::string customName;
  std::vector<uint8_t> customOptions;
};

// Returns the schema's name of a built-in operator, or the name of a custom one.
std::string nameOf(const Node& node);

struct Subgraph {
  std::vector<Tensor> tensors;
  // In the order in which they run.
  std::vector<Node> nodes;
  std::vector<int32_t> inputs, outputs;
};

struct Graph {
  // Options such as "body_subgraph_index" count in this list. A subgraph that the caller cannot
  // see is left without tensors, and a node that needs it is then declined.
  std::vector<Subgraph> subgraphs;
};

}  // namespace nnsl::tflite
