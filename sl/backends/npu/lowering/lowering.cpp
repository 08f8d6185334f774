#include "backends/npu/lowering/lowering.h"

#include "ops/registry.h"

namespace nnsl::npu {
namespace {

using namespace types;

const Lowering* loweringOf(OperationType type) {
  static const auto& all = *new Lowerings([] {
    Lowerings merged;
    for (const auto family :
         {arithmeticLowerings, blockLowerings, boxLowerings, conversionLowerings,
          convolutionLowerings, matrixLowerings, normalizationLowerings, recurrentLowerings,
          reductionLowerings, resamplingLowerings, shapeLowerings})
      merged.merge(family());
    return merged;
  }());
  const auto found = all.find(type);
  return found == all.end() ? nullptr : &found->second;
}

// The type in which a driver sees an operand.
Tensor onDevice(Tensor tensor) {
  if (kSymmetricInt8.contains(tensor.type) || (tensor.channels && !tensor.data)) {
    tensor.type = OperandType::TENSOR_QUANT8_ASYMM_SIGNED;
    tensor.scale = std::exchange(tensor.channels, nullptr) ? 1 : tensor.scale;
  }
  if (kInt32.contains(tensor.type)) tensor.scale = tensor.zeroPoint = 0;
  if (!isTensor(tensor.type)) tensor.type = OperandType::TENSOR_INT32;
  if (tensor.shape.rank() == 0) tensor.shape = {1};
  return tensor;
}

// The same elements at a usual rank, for an input or an output.
Shape flattened(const Shape& shape) {
  const uint32_t rank = shape.rank();
  if (rank <= kUsualRank) return shape;
  return {uint32_t(shape.count(0, rank - 3)), shape[rank - 3], shape[rank - 2], shape.last()};
}

Value addInput(Graph& graph, const Tensor& operand, size_t position) {
  const Tensor tensor = onDevice(operand);
  return reshaped(graph.input(withShape(tensor, flattened(tensor.shape)), position), tensor.shape);
}

Result<void> finish(Graph& graph, const std::vector<uint32_t>& operands,
                    const std::map<uint32_t, Value>& values) {
  Values outputs;
  for (const uint32_t operand : operands)
    outputs.push_back(reshaped(values.at(operand), flattened(values.at(operand).shape())));
  graph.finish(outputs);
  return graph.status();
}

// The operands that hold data, rather than parameters.
std::vector<const Tensor*> dataOperands(const Model& model, uint32_t operation) {
  const Operands op = model.operandsOf(operation);
  std::vector<const Tensor*> tensors;
  for (size_t position = 0; position < op.inputCount(); ++position) {
    if (op.has(position) && !isParameter(op, *model.node(operation).form, position))
      tensors.push_back(&op.in(position));
  }
  for (size_t position = 0; position < op.outputCount(); ++position)
    tensors.push_back(&op.out(position));
  return tensors;
}

Result<void> checkOperands(const Model& model, uint32_t operation, const Driver& driver) {
  const OperationType type = model.operations()[operation].type;
  NNSL_CHECK(loweringOf(type), "the NPU's operations cannot compose ", type);
  const bool halvesFloats = kFloat16.contains(driver.traits().workingFloat) &&
                            !model.draft().relaxed && type != Op::QUANTIZE &&
                            type != Op::DEQUANTIZE && type != Op::RANK;
  for (const Tensor* tensor : dataOperands(model, operation)) {
    NNSL_CHECK(!(kInt16 | kUint16).contains(tensor->type), "the back end has no ", tensor->type);
    NNSL_CHECK(!halvesFloats || !kFloat32.contains(tensor->type),
               "it computes float32 as float16, and the model is not relaxed");
    NNSL_CHECK(!model.node(operation).isStatic || tensor->count() > 0,
               "it has no empty tensors, such as ", tensor->shape);
  }
  return {};
}

Result<void> lower(const Operands& op, Graph& graph, std::map<uint32_t, Value>& values) {
  NNSL_TRY(loweringOf(op.type())->lower(Step(op, graph, values)));
  return graph.status();
}

// Lowers an operation by itself, with zeros for the weights that are to come, and with tensors of
// one element if the shapes are to come.
Result<void> rehearse(const Model& model, uint32_t operation, const Driver& driver) {
  const Operands real = model.operandsOf(operation);
  Operation alone{real.type(), {}, {}};
  std::vector<Tensor> tensors;
  std::vector<std::vector<uint8_t>> zeros;
  for (size_t position = 0; position < real.inputCount() + real.outputCount(); ++position) {
    const bool isInput = position < real.inputCount();
    (isInput ? alone.inputs : alone.outputs).push_back(position);
    Tensor& tensor =
        tensors.emplace_back(isInput ? real.in(position) : real.out(position - real.inputCount()));
    if (!model.node(operation).isStatic && isTensor(tensor.type)) tensor.shape = {1};
    if (isInput && needsValue(model, operation, position))
      tensor.data = zeros.emplace_back(tensor.byteSize()).data();
  }
  Graph graph(driver);
  std::map<uint32_t, Value> values;
  NNSL_TRY(lower({tensors, alone}, graph, values));
  return finish(graph, alone.outputs, values);
}

// What moves elements can be composed of these, whatever the parameters.
Result<void> rehearseMovement(const Tensor& output, const Driver& driver) {
  Graph graph(driver);
  const Value input = graph.input(withShape(onDevice(output), {2, 2}), 0);
  picked(transposed(joined({input, input}, 0), {1, 0}), 1, {1, 0});
  return graph.status();
}

}  // namespace

Value Step::valueOf(uint32_t operand, const Tensor& tensor) const {
  if (const auto found = values_.find(operand); found != values_.end()) return found->second;
  return values_[operand] =
             tensor.data ? graph.constant(onDevice(tensor)) : addInput(graph, tensor, 0);
}

void Step::write(Value value, size_t position) const {
  const Tensor output = onDevice(out(position));
  values_[operation().outputs[position]] = reshaped(converted(value, output), output.shape);
}

Value readBias(const Step& step) {
  Tensor bias = step.in(2);
  ChannelQuant channels;
  bias.scale = step.in(0).scale * step.in(1).scale;
  if (step.in(1).channels) {
    for (const float scale : step.in(1).channels->scales)
      channels.scales.push_back(scale * step.in(0).scale);
    bias.channels = &channels;
  }
  return step.graph.constant(bias);
}

Result<void> limitIndexes(const Step& step, size_t position, uint32_t limit) {
  const Tensor& indexes = step.in(position);
  for (const int32_t index : indexes.data ? indexes.values<int32_t>() : Span<const int32_t>()) {
    NNSL_CHECK(index >= 0 && uint32_t(index) < limit, "index ", index, " is outside an axis of ",
               limit);
  }
  step.graph.limitIndexes(step.read(position), limit);
  return {};
}

bool needsValue(const Model& model, uint32_t operation, size_t position) {
  const Operands op = model.operandsOf(operation);
  if (!op.has(position) || op.in(position).data) return false;
  const Lowering* lowering = loweringOf(op.type());
  // A product of floats takes its weights as they come.
  const bool isProduct = op.type() == Op::FULLY_CONNECTED && kFloat.contains(op.in(0).type);
  return isParameter(op, *model.node(operation).form, position) ||
         (lowering && lowering->late == Late::Weights && position > 0 && !isProduct);
}

bool isLate(const Model& model, uint32_t operation) {
  bool isLate = !model.node(operation).isStatic;
  for (size_t position = 0; position < model.operations()[operation].inputs.size(); ++position)
    isLate = isLate || needsValue(model, operation, position);
  return isLate;
}

Result<void> lowerModel(const Model& model, Graph& graph) {
  std::map<uint32_t, Value> values;
  for (size_t position = 0; position < model.inputs().size(); ++position) {
    const uint32_t operand = model.inputs()[position];
    values[operand] = addInput(graph, model.tensors()[operand], position);
  }
  for (const uint32_t operation : model.runOrder()) {
    auto lowered = checkOperands(model, operation, graph.driver());
    if (lowered.ok()) lowered = lower(model.operandsOf(operation), graph, values);
    if (!lowered.ok()) return within(lowered.error(), describeOperation(model, operation));
  }
  return finish(graph, model.outputs(), values);
}

Support checkOperation(const Model& model, uint32_t operation, const Driver& driver) {
  const Operands op = model.operandsOf(operation);
  if (const auto& defect = model.node(operation).defect) return *defect;
  NNSL_TRY(checkOperands(model, operation, driver));
  if (model.node(operation).isStatic) return rehearse(model, operation, driver);
  const Late late = loweringOf(op.type())->late;
  if (late == Late::Recurrent) return {};
  if (late == Late::Movement) return rehearseMovement(op.out(), driver);
  for (size_t position = 0; position < op.inputCount(); ++position) {
    NNSL_CHECK(!isParameter(op, *model.node(operation).form, position) ||
                   !needsValue(model, operation, position),
               "input ", position, " is a parameter, and must be a constant");
  }
  NNSL_CHECK(late == Late::Elementwise,
             "the shapes of its inputs must be known before it compiles");
  return rehearse(model, operation, driver);
}

}  // namespace nnsl::npu
