#include "backends/qnn/description.h"

#include <cstdio>

namespace nnsl::qnn {
namespace {

DataType dataTypeOf(const Tensor& tensor) {
  using namespace types;
  if (kFloat.contains(tensor.type))
    return kFloat32.contains(tensor.type) ? DataType::Float32 : DataType::Float16;
  if (kInt32.contains(tensor.type))
    return tensor.scale > 0 || tensor.channels ? DataType::SignedFixed32 : DataType::Int32;
  if (kBool.contains(tensor.type)) return DataType::Bool;
  return kUint8.contains(tensor.type) ? DataType::UnsignedFixed8 : DataType::SignedFixed8;
}

template <typename List, typename Show>
std::string jsonList(const List& list, Show show) {
  std::string text;
  for (const auto& item : list) text += concat(text.empty() ? "" : ",", show(item));
  return concat("[", text, "]");
}

// In hexadecimal, which reads back bit for bit.
std::string jsonScale(const ScaleOffset& each) {
  char text[48];
  std::snprintf(text, sizeof text, "[\"%a\",%d]", each.scale, each.offset);
  return text;
}

}  // namespace

Description Description::ofPorts(const npu::Graph& graph) {
  Description description(graph, false);
  for (const npu::Source& input : graph.inputs()) description.indexOf(input.id, TensorRole::Input);
  for (const npu::Id output : graph.outputs()) description.indexOf(output, TensorRole::Output);
  return description;
}

Result<Description> Description::of(const npu::Graph& graph) {
  Description description = ofPorts(graph);
  for (const npu::Node& node : graph.nodes()) NNSL_TRY(description.add(node));
  return description;
}

size_t Description::addTensor(const Tensor& tensor, TensorRole role) {
  Storage& own = storage_.emplace_back(Storage{concat("t", tensors.size()), tensor.shape, {}, {}});
  TensorDescription& made = tensors.emplace_back();
  made.version = 1;
  made.name = own.name.c_str();
  made.role = role;
  made.type = dataTypeOf(tensor);
  made.rank = own.shape.rank();
  made.dimensions = own.shape.begin();
  made.quantization.definition = made.quantization.encoding = kUndefined;
  if (role == TensorRole::Constant) made.data = tensor.data, made.byteSize = tensor.byteSize();
  if (tensor.channels) {
    for (const float scale : tensor.channels->scales) own.scales.push_back({scale, 0});
    made.quantization = {kDefined, kPerAxis, {}};
    made.quantization.perAxis = {int32_t(tensor.channels->axis), uint32_t(own.scales.size()),
                                 own.scales.data()};
  } else if (tensor.scale > 0) {
    made.quantization = {kDefined, kPerTensor, {}};
    made.quantization.perTensor =
        own.scales.emplace_back(ScaleOffset{tensor.scale, -tensor.zeroPoint});
  }
  return tensors.size() - 1;
}

size_t Description::indexOf(npu::Id id, TensorRole whenAlone) {
  constexpr TensorRole kRoles[]{TensorRole::Internal, TensorRole::Constant, TensorRole::Input,
                                TensorRole::Output};
  const TensorRole role = kRoles[static_cast<size_t>(graph_.role(id))];
  const auto [entry, isNew] = indexes_.try_emplace(id, tensors.size());
  if (isNew)
    addTensor(graph_.tensor(id), isOneNode_ && role != TensorRole::Constant ? whenAlone : role);
  return entry->second;
}

void Description::addList(const char* name, const Shape& shape, npu::Integers list, DataType type) {
  const size_t index = addTensor({OperandType::TENSOR_INT32, shape}, TensorRole::Constant);
  tensors[index].type = type;
  tensors[index].data = (storage_[index].list = std::move(list)).data();
  operations.back().lists.emplace_back(name, index);
}

OpConfig Description::configOf(const Operation& operation) {
  parameters_.clear();
  ports_.clear();
  for (const auto& [name, scalar] : operation.scalars)
    parameters_.emplace_back(Parameter{false, name, {}}).scalar = scalar;
  for (const auto& [name, index] : operation.lists)
    parameters_.push_back({true, name, {tensors[index]}});
  for (const size_t input : operation.inputs) ports_.push_back(tensors[input]);
  ports_.push_back(tensors[operation.output]);
  return {1,
          operation.name.c_str(),
          "qti.aisw",
          operation.type,
          uint32_t(parameters_.size()),
          parameters_.empty() ? nullptr : parameters_.data(),
          uint32_t(operation.inputs.size()),
          ports_.data(),
          1,
          &ports_.back()};
}

Files Description::asFiles() const {
  Files files;
  const auto same = [](auto number) { return number; };
  const Storage* own = nullptr;
  size_t index = 0;
  const std::string tensorList = jsonList(tensors, [&](const TensorDescription& each) {
    own = &storage_[index++];
    if (each.data)
      files[own->name + ".raw"].assign(static_cast<const char*>(each.data), each.byteSize);
    const bool hasAxis = each.quantization.encoding == kPerAxis;
    return concat("{\"name\":\"", own->name, "\",\"id\":", each.id,
                  ",\"role\":", uint32_t(each.role), ",\"type\":", uint32_t(each.type),
                  ",\"shape\":", jsonList(own->shape, same),
                  ",\"scales\":", jsonList(own->scales, jsonScale),
                  ",\"axis\":", hasAxis ? concat(each.quantization.perAxis.axis) : "null", "}");
  });
  const auto scalar = [](const auto& each) {
    return concat("[\"", each.first, "\",", uint32_t(each.second.type), ",", each.second.bits, "]");
  };
  const auto list = [](const auto& each) {
    return concat("[\"", each.first, "\",", each.second, "]");
  };
  const std::string nodeList = jsonList(operations, [&](const Operation& each) {
    return concat("{\"name\":\"", each.name, "\",\"type\":\"", each.type,
                  "\",\"inputs\":", jsonList(each.inputs, same), ",\"output\":", each.output,
                  ",\"scalars\":", jsonList(each.scalars, scalar),
                  ",\"lists\":", jsonList(each.lists, list), "}");
  });
  files["graph.json"] = concat("{\"name\":\"", kGraphName, "\",\"tensors\":", tensorList,
                               ",\"nodes\":", nodeList, "}");
  return files;
}

}  // namespace nnsl::qnn
