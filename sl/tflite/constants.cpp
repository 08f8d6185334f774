// Conversions between stored bytes and numbers, for all of TFLite's ways to store a constant.
#include "tflite/constants.h"

#include <cmath>

#include "tflite/sparsity.h"

namespace nnsl::tflite {
namespace {

using Element = ElementType;

// A pruned channel can have a scale of 0, which NNAPI does not allow.
constexpr float kSmallestScale = 1e-20f;

// Smaller constants take less memory as floats than an operation that expands them would.
constexpr int64_t kFewestToExpandLate = 1024;

// Returns 0 for a type without a fixed size.
int bitsOf(Element type) {
  constexpr int kBits[] = {32,  16, 32, 8, 64, 0,  8, 16, 64, 8, 64,
                           128, 64, 0,  0, 32, 16, 4, 16, 2,  4};
  const auto code = static_cast<uint32_t>(type);
  return code < std::size(kBits) ? kBits[code] : 0;
}

// A file's constants need not be aligned.
template <typename T>
T read(const uint8_t* data, size_t index) {
  T element;
  std::memcpy(static_cast<void*>(&element), data + index * sizeof(T), sizeof(T));
  return element;
}

// Narrow integers are packed from the low bits of each byte up.
int unpack(const uint8_t* data, size_t index, int bits, bool isSigned) {
  const size_t perByte = 8 / bits;
  const int field = (data[index / perByte] >> (index % perByte * bits)) & ((1 << bits) - 1);
  return isSigned && field >> (bits - 1) ? field - (1 << bits) : field;
}

double numberAt(Element type, const uint8_t* data, size_t index) {
  switch (type) {
    case Element::Float32:
      return read<float>(data, index);
    case Element::Float16:
      return read<Half>(data, index);
    case Element::Bfloat16: {
      const uint32_t wide = uint32_t{read<uint16_t>(data, index)} << 16;
      return read<float>(reinterpret_cast<const uint8_t*>(&wide), 0);
    }
    case Element::Int64:
      return read<int64_t>(data, index);
    case Element::Int32:
      return read<int32_t>(data, index);
    case Element::Int16:
      return read<int16_t>(data, index);
    case Element::Int8:
      return read<int8_t>(data, index);
    case Element::Uint8:
    case Element::Bool:
      return data[index];
    case Element::Int4:
    case Element::Int2:
    case Element::Uint4:
      return unpack(data, index, bitsOf(type), type != Element::Uint4);
    default:
      refuse({"has a tensor of ", toString(type), ", which NNAPI lacks"});
  }
}

Element elementOf(OperandType code) {
  using namespace types;
  if ((kFloat32 | kFloat32Scalar).contains(code)) return Element::Float32;
  if (kFloat16.contains(code)) return Element::Float16;
  if ((kInt32 | kInt32Scalar).contains(code)) return Element::Int32;
  if (kInt16.contains(code)) return Element::Int16;
  return (kInt8 | kSymmetricInt8 | kPerChannel).contains(code) ? Element::Int8 : Element::Uint8;
}

template <typename T>
void store(void* data, size_t index, double number) {
  if constexpr (std::is_integral_v<T>) {
    NNSL_REQUIRE(number >= std::numeric_limits<T>::min() && number <= std::numeric_limits<T>::max(),
                 "has the constant ",
                 std::to_string(number).substr(0, std::to_string(number).find('.')),
                 ", which does not fit in ", sizeof(T) * 8, " bits");
  }
  static_cast<T*>(data)[index] = static_cast<T>(number);
}

template <typename T>
void scaleEach(const uint8_t* source, int64_t count, float zeroPoint, float scale, float* target) {
  for (int64_t index = 0; index < count; ++index)
    target[index] = (float(read<T>(source, index)) - zeroPoint) * scale;
}

using Store = void (*)(void* data, size_t index, double number);

Store storeOf(OperandType code) {
  switch (elementOf(code)) {
    case Element::Float32:
      return store<float>;
    case Element::Float16:
      return store<Half>;
    case Element::Int32:
      return store<int32_t>;
    case Element::Int16:
      return store<int16_t>;
    case Element::Int8:
      return store<int8_t>;
    default:
      return store<uint8_t>;
  }
}

template <typename NumberAt>
Bytes generate(OperandType code, int64_t count, NumberAt numberAt) {
  void* data = nullptr;
  const Bytes bytes = allocate(code, count, data);
  const Store storeNumber = storeOf(code);
  for (int64_t index = 0; index < count; ++index) storeNumber(data, index, numberAt(index));
  return bytes;
}

std::shared_ptr<const ChannelQuant> channelsOf(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  // Some converters give a bias the axis of its filter.
  const int axis = tensor.dims.size() == 1 ? 0 : resolveAxis(quantization.axis, tensor.dims.size());
  NNSL_REQUIRE(tensor.dims[axis] == static_cast<int64_t>(quantization.scales.size()),
               "has a tensor of the shape ", tensor.dims, " with ", quantization.scales.size(),
               " scales along axis ", axis);
  auto channels = std::make_shared<ChannelQuant>(ChannelQuant{uint32_t(axis), quantization.scales});
  for (float& scale : channels->scales) {
    NNSL_REQUIRE(scale >= 0 && std::isfinite(scale), "has the scale ", nnsl::toString(scale));
    scale = std::max(scale, kSmallestScale);
  }
  return channels;
}

// Whether NNAPI has a type for this kind of quantization.
bool hasNnapiQuantization(const Tensor& tensor, Element element) {
  const Quantization& quantization = tensor.quantization;
  if (quantization.blockSize > 0) return false;
  if (quantization.scales.size() <= 1) return true;
  for (const int64_t zeroPoint : quantization.zeroPoints) {
    if (zeroPoint != 0) return false;
  }
  return element == Element::Int8 || element == Element::Int32;
}

Type typeOf(const Tensor& tensor, Element element) {
  const Quantization& quantization = tensor.quantization;
  if (element == Element::Float32) return floats();
  if (element == Element::Float16) return {OperandType::TENSOR_FLOAT16};
  if (element == Element::Bool) return booleans();
  if (element == Element::Int64) return integers();
  Type type;
  if (element == Element::Int32) type = integers();
  if (element == Element::Int16) type = plainBytes(OperandType::TENSOR_QUANT16_SYMM);
  if (element == Element::Int8) type = plainBytes(OperandType::TENSOR_QUANT8_ASYMM_SIGNED);
  if (element == Element::Uint8) type = plainBytes();
  NNSL_REQUIRE(!type.is(types::kFloat32), "has a tensor of ", toString(element),
               ", which NNAPI lacks");
  NNSL_REQUIRE(!quantization.isUnknown && hasNnapiQuantization(tensor, element),
               "has a tensor that is quantized in a way that NNAPI lacks");
  if (quantization.scales.size() > 1) {
    const bool isBias = element == Element::Int32;
    return {isBias ? type.code : OperandType::TENSOR_QUANT8_SYMM_PER_CHANNEL, 0, 0,
            channelsOf(tensor)};
  }
  if (quantization.scales.empty() || quantization.scales[0] == 0) return type;
  type.scale = quantization.scales[0];
  if (element != Element::Int32 && !quantization.zeroPoints.empty()) {
    type.zeroPoint = std::clamp<int64_t>(quantization.zeroPoints[0], INT32_MIN, INT32_MAX);
  }
  return type;
}

// Scales and zero points that change every `run` elements, and start again when they run out.
struct Scaling {
  std::vector<double> scales, zeroPoints;
  int64_t run = 1;

