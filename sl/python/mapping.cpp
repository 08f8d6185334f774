// Copies a graph from the dataclasses of nnsl/importers/tflite/schema.py, and returns parts as
// tuples. No constant's bytes are copied in either direction.
#include "python/mapping.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "tflite/mapping.h"

namespace py = pybind11;

namespace nnsl::tflite {
namespace {

using Indexes = std::vector<int32_t>;

template <typename T>
T unwrap(Result<T> result) {
  if (!result.ok()) throw result.error();
  return std::move(*result);
}

template <typename T>
void read(py::handle source, const char* name, T& field) {
  field = source.attr(name).cast<T>();
}

Bytes borrow(const py::array& array) {
  if (!(array.flags() & py::array::c_style)) throw py::value_error("an array is not contiguous");
  // The last reference may be dropped without the GIL.
  const std::shared_ptr<py::array> owner(new py::array(array), [](py::array* held) {
    const py::gil_scoped_acquire lock;
    delete held;
  });
  return Bytes::borrow(array.data(), array.nbytes(), owner);
}

py::array lend(const Bytes& bytes) {
  const py::capsule owner(new Bytes(bytes), [](void* held) { delete static_cast<Bytes*>(held); });
  py::array array(py::dtype("uint8"), bytes.size(), bytes.data(), owner);
  array.attr("setflags")(false);
  return array;
}

Bytes readWords(py::handle source, const char* name) {
  std::vector<int32_t> words;
  read(source, name, words);
  return Bytes::copyOf(words.data(), words.size() * sizeof(int32_t));
}

Sparsity readSparsity(py::handle source) {
  Sparsity sparsity;
  read(source, "traversal_order", sparsity.traversalOrder);
  read(source, "block_map", sparsity.blockMap);
  for (const py::handle given : source.attr("levels")) {
    Sparsity::Level& level = sparsity.levels.emplace_back();
    read(given, "is_dense", level.isDense);
    read(given, "dense_size", level.denseSize);
    level.segments = readWords(given, "segments");
    level.indices = readWords(given, "indices");
  }
  return sparsity;
}

Tensor readTensor(py::handle source) {
  Tensor tensor;
  tensor.type = static_cast<ElementType>(source.attr("type_code").cast<int32_t>());
  read(source, "shape", tensor.dims);
  tensor.isOpen = py::len(source.attr("open_axes")) > 0;
  read(source, "is_variable", tensor.isVariable);
  Quantization& quantization = tensor.quantization;
  read(source, "scales", quantization.scales);
  read(source, "zero_points", quantization.zeroPoints);
  read(source, "quantized_axis", quantization.axis);
  read(source, "has_unknown_quantization", quantization.isUnknown);
  if (const py::object blocks = source.attr("blocks"); !blocks.is_none()) {
    read(blocks, "size", quantization.blockSize);
    read(blocks, "scales", quantization.blockScales);
    read(blocks, "zero_points", quantization.blockZeroPoints);
  }
  if (const py::object given = source.attr("sparsity"); !given.is_none())
    tensor.sparsity = readSparsity(given);
  if (const py::object data = source.attr("data"); !data.is_none()) tensor.data = borrow(data);
  return tensor;
}

Node readNode(py::handle source) {
  Node node;
  read(source, "code", node.code);
  read(source, "version", node.version);
  read(source, "inputs", node.inputs);
  read(source, "outputs", node.outputs);
  read(source, "intermediates", node.intermediates);
  if (node.code == kCustomCode) read(source, "name", node.customName);
  const auto custom = source.attr("custom_options").cast<std::string>();
  node.customOptions.assign(custom.begin(), custom.end());
  for (const auto& [key, value] : source.attr("options").cast<py::dict>()) {
    const auto name = key.cast<std::string>();
    if (py::isinstance<py::str>(value)) {
      node.options.texts[name] = value.cast<std::string>();
    } else {
      const bool isList = py::isinstance<py::sequence>(value);
      node.options.numbers[name] =
          isList ? value.cast<std::vector<double>>() : std::vector{value.cast<double>()};
    }
  }
  return node;
}

Mapping map(const py::list& subgraphs, size_t index) {
  const auto graph = std::make_shared<Graph>();
  for (const py::handle source : subgraphs) {
    Subgraph& subgraph = graph->subgraphs.emplace_back();
    for (const py::handle tensor : source.attr("tensors"))
      subgraph.tensors.push_back(readTensor(tensor));
    for (const py::handle node : source.attr("nodes")) subgraph.nodes.push_back(readNode(node));
    read(source, "inputs", subgraph.inputs);
    read(source, "outputs", subgraph.outputs);
  }
  const py::gil_scoped_release unlock;
  return unwrap(Mapping::of(graph, index));
}

py::tuple describe(const ModelDraft& draft);

py::tuple describe(const Operand& operand) {
  py::object value = py::none();
  if (operand.lifetime == Lifetime::Constant) value = lend(operand.value);
  if (operand.subgraph) value = describe(*operand.subgraph);
  return py::make_tuple(static_cast<int>(operand.type),
                        Dims(operand.shape.begin(), operand.shape.end()), operand.scale,
                        operand.zeroPoint, operand.channels.scales, operand.channels.axis,
                        operand.lifetime == Lifetime::Omitted, value);
}

py::tuple describe(const ModelDraft& draft) {
  py::list operands, operations;
  for (const Operand& operand : draft.operands) operands.append(describe(operand));
  for (const Operation& operation : draft.operations) {
    operations.append(
        py::make_tuple(static_cast<int>(operation.type), operation.inputs, operation.outputs));
  }
  return py::make_tuple(operands, operations, draft.inputs, draft.outputs, draft.relaxed);
}

py::tuple makePart(const Mapping& mapping, const Indexes& nodes,
                   const std::optional<Indexes>& outputs, const Indexes& inputs,
                   bool writesConstants, bool relaxed, bool forNpus) {
  const Part part = [&] {
    const py::gil_scoped_release unlock;
    return unwrap(mapping.part({nodes, outputs, inputs, writesConstants, relaxed, forNpus}));
  }();
  py::list states;
  for (const State& state : part.states) {
    states.append(
        py::make_tuple(state.tensor, state.name, state.input, state.output, lend(state.initial)));
  }
  return py::make_tuple(part.draft ? py::object(describe(*part.draft)) : py::none(), part.inputs,
                        part.outputs, part.constants, states, part.nodeOfOperation,
                        part.tensorOfOperand);
}

}  // namespace

void defineMapping(py::module_& module) {
  module.def("builtin_operators", builtinNames);
  module.def("mapped_operators", mappedOperators);
  py::class_<Mapping>(module, "Mapping")
      .def(py::init(&map))
      .def("node",
           [](const Mapping& mapping, size_t node) {
             return py::make_tuple(mapping.refusal(node), mapping.variable(node));
           })
      .def("tensor",
           [](const Mapping& mapping, size_t tensor) {
             return py::make_tuple(mapping.dims(tensor), mapping.isConstant(tensor));
           })
      .def("operand", [](const Mapping& mapping,
                         size_t tensor) { return describe(unwrap(mapping.operand(tensor))); })
      .def("part", makePart);
}

}  // namespace nnsl::tflite
