// The Python module nnsl_native.core, which calls any support library through its C table.
// nnsl_native/core.pyi documents each function. Programs use the `nnsl` package, which wraps it.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "backends/qnn/socs.h"
#include "base/sdk_folder.h"
#include "consumer/execution.h"
#include "model/serialize.h"
#include "ops/registry.h"
#include "python/judge.h"
#include "python/mapping.h"

namespace py = pybind11;

namespace nnsl::consumer {
namespace {

using Dimensions = std::vector<uint32_t>;
using Indexes = std::vector<uint32_t>;

// Errors are values in the rest of nnsl. Here they are thrown, and defineError() gives them to
// Python.
void check(const Result<void>& result) {
  if (!result.ok()) throw result.error();
}

template <typename T>
T unwrap(Result<T> result) {
  if (!result.ok()) throw result.error();
  return std::move(*result);
}

void* contiguousData(const py::array& array) {
  if (!(array.flags() & py::array::c_style)) throw py::value_error("an array is not contiguous");
  return const_cast<void*>(array.data());
}

void addOperand(ModelDraft& draft, int32_t type, const Dimensions& shape, float scale,
                int32_t zeroPoint, uint32_t channelAxis, std::vector<float> channelScales) {
  Operand operand;
  operand.type = static_cast<OperandType>(type);
  operand.shape = unwrap(Shape::of(shape));
  operand.scale = scale;
  operand.zeroPoint = zeroPoint;
  operand.channels = {channelAxis, std::move(channelScales)};
  draft.operands.push_back(std::move(operand));
}

void setValue(ModelDraft& draft, size_t index, const std::optional<py::array>& value) {
  Operand& operand = draft.operands.at(index);
  operand.lifetime = value ? Lifetime::Constant : Lifetime::Omitted;
  if (!value) return;
  // The draft borrows the array's memory. The last reference may be dropped without the GIL.
  const std::shared_ptr<py::array> owner(new py::array(*value), [](py::array* array) {
    const py::gil_scoped_acquire lock;
    delete array;
  });
  operand.value = Bytes::borrow(contiguousData(*value), value->nbytes(), owner);
}

void setSubgraph(ModelDraft& draft, size_t index, std::shared_ptr<ModelDraft> subgraph) {
  draft.operands.at(index).lifetime = Lifetime::Subgraph;
  draft.operands.at(index).subgraph = std::move(subgraph);
}

void identify(ModelDraft& draft, const Indexes& inputs, const Indexes& outputs) {
  for (const uint32_t index : inputs) draft.operands.at(index).lifetime = Lifetime::Input;
  for (const uint32_t index : outputs) draft.operands.at(index).lifetime = Lifetime::Output;
  draft.inputs = inputs;
  draft.outputs = outputs;
}

// A finished compilation, with the library and the model that must outlive it.
struct Compilation {
  SupportLibrary library;
  BuiltModel model;
  Handle<abi::Compilation> handle;
};

std::vector<std::optional<std::string>> refusals(const SupportLibrary& library,
                                                 std::shared_ptr<ModelDraft> draft,
                                                 const std::string& device) {
  const auto model = unwrap(BuiltModel::build(library, draft));
  std::vector<std::optional<std::string>> reasons;
  for (const auto& answer : unwrap(model.support(unwrap(library.device(device)).handle))) {
    reasons.push_back(answer.ok() ? std::nullopt : std::optional(answer.error().message));
  }
  return reasons;
}

Compilation compile(const SupportLibrary& library, std::shared_ptr<ModelDraft> draft,
                    const std::vector<std::string>& names,
                    const std::optional<std::string>& cacheFolder, const std::string& token) {
  std::vector<const abi::Device*> devices;
  for (const std::string& name : names) devices.push_back(unwrap(library.device(name)).handle);
  auto model = unwrap(BuiltModel::build(library, draft));
  auto handle = unwrap(NNSL_SL_CREATE(library, Compilation, createForDevices, model.handle(),
                                      devices.data(), devices.size()));
  if (cacheFolder) {
    if (token.size() != kCacheTokenSize)
      throw badData("a cache token has ", kCacheTokenSize, " bytes");
    check(NNSL_SL_CALL(library, Compilation_setCaching, handle.get(), cacheFolder->c_str(),
                       reinterpret_cast<const uint8_t*>(token.data())));
  }
  check(NNSL_SL_CALL(library, Compilation_finish, handle.get()));
  return {library, std::move(model), std::move(handle)};
}

py::dict exportModel(const SupportLibrary& library, std::shared_ptr<ModelDraft> draft,
                     const std::string& device, const std::string& format) {
  const auto model = unwrap(BuiltModel::build(library, draft));
  py::dict parts;
  for (const auto& [name, content] :
       unwrap(library.exportModel(model.handle(), unwrap(library.device(device)).handle, format)))
    parts[py::str(name)] = py::bytes(content);
  return parts;
}

using Arrays = std::vector<std::optional<py::array>>;

// Binds each array to the input or output at its position. A missing array omits that operand.
void setArguments(const Compilation& compilation, abi::Execution* execution, bool isInput,
                  const Arrays& arrays) {
  const ModelDraft& draft = compilation.model.draft();
  for (size_t position = 0; position < arrays.size(); ++position) {
    const Operand& operand = draft.operands[(isInput ? draft.inputs : draft.outputs).at(position)];
    Argument argument{nullptr, 0, operand.shape, nullptr};
    if (const auto& array = arrays[position]) {
      if (!isInput && !array->writeable()) throw py::value_error("an output array is read-only");
      argument.data = static_cast<uint8_t*>(contiguousData(*array));
      argument.length = array->nbytes();
      if (isInput)
        argument.shape =
            unwrap(Shape::of(Dimensions(array->shape(), array->shape() + array->ndim())));
    }
    check(setArgument(compilation.library, execution, isInput, position, operand, argument));
  }
}

std::vector<Dimensions> run(const Compilation& compilation, const Arrays& inputs,
                            const Arrays& outputs) {
  const SupportLibrary& library = compilation.library;
  const auto execution =
      unwrap(NNSL_SL_CREATE(library, Execution, create, compilation.handle.get()));
  setArguments(compilation, execution.get(), true, inputs);
  setArguments(compilation, execution.get(), false, outputs);
  const py::gil_scoped_release unlock;
  const auto computed = NNSL_SL_CALL(library, Execution_compute, execution.get());
  std::vector<Dimensions> shapes;
  for (const OutputShape& output :
       unwrap(readOutputShapes(library, execution.get(), outputs.size(), computed))) {
    shapes.emplace_back(output.shape.begin(), output.shape.end());
  }
  return shapes;
}

SupportLibrary open(const std::string& path) {
  const auto library = unwrap(SupportLibrary::open(path));
  // Python raises each error with its message, so the library need not print it too.
  library.stopLogging();
  return library;
}

// Lists each operation's name, its tensor types and its signatures, for the manual's table.
py::list describeOperations() {
  const auto names = [](const OperandList& operands) {
    std::vector<std::string> list;
    for (const OperandSpec& spec : operands) {
      list.push_back(concat(spec.mayEndBefore ? "[" : "", spec.name, spec.isOptional ? "?" : "",
                            spec.repeats ? "..." : ""));
    }
    return list;
  };
  py::list operations;
  for (int32_t code = 0; code < kOperationTypeCount; ++code) {
    const Definition& definition = definitionOf(static_cast<OperationType>(code));
    py::list forms;
    for (const Form& form : definition.forms)
      forms.append(py::make_tuple(names(form.inputs), names(form.outputs)));
    operations.append(py::make_tuple(toString(definition.type), toString(definition.types), forms));
  }
  return operations;
}

// Turns a thrown Error into core.Error(code name, message). A vendor's text need not be UTF-8.
void defineError(py::module_& module) {
  static const py::handle type = py::exception<Error>(module, "Error").release();
  py::register_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const py::object text = py::bytes(error.message).attr("decode")("utf-8", "replace");
      PyErr_SetObject(type.ptr(), py::make_tuple(toString(error.code), text).ptr());
    }
  });
}

}  // namespace