  double real(double stored, int64_t index) const {
    const size_t step = index / run;
    const double zeroPoint = zeroPoints.empty() ? 0 : zeroPoints[step % zeroPoints.size()];
    return (stored - zeroPoint) * scales[step % scales.size()];
  }
};

std::vector<double> blockNumbers(const Subgraph& subgraph, int32_t index, int64_t blocks) {
  NNSL_REQUIRE(static_cast<uint32_t>(index) < subgraph.tensors.size(),
               "lacks the scales of a tensor's blocks");
  const Tensor& tensor = subgraph.tensors[index];
  NNSL_REQUIRE(countOf(tensor.dims) == blocks && denseByteSize(tensor) == tensor.data.size(),
               "has a tensor of ", blocks, " blocks, with scales of the shape ", tensor.dims);
  std::vector<double> numbers(blocks);
  for (int64_t block = 0; block < blocks; ++block) {
    numbers[block] = numberAt(tensor.type, tensor.data.data(), block);
  }
  return numbers;
}

Scaling scalingOf(const Subgraph& subgraph, const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  if (const int64_t size = quantization.blockSize; size > 0) {
    const int64_t blocks = (countOf(tensor.dims) + size - 1) / size;
    Scaling scaling{blockNumbers(subgraph, quantization.blockScales, blocks), {}, size};
    if (quantization.blockZeroPoints >= 0) {
      scaling.zeroPoints = blockNumbers(subgraph, quantization.blockZeroPoints, blocks);
    }
    return scaling;
  }
  const auto channels = channelsOf(tensor);
  return {{channels->scales.begin(), channels->scales.end()},
          {quantization.zeroPoints.begin(), quantization.zeroPoints.end()},
          countOf(tensor.dims, channels->axis + 1)};
}

// Returns the type that holds each number of a constant in NNAPI.
Element widened(Element type) {
  if (type == Element::Int4 || type == Element::Int2) return Element::Int8;
  if (type == Element::Uint4) return Element::Uint8;
  return type == Element::Bfloat16 ? Element::Float32 : type;
}

void requireRoomFor(int64_t count) {
  NNSL_REQUIRE(count <= kMaxConstantElements, "would need a constant of ", count,
               " elements, above the limit of ", kMaxConstantElements);
}

Bytes realNumbersOf(const Value& constant) {
  const Type& type = constant.type;
  const Element element = elementOf(type.code);
  const int64_t count = constant.count();
  const int64_t run = type.channels ? countOf(constant.dims, type.channels->axis + 1) : count;
  const std::vector<float> scales =
      type.channels ? type.channels->scales : std::vector{type.scale > 0 ? type.scale : 1};
  void* reals = nullptr;
  const Bytes data = allocate(floats().code, count, reals);
  for (int64_t first = 0; first < count; first += run) {
    const float scale = scales[first / run % scales.size()];
    float* const target = static_cast<float*>(reals) + first;
    const uint8_t* const source = constant.data.data() + first * elementSize(type.code);
    // Weights have one of the first three types, and there may be millions of them.
    if (element == Element::Int8) {
      scaleEach<int8_t>(source, run, type.zeroPoint, scale, target);
    } else if (element == Element::Uint8) {
      scaleEach<uint8_t>(source, run, type.zeroPoint, scale, target);
    } else if (element == Element::Float16) {
      scaleEach<Half>(source, run, type.zeroPoint, scale, target);
    } else {
      for (int64_t index = 0; index < run; ++index)
        target[index] = (numberAt(element, source, index) - type.zeroPoint) * scale;
    }
  }
  return data;
}

// Returns a sparse tensor's dense bytes, in the element type that it has.
template <typename T>
Bytes scattered(const Tensor& tensor, OperandType code) {
  const std::vector<int32_t> positions =
      densePositions(*tensor.sparsity, tensor.dims, tensor.data.size() / sizeof(T));
  void* dense = nullptr;
  const Bytes bytes = allocate(code, countOf(tensor.dims), dense);
  for (size_t index = 0; index < positions.size(); ++index)
    static_cast<T*>(dense)[positions[index]] = read<T>(tensor.data.data(), index);
  return bytes;
}

}  // namespace

Bytes allocate(OperandType code, int64_t count, void*& data) {
  requireRoomFor(count);
  const auto bytes = std::make_shared<std::vector<uint8_t>>(count * elementSize(code));
  data = bytes->data();
  return Bytes::borrow(data, bytes->size(), bytes);
}

Bytes encode(OperandType code, int64_t count, const std::vector<double>& numbers) {
  const bool fills = numbers.size() == 1;
  return generate(code, count, [&](int64_t index) { return numbers.at(fills ? 0 : index); });
}

std::vector<double> numbersOf(const Value& constant) {
  std::vector<double> numbers(constant.count());
  const uint8_t* const data = constant.bytes().data();
  for (size_t index = 0; index < numbers.size(); ++index) {
    numbers[index] = numberAt(elementOf(constant.type.code), data, index);
  }
  return numbers;
}

const Bytes& Expansion::bytes() const {
  const std::lock_guard lock(mutex_);
  if (bytes_.size() == 0) bytes_ = realNumbersOf(stored_);
  return bytes_;
}

Value dequantizedConstant(const Value& constant) {
  Value reals{constant.builder, floats(), constant.dims, -1, {}};
  requireRoomFor(constant.count());
  if (constant.count() < kFewestToExpandLate ||
      !constant.type.is(types::kFloat16 | types::kQuant8 | types::kPerChannel)) {
    reals.data = realNumbersOf(constant);
  } else {
    reals.expansion = std::make_shared<Expansion>(constant);
  }
  return reals;
}

Type typeOf(const Tensor& tensor) { return typeOf(tensor, tensor.type); }

std::optional<uint64_t> denseByteSize(const Tensor& tensor) {
  const uint64_t bits = bitsOf(tensor.type);
  return bits ? std::optional((countOf(tensor.dims) * bits + 7) / 8) : std::nullopt;
}

Value loadConstant(const Subgraph& subgraph, size_t index, bool saturates) {
  const Tensor& tensor = subgraph.tensors[index];
  const Element element = widened(tensor.type);
  const bool isScaledHere = !hasNnapiQuantization(tensor, element);
  Value value{nullptr, isScaledHere ? floats() : typeOf(tensor, element), tensor.dims, -1, {}};
  const uint8_t* data = tensor.data.data();
  const bool isAligned = reinterpret_cast<uintptr_t>(data) % elementSize(value.type.code) == 0;
  const bool isUsable = element == tensor.type && element != Element::Int64 && !isScaledHere;
  if (isUsable && !tensor.sparsity) {
    const size_t size = *denseByteSize(tensor);
    value.data = isAligned && size == tensor.data.size() ? tensor.data : Bytes::copyOf(data, size);
    return value;
  }
  if (isUsable) {
    const size_t size = elementSize(value.type.code);
    const auto scatter = size == 1   ? scattered<uint8_t>
                         : size == 2 ? scattered<uint16_t>
                                     : scattered<uint32_t>;
    value.data = scatter(tensor, value.type.code);
    return value;
  }
  // For each element of a sparse tensor, this has its index among the stored ones, or -1 for a
  // zero.
  std::vector<int32_t> sources;
  if (tensor.sparsity) {
    const size_t stored = tensor.data.size() * 8 / bitsOf(tensor.type);
    const std::vector<int32_t> positions = densePositions(*tensor.sparsity, tensor.dims, stored);
    sources.assign(value.count(), -1);
    for (size_t entry = 0; entry < positions.size(); ++entry) sources[positions[entry]] = entry;
  }
  const Scaling scaling = isScaledHere ? scalingOf(subgraph, tensor) : Scaling();
  value.data = generate(value.type.code, value.count(), [&](int64_t position) {
    const int64_t source = tensor.sparsity ? sources[position] : position;
    const double number = source < 0 ? 0 : numberAt(tensor.type, data, source);
    if (isScaledHere) return scaling.real(number, position);
    return saturates ? std::clamp<double>(number, INT32_MIN, INT32_MAX) : number;
  });
  return value;
}

}  // namespace nnsl::tflite
