// The ANeuralNetworksModel functions, and nnsl's extra functions for a model.
#include <sys/mman.h>

#include "api/boundary.h"
#include "api/handles.h"
#include "nnsl/extras.h"
#include "runtime/reporter.h"

namespace nnsl::api {
namespace {

Result<ModelBuilder*> builderOf(abi::Model* model) {
  if (!model->builder) return badState("the model has been finished");
  return &*model->builder;
}

Result<std::vector<uint32_t>> readIndexes(uint32_t count, const uint32_t* indexes) {
  // No operation and no model has an empty list, so AOSP refuses null even with a count of 0.
  NNSL_NOT_NULL(indexes);
  NNSL_CHECK(count <= kMaxOperands, count, " operands are above the limit of ", kMaxOperands);
  return std::vector<uint32_t>(indexes, indexes + count);
}

Result<void> create(abi::Model** model) {
  NNSL_NOT_NULL(model);
  *model = nullptr;
  *model = new abi::Model;
  return {};
}

Result<void> addOperand(abi::Model* model, const abi::OperandType* type) {
  NNSL_NOT_NULL(model, type);
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  NNSL_ASSIGN(const Shape shape, readShape(type->dimensionCount, type->dimensions));
  return builder->addOperand(static_cast<OperandType>(type->type), shape, type->scale,
                             type->zeroPoint);
}

Result<void> setChannels(abi::Model* model, int32_t index, const abi::ChannelQuant* channels) {
  NNSL_NOT_NULL(model, channels);
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  NNSL_CHECK(channels->scales, "the list of scales is null");
  return builder->setChannels(index, channels->channelDim,
                              {channels->scales, channels->scaleCount});
}

Result<void> setValue(abi::Model* model, int32_t index, const void* data, size_t length) {
  NNSL_NOT_NULL(model);
  if (length > 0) NNSL_NOT_NULL(data);
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  return data ? builder->setValue(index, Bytes::borrow(data, length)) : builder->omit(index);
}

Result<void> setValueFromMemory(abi::Model* model, int32_t index, const abi::Memory* memory,
                                size_t offset, size_t length) {
  NNSL_NOT_NULL(model, memory);
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  NNSL_CHECK(memory->plain, "memory made from a descriptor cannot hold a constant");
  NNSL_TRY(memory->plain->checkRange(offset, length, PROT_READ));
  return builder->setValue(index, Bytes::inMemory(memory->plain, offset, length));
}

Result<void> setValueFromModel(abi::Model* model, int32_t index, const abi::Model* value) {
  NNSL_NOT_NULL(model, value);
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  NNSL_ASSIGN(auto subgraph, finished(*value));
  return builder->setSubgraph(index, std::move(subgraph));
}

Result<void> addOperation(abi::Model* model, int32_t type, uint32_t inputCount,
                          const uint32_t* inputs, uint32_t outputCount, const uint32_t* outputs) {
  NNSL_NOT_NULL(model);
  Operation operation{static_cast<OperationType>(type), {}, {}};
  NNSL_ASSIGN(operation.inputs, readIndexes(inputCount, inputs));
  NNSL_ASSIGN(operation.outputs, readIndexes(outputCount, outputs));
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  return builder->addOperation(std::move(operation));
}

Result<void> identify(abi::Model* model, uint32_t inputCount, const uint32_t* inputs,
                      uint32_t outputCount, const uint32_t* outputs) {
  NNSL_NOT_NULL(model);
  NNSL_ASSIGN(auto inputList, readIndexes(inputCount, inputs));
  NNSL_ASSIGN(auto outputList, readIndexes(outputCount, outputs));
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  return builder->identify(std::move(inputList), std::move(outputList));
}

Result<void> relax(abi::Model* model, bool relaxed) {
  NNSL_NOT_NULL(model);
  NNSL_ASSIGN(ModelBuilder * builder, builderOf(model));
  builder->relax(relaxed);
  return {};
}

Result<void> finish(abi::Model* model) {
  NNSL_NOT_NULL(model);
  NNSL_TRY(builderOf(model));
  // The builder is removed first, because a model cannot be changed even after a failed finish.
  auto builder = std::exchange(model->builder, std::nullopt);
  NNSL_ASSIGN(model->model, builder->finish());
  return {};
}

Result<void> getSupported(const abi::Model* model, const abi::Device* const* handles,
                          uint32_t count, bool* supported) {
  NNSL_NOT_NULL(model, handles, supported);
  NNSL_ASSIGN(const auto devices, findDevices(handles, count));
  NNSL_ASSIGN(const auto graph, finished(*model));
  NNSL_ASSIGN(const auto assignment, runtime::Assignment::create(*graph, devices));
  size_t refused = 0;
  const auto& choices = assignment.of(*graph);
  for (size_t operation = 0; operation < choices.size(); ++operation) {
    supported[operation] = choices[operation].ok();
    if (!supported[operation]) ++refused;
  }
  if (refused > 0) runtime::traceRefusal(devices, refused);
  return {};
}

Result<void> getRefusal(const abi::Model* model, const abi::Device* handle, uint32_t operation,
                        const char** reason) {
  NNSL_NOT_NULL(model, reason);
  NNSL_ASSIGN(const Device* device, findDevice(handle));
  NNSL_ASSIGN(const auto graph, finished(*model));
  NNSL_CHECK(operation < graph->operations().size(), "the model has no operation ", operation);
  const std::lock_guard lock(model->mutex);
  if (model->assignments.count(device) == 0) {
    NNSL_ASSIGN(auto assignment, runtime::Assignment::create(*graph, {device}));
    model->assignments.emplace(device, std::move(assignment));
  }
  const auto& choice = model->assignments.at(device).of(*graph)[operation];
  *reason = choice.ok() ? nullptr : choice.error().message.c_str();
  return {};
}

Result<void> exportModel(const abi::Model* model, const abi::Device* handle, const char* format,
                         nnsl_PartCallback take, void* context) {
  NNSL_NOT_NULL(model, format);
  NNSL_CHECK(take, "there is no function to take the parts");
  NNSL_ASSIGN(const Device* device, findDevice(handle));
  NNSL_ASSIGN(const auto graph, finished(*model));
  NNSL_ASSIGN(const auto assignment, runtime::Assignment::create(*graph, {device}));
  NNSL_TRY(assignment.check(*graph));
  NNSL_ASSIGN(const Files files, device->exportModel(*graph, format));
  for (const auto& [name, content] : files)
    take(context, name.c_str(), content.data(), content.size());
  return {};
}

Result<void> getExtensionType(abi::Model* model, const char* name, uint16_t, int32_t* type) {
  NNSL_NOT_NULL(model, name, type);
  return badData("no device has the extension ", name);
}

Result<void> setExtensionData(abi::Model* model, int32_t index, const void* data, size_t length) {
  NNSL_NOT_NULL(model);
  if (length > 0) NNSL_NOT_NULL(data);
  NNSL_TRY(builderOf(model));
  return badData("operand ", index, " is not of an extension's type");
}

}  // namespace

void fillModelSlots(abi::Table& table) {
  table.Model_create = slot<create>;
  table.Model_free = freeHandle;
  table.Model_addOperand = slot<addOperand>;
  table.Model_setOperandSymmPerChannelQuantParams = slot<setChannels>;
  table.Model_setOperandValue = slot<setValue>;
  table.Model_setOperandValueFromMemory = slot<setValueFromMemory>;
  table.Model_setOperandValueFromModel = slot<setValueFromModel>;
  table.Model_addOperation = slot<addOperation>;
  table.Model_identifyInputsAndOutputs = slot<identify>;
  table.Model_relaxComputationFloat32toFloat16 = slot<relax>;
  table.Model_finish = slot<finish>;
  table.Model_getSupportedOperationsForDevices = slot<getSupported>;
  table.Model_getExtensionOperandType = slot<getExtensionType>;
  table.Model_getExtensionOperationType = slot<getExtensionType>;
  table.Model_setOperandExtensionData = slot<setExtensionData>;
}

}  // namespace nnsl::api

NNSL_EXPORT int nnsl_exportModel(const void* model, const void* device, const char* format,
                                 nnsl_PartCallback take, void* context) {
  using namespace nnsl;
  return api::slot<api::exportModel>(static_cast<const abi::Model*>(model),
                                     static_cast<const abi::Device*>(device), format, take,
                                     context);
}

NNSL_EXPORT int nnsl_getRefusal(const void* model, const void* device, uint32_t operation,
                                const char** reason) {
  using namespace nnsl;
  return api::slot<api::getRefusal>(static_cast<const abi::Model*>(model),
                                    static_cast<const abi::Device*>(device), operation, reason);
}
