// Constants, conversions, and the fallbacks from int8 to uint8 and from 8 bits to floats.
#include "backends/npu/numbers.h"

#include "backends/npu/driver.h"
#include "backends/npu/elementwise.h"
#include "ops/storage.h"

namespace nnsl::npu {
namespace {

using namespace types;

// Float16 can tell all 256 values of a quantized tensor apart only if its scale is in this range.
constexpr float kSmallestHalfStep = 0x1p-16f, kLargestHalfStep = 256;

// Whether a tensor holds indexes or counts. An int32 tensor with a scale is a quantized bias
// instead.
bool isPlainInteger(const Tensor& tensor) {
  return kInt32.contains(tensor.type) && tensor.scale == 0 && !tensor.channels;
}

// Returns the uint8 quantization that represents the same real values as an int8 one. Other types
// are unchanged.
Tensor asUnsigned(Tensor tensor) {
  if (kInt8.contains(tensor.type)) {
    tensor.type = OperandType::TENSOR_QUANT8_ASYMM;
    tensor.zeroPoint -= INT8_MIN;
  }
  return tensor;
}

// Converts between int8 and uint8 with zero points 128 apart, which flips the top bit of each byte.
TensorRef withSignChanged(TensorRef value, const Tensor& like, bool isWeights = false) {
  LoweredGraph& graph = *value.graph;
  if (value.type() == like.type) return value;
  const Tensor output = withShape(like, value.shape());
  if (value.isConstant()) {
    Tensor placeholder = output;
    placeholder.data = value.tensor().data;
    const auto flipped = [value] {
      const auto* data = static_cast<const uint8_t*>(value.graph->constantData(value.id));
      std::vector<uint8_t> bytes(data, data + value.tensor().count());
      for (uint8_t& byte : bytes) byte ^= 0x80;
      return bytes;
    };
    // Only weights are flipped lazily. The workarounds look at the values of other constants.
    return isWeights ? graph.lazyConstant(placeholder, flipped) : graph.constant(output, flipped());
  }
  // A conversion straight back cancels the one before it.
  const Node* before = graph.producer(value.id);
  if (before && before->kind == Kind::Convert &&
      haveSameType(graph.tensor(before->inputs[0]), like))
    return {&graph, before->inputs[0]};
  return graph.add(Kind::Convert, {value}, output);
}

}  // namespace

Tensor withShape(Tensor tensor, const Shape& shape) {
  tensor.shape = shape;
  return tensor;
}

Tensor unquantized(OperandType type, const Shape& shape) { return {type, shape}; }

bool haveSameType(const Tensor& a, const Tensor& b) {
  return a.type == b.type &&
         (!isQuant8(a.type) || (a.scale == b.scale && a.zeroPoint == b.zeroPoint));
}

std::vector<double> realValues(TensorRef constant) {
  constant.graph->constantData(constant.id);
  const Tensor& tensor = constant.tensor();
  const size_t elementsPerChannel =
      tensor.channels ? tensor.shape.count(tensor.channels->axis + 1, constant.rank()) : 1;
  std::vector<double> values(tensor.count());
  for (size_t i = 0; i < values.size(); ++i) {
    const float scale = tensor.scaleOf(
        tensor.channels ? i / elementsPerChannel % tensor.channels->scales.size() : 0);
    values[i] = loadStored(tensor, i);
    if (scale > 0) values[i] = (values[i] - tensor.zeroPoint) * scale;
  }
  return values;
}

TensorRef constantOf(LoweredGraph& graph, const Tensor& like, const std::vector<double>& values) {
  std::vector<uint8_t> bytes(like.byteSize());
  Tensor tensor = like;
  tensor.data = bytes.data();
  for (size_t i = 0; i < like.count(); ++i) {
    const double value = values[values.size() == 1 ? 0 : i];
    storeStored(tensor, i,
                isQuant8(like.type) ? std::round(value / like.scale) + like.zeroPoint : value);
  }
  return graph.constant(like, std::move(bytes));
}

TensorRef converted(TensorRef value, const Tensor& like) {
  LoweredGraph& graph = *value.graph;
  const Tensor from = value.tensor(), to = withShape(like, value.shape());
  if (haveSameType(from, to)) return value;
  if (value.isConstant()) return constantOf(graph, to, realValues(value));
  // A quantization of what has just been dequantized is one conversion. The HTP would merge the two
  // itself, but then loses both after a move of blocks.
  if (const Node* before = graph.producer(value.id);
      before && before->kind == Kind::Convert && isQuant8(to.type) && kFloat.contains(from.type) &&
      isQuant8(graph.tensor(before->inputs[0]).type)) {
    const TensorRef source{&graph, before->inputs[0]};
    if (haveSameType(source.tensor(), to)) return source;
    const auto inOneStep = [&] { return addWithUint8Fallback(Kind::Convert, {source}, to); };
    return graph.firstAccepted(inOneStep,
                               [&] { return addWithUint8Fallback(Kind::Convert, {value}, to); });
  }
  const auto direct = [&] {
    const bool isReal = kReal.contains(from.type) && kReal.contains(to.type);
    const auto convert = [&](const TensorRefs& inputs, const Tensor& output) {
      return addWithUint8Fallback(isReal ? Kind::Convert : Kind::Cast, inputs, output);
    };
    // A driver that computes in float16 would round a float32 result as it transposes it.
    const bool mustComeLast = kFloat32.contains(to.type) && to.shape.rank() <= kPortableRank &&
                              kFloat16.contains(graph.driver().traits().workingFloat);
    return mustComeLast ? convert({value}, to) : withoutTransposes({value}, to, convert);
  };
  const Tensor working = unquantized(graph.driver().traits().workingFloat, from.shape);
  // A driver that cannot cast to or from booleans can still compare and select.
  if (kBool.contains(to.type) && kFloat.contains(from.type))
    return graph.firstAccepted(direct,
                               [&] { return compared(Kind::Greater, value, scalar(value, 0.5)); });
  if (kBool.contains(from.type) && kFloat.contains(to.type)) {
    return graph.firstAccepted(direct, [&] {
      return graph.add(Kind::Select,
                       {value, constantOf(graph, to, {1}), constantOf(graph, to, {0})}, to);
    });
  }
  // The last resort is to convert in two steps, through the working float type.
  if (from.type == working.type || to.type == working.type) return direct();
  return graph.firstAccepted(direct, [&] { return converted(asFloat(value), to); });
}

TensorRef asFloat(TensorRef value) {
  const Tensor& from = value.tensor();
  const OperandType type = value.graph->driver().traits().workingFloat;
  if (kFloat16.contains(type) && isQuant8(from.type) &&
      (from.scale < kSmallestHalfStep || from.scale > kLargestHalfStep)) {
    value.graph->refuse(
        badData("it is computed in float16, which cannot hold steps of ", from.scale));
  }
  return converted(value, unquantized(type, {}));
}

TensorRef copied(TensorRef value) {
  LoweredGraph& graph = *value.graph;
  const Tensor& tensor = value.tensor();
  return graph.firstAccepted([&] { return graph.copy(value); },
                             [&] {
                               return withSignChanged(
                                   graph.copy(withSignChanged(value, asUnsigned(tensor))), tensor);
                             });
}

TensorRef addWithUint8Fallback(Kind kind, const TensorRefs& inputs, const Tensor& output,
                               const NodeParameters& parameters) {
  LoweredGraph& graph = *inputs[0].graph;
  const auto direct = [&] { return graph.add(kind, inputs, output, parameters); };
  if (!kInt8.contains(inputs[firstDataInput(kind)].type()) && !kInt8.contains(output.type))
    return direct();
  const auto inUint8 = [&] {
    const bool hasWeights = inputs.size() == 3;
    TensorRefs changed;
    for (const TensorRef input : inputs)
      changed.push_back(withSignChanged(input, asUnsigned(input.tensor()), hasWeights));
    return withSignChanged(graph.add(kind, changed, asUnsigned(output), parameters), output);
  };
  return graph.firstAccepted(direct, inUint8);
}

TensorRef addWithFloatFallback(Kind kind, const TensorRefs& inputs, const Tensor& output,
                               const NodeParameters& parameters) {
  LoweredGraph& graph = *inputs[0].graph;
  const auto direct = [&] { return addWithUint8Fallback(kind, inputs, output, parameters); };
  const OperandType dataType = inputs[firstDataInput(kind)].type();
  const OperandType working = graph.driver().traits().workingFloat;
  if (dataType == working || kInt32.contains(dataType) || groupOf(kind) == KindGroup::Logic)
    return direct();
  return graph.firstAccepted(direct, [&] {
    // Conditions and indexes keep their types, both among the inputs and as the output.
    TensorRefs widened;
    for (size_t position = 0; position < inputs.size(); ++position) {
      const TensorRef input = inputs[position];
      const bool keepsType = position < firstDataInput(kind) || isPlainInteger(input.tensor());
      widened.push_back(keepsType ? input : asFloat(input));
    }
    const bool keepsOutput = kInt32.contains(output.type) || groupOf(kind) == KindGroup::Comparison;
    const Tensor result = keepsOutput ? output : unquantized(working, output.shape);
    return converted(graph.add(kind, widened, result, parameters), output);
  });
}

}  // namespace nnsl::npu
