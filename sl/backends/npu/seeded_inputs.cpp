// Draws the values of each input, and stores them in its type.
#include "backends/npu/seeded_inputs.h"

#include <algorithm>
#include <cmath>

#include "model/judge.h"

namespace nnsl::npu {
namespace {

using namespace types;

// Integers are small and above 0, so that they also serve as divisors and as exponents.
constexpr uint32_t kLargestInteger = 8;
// A patch covers about this share of each axis.
constexpr double kPatchShare = 1.0 / 8;

// The standard library's distributions differ between its makers, but its generator does not.
double fromZeroToOne(std::mt19937& random) { return random() * 0x1p-32; }

template <typename T>
void store(uint8_t* data, size_t index, T value) {
  std::memcpy(data + index * sizeof value, &value, sizeof value);
}

// Stores a real value in a float tensor, or a stored value in any other.
void setElement(OperandType type, uint8_t* data, size_t index, double value) {
  if (kFloat32.contains(type)) return store(data, index, float(value));
  if (kFloat16.contains(type)) return store(data, index, Half(float(value)));
  if (elementSize(type) == sizeof(int32_t)) return store(data, index, int32_t(value));
  if ((kUint8 | kBool).contains(type))
    return store(data, index, uint8_t(std::clamp(value, 0., 255.)));
  store(data, index, int8_t(std::clamp(value, -128., 127.)));
}

// Returns values from 0 to below 1 that are sums of one random step function along each axis.
std::vector<double> patches(const Shape& shape, std::mt19937& random) {
  std::vector<double> values{0};
  for (const uint32_t size : shape) {
    std::vector<double> levels(size, fromZeroToOne(random));
    for (size_t at = 1; at < size; ++at)
      levels[at] =
          fromZeroToOne(random) * size * kPatchShare < 1 ? fromZeroToOne(random) : levels[at - 1];
    std::vector<double> sums;
    for (const double outer : values)
      for (const double level : levels) sums.push_back(std::fmod(outer + level, 1));
    values = std::move(sums);
  }
  return values;
}

double valueFor(OperandType type, Pattern pattern, uint32_t indexLimit, double drawn) {
  if (kFloat.contains(type)) return pattern == Pattern::Noise ? 2 * drawn - 1 : drawn;
  if (kBool.contains(type)) return drawn < 0.5;
  if (indexLimit > 0) return std::floor(drawn * indexLimit);
  if (elementSize(type) > 1) return 1 + std::floor(drawn * kLargestInteger);
  return std::floor(drawn * 256) - (kUint8.contains(type) ? 0 : 128);
}

}  // namespace

TensorBytes seededInputs(const Model& model, const LoweredGraph& graph, Pattern pattern,
                         std::mt19937& random) {
  std::vector<uint32_t> indexLimits(model.inputs().size());
  for (const GraphInput& input : graph.inputs()) {
    if (input.position) indexLimits[*input.position] = input.indexLimit;
  }
  TensorBytes inputs;
  for (size_t position = 0; position < model.inputs().size(); ++position) {
    const Tensor& tensor = model.tensors()[model.inputs()[position]];
    std::vector<uint8_t>& bytes = inputs.emplace_back(tensor.byteSize());
    // The lowering has no 16-bit integers, so such an input is one that nothing reads.
    if ((kInt16 | kUint16).contains(tensor.type) || !isTensor(tensor.type)) continue;
    std::vector<double> drawn(tensor.count());
    if (pattern == Pattern::Patches) {
      drawn = patches(tensor.shape, random);
    } else {
      for (double& each : drawn) each = fromZeroToOne(random);
    }
    for (size_t index = 0; index < drawn.size(); ++index)
      setElement(tensor.type, bytes.data(), index,
                 valueFor(tensor.type, pattern, indexLimits[position], drawn[index]));
  }
  return inputs;
}

TensorBytes nudged(const Model& model, TensorBytes inputs, double share, std::mt19937& random) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Tensor& tensor = model.tensors()[model.inputs()[position]];
    const bool isFloat = kFloat.contains(tensor.type);
    if (!isFloat && !kQuant8.contains(tensor.type)) continue;
    uint8_t* data = inputs[position].data();
    for (size_t index = 0; index < tensor.count(); ++index) {
      const double value = elementAt(tensor.type, data, index),
                   push = 2 * fromZeroToOne(random) - 1;
      setElement(tensor.type, data, index,
                 isFloat ? value * (1 + share * push) : value + std::round(push));
    }
  }
  return inputs;
}

}  // namespace nnsl::npu
