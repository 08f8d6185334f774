// Lowering a whole model, and answering support queries by a dry run.
#include "backends/npu/lowering/lowering.h"

#include <set>

#include "ops/registry.h"

namespace nnsl::npu {
namespace {

using namespace types;

// Returns null for an operation that has no lowering. The table is never destroyed, because threads
// may still compile while the process exits.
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

// Returns an operand's description in the few types that drivers know. Symmetric int8 becomes
// signed 8-bit with a zero point of 0. A per-channel tensor that is not a constant becomes the same
// with a scale of 1. A scalar becomes an int32 tensor of one element.
Tensor asDriverTensor(Tensor tensor) {
  if (kSymmetricInt8.contains(tensor.type) || (tensor.channels && !tensor.data)) {
    tensor.type = OperandType::TENSOR_QUANT8_ASYMM_SIGNED;
    if (tensor.channels) tensor.scale = 1;
    tensor.channels = nullptr;
  }
  if (kInt32.contains(tensor.type)) tensor.scale = tensor.zeroPoint = 0;
  if (!isTensor(tensor.type)) tensor.type = OperandType::TENSOR_INT32;
  if (tensor.shape.rank() == 0) tensor.shape = {1};
  return tensor;
}

// Merges the leading axes of a graph's input or output, so that its rank is at most kPortableRank.
Shape flattened(const Shape& shape) {
  const uint32_t rank = shape.rank();
  if (rank <= kPortableRank) return shape;
  return {uint32_t(shape.count(0, rank - 3)), shape[rank - 3], shape[rank - 2], shape.last()};
}

TensorRef addInput(LoweredGraph& graph, const Tensor& operand, size_t position) {
  const Tensor tensor = asDriverTensor(operand);
  return reshaped(graph.input(withShape(tensor, flattened(tensor.shape)), position), tensor.shape);
}

Result<void> finish(LoweredGraph& graph, const std::vector<uint32_t>& operands,
                    const std::map<uint32_t, TensorRef>& values) {
  TensorRefs outputs;
  std::set<TensorId> taken;
  for (const uint32_t operand : operands) {
    TensorRef output = reshaped(values.at(operand), flattened(values.at(operand).shape()));
    // An output must be written by a node of its own, so an input, a constant or a tensor that is
    // already an output is copied.
    if (graph.role(output.id) != Role::Temporary || !taken.insert(output.id).second)
      output = addWithFloatFallback(Kind::Reshape, {output}, output.tensor());
    outputs.push_back(output);
  }
  graph.finish(outputs);
  return graph.status();
}

// Returns the operands that hold data rather than parameters.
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
  const DriverTraits traits = driver.traits();
  // These three do no arithmetic in floats, even if they have float operands.
  const bool computesInFloats = type != Op::QUANTIZE && type != Op::DEQUANTIZE && type != Op::RANK;
  const bool lacksFloats = computesInFloats && !traits.hasFloatArithmetic;
  const bool wouldLosePrecision =
      computesInFloats && kFloat16.contains(traits.workingFloat) && !model.draft().relaxed;
  for (const Tensor* tensor : dataOperands(model, operation)) {
    NNSL_CHECK(!(kInt16 | kUint16).contains(tensor->type), "the back end has no ", tensor->type);
    NNSL_CHECK(!lacksFloats || !kFloat.contains(tensor->type),
               "this chip has no floating-point arithmetic, so it needs a quantized model");
    NNSL_CHECK(!wouldLosePrecision || !kFloat32.contains(tensor->type),
               "it computes float32 as float16, and the model is not relaxed");
    NNSL_CHECK(!model.node(operation).isStatic || tensor->count() > 0,
               "it has no empty tensors, such as ", tensor->shape);
  }
  return {};
}

Result<void> lower(const Operands& op, LoweredGraph& graph, std::map<uint32_t, TensorRef>& values,
                   bool isResult = false) {
  NNSL_TRY(loweringOf(op.type())->lower(LoweringContext(op, graph, values, isResult)));
  return graph.status();
}

// A support query sees an operation alone. Among others, its nodes may merge with earlier ones into
// a form that the driver refuses. It is then lowered again on copies of its inputs, which merge
// with nothing.
Result<void> lowerAmongOthers(const Operands& op, LoweredGraph& graph,
                              std::map<uint32_t, TensorRef>& values, bool isResult) {
  Result<void> lowered;
  const auto asGiven = [&] {
    lowered = lower(op, graph, values, isResult);
    return TensorRef{};
  };
  graph.firstAccepted(asGiven, [&] {
    std::map<uint32_t, TensorRef> originals;
    for (const uint32_t operand : op.operation().inputs) {
      const auto found = values.find(operand);
      if (found == values.end() || !graph.producer(found->second.id)) continue;
      if (kReal.contains(found->second.type()) && originals.insert(*found).second)
        found->second = copied(found->second);
    }
    asGiven();
    for (const auto& [operand, original] : originals) values[operand] = original;
    return TensorRef{};
  });
  return graph.status().ok() ? lowered : graph.status();
}

// Lowers one operation into a graph that is thrown away, to learn whether the driver accepts it.
// Values that only an execution gives are replaced by zeros, and unknown shapes by a single
// element.
Result<void> dryRun(const Model& model, uint32_t operation, const Driver& driver) {
  const Operands original = model.operandsOf(operation);
  Operation single{original.type(), {}, {}};
  std::vector<Tensor> tensors;
  std::vector<std::vector<uint8_t>> zeros;
  for (size_t position = 0; position < original.inputCount() + original.outputCount(); ++position) {
    const bool isInput = position < original.inputCount();
    (isInput ? single.inputs : single.outputs).push_back(position);
    Tensor& tensor = tensors.emplace_back(isInput ? original.in(position)
                                                  : original.out(position - original.inputCount()));
    if (!model.node(operation).isStatic && isTensor(tensor.type)) tensor.shape = {1};
    if (isInput && needsValue(model, operation, position))
      tensor.data = zeros.emplace_back(tensor.byteSize()).data();
  }
  LoweredGraph graph(driver);
  std::map<uint32_t, TensorRef> values;
  NNSL_TRY(lower({tensors, single}, graph, values));
  return finish(graph, single.outputs, values);
}

// Any movement of elements can be composed from concatenations, transposes and gathers. So if the
// driver accepts those in this type, it can run the operation whatever its parameters turn out to
// be.
Result<void> dryRunMovement(const Tensor& output, const Driver& driver) {
  LoweredGraph graph(driver);
  const TensorRef input = graph.input(withShape(asDriverTensor(output), {2, 2}), 0);
  gatheredAt(transposed(concatenated({input, input}, 0), {1, 0}), 1, {1, 0});
  return graph.status();
}

}  // namespace