PYBIND11_MODULE(core, module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  defineError(module);
  nnsl::conformance::defineJudge(module);
  nnsl::tflite::defineMapping(module);
  module.def("operations", describeOperations);
  module.def("sdk_folder", [](const std::string& name) { return py::bytes(sdkFolder(name)); });
  module.def("hexagon_architecture",
             [](const std::string& soc) { return unwrap(nnsl::qnn::findSoc(soc))->architecture; });

  py::class_<ModelDraft, std::shared_ptr<ModelDraft>>(module, "Draft")
      .def(py::init())
      .def_readwrite("relaxed", &ModelDraft::relaxed)
      .def("add_operand", addOperand)
      .def("set_value", setValue)
      .def("set_subgraph", setSubgraph)
      .def("add_operation",
           [](ModelDraft& draft, int32_t type, Indexes inputs, Indexes outputs) {
             draft.operations.push_back({static_cast<OperationType>(type), inputs, outputs});
           })
      .def("identify", identify)
      .def("serialize", [](const ModelDraft& draft) {
        const auto bytes = unwrap(serialize(draft));
        return py::bytes(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      });

  py::class_<Compilation>(module, "Compilation").def("run", run);

  py::class_<DeviceEntry>(module, "Device")
      .def_readonly("name", &DeviceEntry::name)
      .def_readonly("version", &DeviceEntry::version)
      .def_property_readonly(
          "type", [](const DeviceEntry& device) { return static_cast<int>(device.type); })
      .def_readonly("feature_level", &DeviceEntry::featureLevel)
      .def_readonly("simulated", &DeviceEntry::isSimulated);

  py::class_<AbsentDevice>(module, "AbsentDevice")
      .def_readonly("name", &AbsentDevice::name)
      .def_readonly("reason", &AbsentDevice::reason);

  py::class_<SupportLibrary>(module, "Library")
      .def(py::init(&open))
      .def(
          "devices", [](const SupportLibrary& library) { return unwrap(library.devices()); },
          Unlocked())
      .def("absent_devices", &SupportLibrary::absentDevices, Unlocked())
      .def("refusals", refusals, Unlocked())
      .def("export", exportModel)
      .def("compile", compile, Unlocked());
}

}  // namespace nnsl::consumer
