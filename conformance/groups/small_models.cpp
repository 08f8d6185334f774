// Builds the rule tests' models, and their expected values, without any kernel of nnsl's.
#include "conformance/groups/small_models.h"

#include "base/half.h"

namespace nnsl::conformance {
namespace {

constexpr uint32_t kChannels = 8;

template <typename T>
void append(std::vector<uint8_t>& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  std::memcpy(bytes.data() + bytes.size() - sizeof value, &value, sizeof value);
}

// Encodes whole numbers from 0 to 127. For a quantized type they are the stored values.
std::vector<uint8_t> encode(OperandType type, const std::vector<int32_t>& values) {
  std::vector<uint8_t> bytes;
  for (const int32_t value : values) {
    if (type == OperandType::TENSOR_FLOAT32) {
      append(bytes, static_cast<float>(value));
    } else if (type == OperandType::TENSOR_FLOAT16) {
      append(bytes, Half(static_cast<float>(value)));
    } else if (elementSize(type) == sizeof value) {
      append(bytes, value);
    } else {
      append(bytes, static_cast<uint8_t>(value));
    }
  }
  return bytes;
}

uint32_t addOperand(ModelDraft& model, Operand operand, Lifetime lifetime) {
  const uint32_t index = model.operands.size();
  operand.lifetime = lifetime;
  model.operands.push_back(std::move(operand));
  if (lifetime == Lifetime::Input) model.inputs.push_back(index);
  if (lifetime == Lifetime::Output) model.outputs.push_back(index);
  return index;
}

Operand operandOf(OperandType type, const Shape& shape = {}, float scale = 0) {
  Operand operand;
  operand.type = type;
  operand.shape = shape;
  operand.scale = scale;
  return operand;
}

Operand withValues(Operand operand, const std::vector<int32_t>& values) {
  const std::vector<uint8_t> bytes = encode(operand.type, values);
  operand.value = Bytes::copyOf(bytes.data(), bytes.size());
  return operand;
}

uint32_t addConstant(ModelDraft& model, Operand operand, const std::vector<int32_t>& values) {
  return addOperand(model, withValues(std::move(operand), values), Lifetime::Constant);
}

uint32_t addInteger(ModelDraft& model, int32_t value) {
  return addConstant(model, operandOf(OperandType::INT32), {value});
}

void addConvolution(ModelDraft& model, const Operand& tensor, uint32_t shift) {
  // A quantized weight of 2 at the scale 0.5 is 1. The product of the input's and the filter's
  // scales then stays below the output's, which drivers of feature level 1 and 2 require.
  const bool isQuantized = tensor.scale != 0;
  const float filterScale = isQuantized ? 0.5f : 0;
  std::vector<int32_t> weights(kChannels * kChannels);
  for (uint32_t channel = 0; channel < kChannels; ++channel) {
    weights[channel * kChannels + (channel + shift) % kChannels] = isQuantized ? 2 : 1;
  }
  const Operand filter = operandOf(tensor.type, {kChannels, 1, 1, kChannels}, filterScale);
  const Operand bias = operandOf(isQuantized ? OperandType::TENSOR_INT32 : tensor.type, {kChannels},
                                 tensor.scale * filterScale);
  Operation convolution{OperationType::CONV_2D, {}, {}};
  convolution.inputs = {addOperand(model, tensor, Lifetime::Input),
                        addConstant(model, filter, weights),
                        addConstant(model, bias, std::vector<int32_t>(kChannels)),
                        addInteger(model, static_cast<int32_t>(PaddingScheme::Valid)),
                        /*stride in width=*/addInteger(model, 1),
                        /*stride in height=*/addInteger(model, 1),
                        addInteger(model, static_cast<int32_t>(Activation::None))};
  convolution.outputs = {addOperand(model, tensor, Lifetime::Output)};
  model.operations.push_back(std::move(convolution));
}

}  // namespace

Operand smallTensor(OperandType type) {
  return operandOf(type, {1, 4, 4, kChannels}, elementSize(type) == 1 ? 0.5f : 0);
}

Case convolutionCase(const Operand& tensor, uint32_t lanes, uint32_t shift) {
  Shape shape = tensor.shape;
  if (shape[0] == 0) shape[0] = 1;
  std::vector<int32_t> input(shape.count()), output(shape.count());
  for (size_t index = 0; index < input.size(); ++index) input[index] = index * 7 % 101;
  for (size_t index = 0; index < output.size(); ++index) {
    const size_t channel = index % kChannels;
    output[index] = input[index - channel + (channel + shift) % kChannels];
  }
  const auto model = std::make_shared<ModelDraft>();
  Case each;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    addConvolution(*model, tensor, shift);
    each.inputs.push_back({shape, encode(tensor.type, input)});
    each.outputs.push_back({shape, encode(tensor.type, output)});
  }
  each.model = model;
  return each;
}

std::shared_ptr<ModelDraft> additionModel(const Operand& tensor, bool takesActivation) {
  const auto model = std::make_shared<ModelDraft>();
  Operation addition{OperationType::ADD, {}, {}};
  addition.inputs = {
      addOperand(*model, tensor, Lifetime::Input), addOperand(*model, tensor, Lifetime::Input),
      takesActivation ? addOperand(*model, operandOf(OperandType::INT32), Lifetime::Input)
                      : addInteger(*model, static_cast<int32_t>(Activation::None))};
  addition.outputs = {addOperand(*model, tensor, Lifetime::Output)};
  model->operations.push_back(std::move(addition));
  return model;
}

Operand integerScalar(int32_t value) { return withValues(operandOf(OperandType::INT32), {value}); }

Operand integerList(const std::vector<int32_t>& values) {
  return withValues(operandOf(OperandType::TENSOR_INT32, {static_cast<uint32_t>(values.size())}),
                    values);
}

std::shared_ptr<ModelDraft> singleOperationModel(OperationType type, const Operand& input,
                                                 const std::vector<Operand>& constants,
                                                 const Operand& output) {
  const auto model = std::make_shared<ModelDraft>();
  Operation operation{type, {addOperand(*model, input, Lifetime::Input)}, {}};
  for (const Operand& constant : constants)
    operation.inputs.push_back(addOperand(*model, constant, Lifetime::Constant));
  operation.outputs = {addOperand(*model, output, Lifetime::Output)};
  model->operations.push_back(std::move(operation));
  return model;
}

}  // namespace nnsl::conformance