TensorRef LoweringContext::valueOf(uint32_t operand, const Tensor& tensor) const {
  if (const auto found = values_.find(operand); found != values_.end()) return found->second;
  return values_[operand] =
             tensor.data ? graph.constant(asDriverTensor(tensor)) : addInput(graph, tensor, 0);
}

bool LoweringContext::needsSmallScores() const {
  return isResult_ && kFloat.contains(out().type) &&
         kFloat16.contains(graph.driver().traits().workingFloat);
}

void LoweringContext::write(TensorRef value, size_t position) const {
  const Tensor output = asDriverTensor(out(position));
  values_[operation().outputs[position]] = reshaped(converted(value, output), output.shape);
}

TensorRef readBias(const LoweringContext& context) {
  Tensor bias = context.in(2);
  ChannelQuant channels;
  bias.scale = context.in(0).scale * context.in(1).scale;
  if (context.in(1).channels) {
    for (const float scale : context.in(1).channels->scales)
      channels.scales.push_back(scale * context.in(0).scale);
    bias.channels = &channels;
  }
  return context.graph.constant(bias);
}

Result<void> limitIndexes(const LoweringContext& context, size_t position, uint32_t limit) {
  const Tensor& indexes = context.in(position);
  for (const int32_t index : indexes.data ? indexes.values<int32_t>() : Span<const int32_t>()) {
    NNSL_CHECK(index >= 0 && uint32_t(index) < limit, "index ", index, " is outside an axis of ",
               limit);
  }
  context.graph.limitIndexes(context.read(position), limit);
  return {};
}

bool needsValue(const Model& model, uint32_t operation, size_t position) {
  const Operands op = model.operandsOf(operation);
  if (!op.has(position) || op.in(position).data) return false;
  const Lowering* lowering = loweringOf(op.type());
  // A float FULLY_CONNECTED can become a Matmul node, whose weights need not be constant.
  const bool isProduct = op.type() == Op::FULLY_CONNECTED && kFloat.contains(op.in(0).type);
  return isParameter(op, *model.node(operation).form, position) ||
         (lowering && lowering->deferrable == Deferrable::Weights && position > 0 && !isProduct);
}

bool isCompiledAtExecution(const Model& model, uint32_t operation) {
  if (!model.node(operation).isStatic) return true;
  for (size_t position = 0; position < model.operations()[operation].inputs.size(); ++position) {
    if (needsValue(model, operation, position)) return true;
  }
  return false;
}

Result<void> lowerModel(const Model& model, LoweredGraph& graph) {
  std::map<uint32_t, TensorRef> values;
  for (size_t position = 0; position < model.inputs().size(); ++position) {
    const uint32_t operand = model.inputs()[position];
    values[operand] = addInput(graph, model.tensors()[operand], position);
  }
  for (const uint32_t operation : model.runOrder()) {
    graph.beginOperation(operation);
    auto lowered = checkOperands(model, operation, graph.driver());
    const uint32_t result = model.operations()[operation].outputs[0];
    const bool isResult = model.draft().operands[result].lifetime == Lifetime::Output;
    if (lowered.ok())
      lowered = lowerAmongOthers(model.operandsOf(operation), graph, values, isResult);
    if (!lowered.ok()) return within(lowered.error(), describeOperation(model, operation));
  }
  return finish(graph, model.outputs(), values);
}

Support checkOperation(const Model& model, uint32_t operation, const Driver& driver) {
  const Operands op = model.operandsOf(operation);
  if (const auto& defect = model.node(operation).defect) return *defect;
  NNSL_TRY(checkOperands(model, operation, driver));
  if (model.node(operation).isStatic) return dryRun(model, operation, driver);
  const Deferrable deferrable = loweringOf(op.type())->deferrable;
  if (deferrable == Deferrable::Everything) return checkRecurrentOperation(op, driver);
  if (deferrable == Deferrable::ShapesAndParameters) return dryRunMovement(op.out(), driver);
  for (size_t position = 0; position < op.inputCount(); ++position) {
    NNSL_CHECK(!isParameter(op, *model.node(operation).form, position) ||
                   !needsValue(model, operation, position),
               "input ", position, " is a parameter, and must be a constant");
  }
  NNSL_CHECK(deferrable == Deferrable::Shapes,
             "the shapes of its inputs must be known before it compiles");
  return dryRun(model, operation, driver);
}

}  // namespace nnsl::npu
