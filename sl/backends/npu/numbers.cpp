#include "backends/npu/numbers.h"

#include "backends/cpu/reference/elements.h"
#include "backends/npu/driver.h"
#include "backends/npu/elementwise.h"

namespace nnsl::npu {
namespace {

using namespace types;

// Float16 holds each of 256 steps apart only within these.
constexpr float kSmallestHalfStep = 0x1p-16f, kLargestHalfStep = 256;

std::vector<double> realValues(Value constant) {
  constant.graph->constantData(constant.id);
  const Tensor& tensor = constant.tensor();
  const size_t run =
      tensor.channels ? tensor.shape.count(tensor.channels->axis + 1, constant.rank()) : 1;
  std::vector<double> values(tensor.count());
  for (size_t i = 0; i < values.size(); ++i) {
    const float scale =
        tensor.scaleOf(tensor.channels ? i / run % tensor.channels->scales.size() : 0);
    values[i] = cpu::loadStored(tensor, i);
    if (scale > 0) values[i] = (values[i] - tensor.zeroPoint) * scale;
  }
  return values;
}

// An int32 with a scale is a bias.
bool isCount(const Tensor& tensor) {
  return kInt32.contains(tensor.type) && tensor.scale == 0 && !tensor.channels;
}

Tensor asUnsigned(Tensor tensor) {
  if (kInt8.contains(tensor.type))
    tensor.type = OperandType::TENSOR_QUANT8_ASYMM, tensor.zeroPoint -= INT8_MIN;
  return tensor;
}

Value withSignChanged(Value value, const Tensor& like, bool isWeights = false) {
  Graph& graph = *value.graph;
  if (value.type() == like.type) return value;
  const Tensor output = withShape(like, value.shape());
  if (value.isConstant()) {
    Tensor standIn = output;
    standIn.data = value.tensor().data;
    const auto flipped = [value] {
      const auto* data = static_cast<const uint8_t*>(value.graph->constantData(value.id));
      std::vector<uint8_t> bytes(data, data + value.tensor().count());
      for (uint8_t& byte : bytes) byte ^= 0x80;
      return bytes;
    };
    // Only weights can wait: what a driver does with other constants depends on their values.
    return isWeights ? graph.laterConstant(standIn, flipped) : graph.constant(output, flipped());
  }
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

Tensor plain(OperandType type, const Shape& shape) { return {type, shape}; }

bool haveSameType(const Tensor& a, const Tensor& b) {
  return a.type == b.type &&
         (!isQuant8(a.type) || (a.scale == b.scale && a.zeroPoint == b.zeroPoint));
}

Value constantOf(Graph& graph, const Tensor& like, const std::vector<double>& values) {
  std::vector<uint8_t> bytes(like.byteSize());
  Tensor tensor = like;
  tensor.data = bytes.data();
  for (size_t i = 0; i < like.count(); ++i) {
    const double value = values[values.size() == 1 ? 0 : i];
    cpu::storeStored(tensor, i,
                     isQuant8(like.type) ? std::round(value / like.scale) + like.zeroPoint : value);
  }
  return graph.constant(like, std::move(bytes));
}

Value converted(Value value, const Tensor& like) {
  Graph& graph = *value.graph;
  const Tensor from = value.tensor(), to = withShape(like, value.shape());
  if (haveSameType(from, to)) return value;
  if (value.isConstant()) return constantOf(graph, to, realValues(value));
  const auto direct = [&] {
    const bool isReal = kReal.contains(from.type) && kReal.contains(to.type);
    return withoutTransposes({value}, to, [&](const Values& inputs, const Tensor& output) {
      return natively(isReal ? Kind::Convert : Kind::Cast, inputs, output);
    });
  };
  const Tensor between = plain(graph.driver().traits().workingFloat, from.shape);
  if (kBool.contains(to.type) && kFloat.contains(from.type))
    return graph.firstOf(direct,
                         [&] { return compared(Kind::Greater, value, scalar(value, 0.5)); });
  if (kBool.contains(from.type) && kFloat.contains(to.type)) {
    return graph.firstOf(direct, [&] {
      return graph.add(Kind::Select,
                       {value, constantOf(graph, to, {1}), constantOf(graph, to, {0})}, to);
    });
  }
  if (from.type == between.type || to.type == between.type) return direct();
  return graph.firstOf(direct, [&] { return converted(floating(value), to); });
}

Value floating(Value value) {
  const Tensor& from = value.tensor();
  const OperandType type = value.graph->driver().traits().workingFloat;
  if (kFloat16.contains(type) && isQuant8(from.type) &&
      (from.scale < kSmallestHalfStep || from.scale > kLargestHalfStep)) {
    value.graph->refuse(
        badData("it is computed in float16, which cannot hold steps of ", from.scale));
  }
  return converted(value, plain(type, {}));
}

Value natively(Kind kind, const Values& inputs, const Tensor& output, const Integers& integers,
               const std::vector<float>& reals) {
  Graph& graph = *inputs[0].graph;
  const auto direct = [&] { return graph.add(kind, inputs, output, integers, reals); };
  if (!kInt8.contains(inputs[kind == Kind::Select].type()) && !kInt8.contains(output.type))
    return direct();
  return graph.firstOf(direct, [&] {
    Values changed;
    for (const Value input : inputs)
      changed.push_back(withSignChanged(input, asUnsigned(input.tensor()), inputs.size() == 3));
    return withSignChanged(graph.add(kind, changed, asUnsigned(output), integers, reals), output);
  });
}

Value compute(Kind kind, const Values& inputs, const Tensor& output, const Integers& integers,
              const std::vector<float>& reals) {
  Graph& graph = *inputs[0].graph;
  const auto direct = [&] { return natively(kind, inputs, output, integers, reals); };
  const Tensor& leading = inputs[kind == Kind::Select].tensor();
  const OperandType working = graph.driver().traits().workingFloat;
  const bool isLogic = kind == Kind::And || kind == Kind::Or || kind == Kind::Not;
  if (leading.type == working || kInt32.contains(leading.type) || isLogic) return direct();
  return graph.firstOf(direct, [&] {
    Values widened;
    for (const Value input : inputs) {
      const bool stays = isCount(input.tensor()) || (kind == Kind::Select && widened.empty());
      widened.push_back(stays ? input : floating(input));
    }
    const bool keepsOutput =
        kInt32.contains(output.type) || (kind >= Kind::Equal && kind <= Kind::LessEqual);
    return converted(graph.add(kind, widened, keepsOutput ? output : plain(working, output.shape),
                               integers, reals),
                     output);
  });
}

}  // namespace nnsl::npu
