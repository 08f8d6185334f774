// Runs a float layer that has 8-bit weights as TFLite does. Each image of the batch, or each row of
// a fully connected layer, is rounded to 8 bits over its own range, and multiplied as bytes.
#include <cmath>

#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/product.h"

namespace nnsl::cpu {
namespace {

// With fewer rows, reading the weights takes most of the time, and floats are as quick.
constexpr size_t kFewestRows = 3;
// A longer sum of products of bytes could overflow.
constexpr size_t kGreatestDepth = INT32_MAX / (UINT8_MAX * -INT8_MIN);
// This is about what finding the range of one float or rounding it costs, as Machine::tasksFor()
// counts it.
constexpr size_t kWorkOfElement = 8;

// How one image is rounded. The zero point is that of unsigned bytes.
struct Quantization {
  float scale, stepsPerUnit;
  uint8_t zeroPoint;
};

// An image with an infinity or a NaN gets a scale of NaN, so that its results do not look valid.
Quantization quantizationOf(Span<const FloatRange> lines) {
  double low = 0, high = 0;
  for (const FloatRange& line : lines) {
    if (!line.isFinite) return {NAN, 0, 0};
    low = std::min<double>(low, line.low);
    high = std::max<double>(high, line.high);
  }
  const double scale =
      std::max<double>((high - low) / UINT8_MAX, std::numeric_limits<float>::min());
  return {float(scale), float(1 / scale), uint8_t(std::lround(-low / scale))};
}

// Returns the same convolution on an image that already has the padding.
Convolution overPaddedImage(Convolution conv) {
  conv.input.height = paddedExtent(conv.window.y, conv.output.height);
  conv.input.width = paddedExtent(conv.window.x, conv.output.width);
  for (WindowAxis* axis : {&conv.window.y, &conv.window.x}) axis->padBefore = axis->padAfter = 0;
  return conv;
}

// Describes bytes that the dot product reads as they are, with no zero point to correct for.
Tensor plainBytes(const Machine& machine) {
  return {quadFlip(machine.matrix) ? OperandType::TENSOR_QUANT8_ASYMM_SIGNED
                                   : OperandType::TENSOR_QUANT8_ASYMM,
          {}};
}

std::vector<int32_t> sumsOfColumns(const Tensor& weights) {
  const size_t columns = weights.shape[0], depth = weights.count() / columns;
  const ByteCoding coding = codingOf(weights);
  std::vector<int32_t> sums;
  for (size_t column = 0; column < columns; ++column) {
    int32_t sum = 0;
    for (const uint8_t stored : Span(weights.read<uint8_t>() + column * depth, depth))
      sum += uint8_t(stored ^ coding.flip);
    sums.push_back(sum - int32_t(depth) * coding.zeroPoint);
  }
  return sums;
}

class DynamicQuantizationKernel : public ChainedKernel {
 public:
  DynamicQuantizationKernel(const Operands& op, const Convolution& conv, const Machine& machine,
                            WeightStore& store)
      : ChainedKernel(op, machine, /*isConstant=*/true),
        conv_(conv),
        loops_(machine.matrix.bytes->product),
        epilogue_(op, conv.activation, conv.output.channels),
        weightSums_(sumsOfColumns(op.in(1))),
        bias_(op.in(2).values<float>().begin(), op.in(2).values<float>().end()),
        product_(op, overPaddedImage(conv), Product::groupsOf(conv), {op.in(1).data, nullptr},
                 machine, store, plainBytes(machine)),
        parts_(product_.split(machine.tasksFor(product_.work()))) {}

  void run(const KernelCall& call) const override {
    const size_t images = conv_.input.batches, columns = conv_.output.channels;
    const size_t passBytes = product_.scratchBytes() * machine_.threads.size(),
                 imageBytes = roundUp(product_.geometry().input.shape().count(), kCacheLine),
                 rangeBytes = images * conv_.input.height * sizeof(FloatRange);
    uint8_t* const passes =
        call.scratch<uint8_t>(passBytes + imageBytes + rangeBytes + images * sizeof(Quantization));
    uint8_t* const bytes = passes + passBytes;
    auto* const ranges = reinterpret_cast<FloatRange*>(bytes + imageBytes);
    auto* const quantizations = reinterpret_cast<Quantization*>(bytes + imageBytes + rangeBytes);
    chooseQuantizations(call.in(0).read<float>(), ranges, quantizations);
    roundImages(call.in(0).read<float>(), quantizations, bytes);

    const bool hasWholeRows = product_.hasAllColumns(parts_[0]);
    machine_.threads.run(parts_.size(), [&](size_t task, size_t thread) {
      const Product::Part& part = parts_[task];
      Product::Pass pass(product_, bytes, {}, part, passes + thread * product_.scratchBytes());
      product_.forEachBlock(part.firstRow, part.endRow, [&](size_t first, size_t count) {
        pass.multiply(first, count, outputAt(call, first * columns));
        if (!hasWholeRows) return;
        scaleRows(call, quantizations, first, first + count);
        finish(call, first * columns, count * columns);
      });
    });
    if (hasWholeRows) return;
    scaleRows(call, quantizations, 0, parts_[0].endRow);
    finishAll(call);
  }

 private:
  void chooseQuantizations(const float* input, FloatRange* ranges,
                           Quantization* quantizations) const {
    const Image& in = conv_.input;
    const size_t lineSize = size_t{in.width} * in.channels;
    machine_.forRanges(size_t{in.batches} * in.height, lineSize * kWorkOfElement,
                       [&](size_t first, size_t end, size_t) {
                         for (size_t line = first; line < end; ++line)
                           ranges[line] = loops_.findRange(input + line * lineSize, lineSize);
                       });
    for (size_t image = 0; image < in.batches; ++image)
      quantizations[image] = quantizationOf({ranges + image * in.height, in.height});
  }

  // The padding is written here, because each image has its own byte for zero.
  void roundImages(const float* input, const Quantization* quantizations, uint8_t* bytes) const {
    const Image &in = conv_.input, &padded = product_.geometry().input;
    const size_t lineSize = size_t{padded.width} * in.channels;
    const size_t before = std::min(size_t(conv_.window.x.padBefore) * in.channels, lineSize);
    const uint8_t flip = quadFlip(machine_.matrix);
    const auto roundLines = [&](size_t first, size_t end, size_t) {
      for (size_t line = first; line < end; ++line) {
        const size_t image = line / padded.height;
        const uint64_t y = int64_t(line % padded.height) - conv_.window.y.padBefore;
        const size_t count =
            y < in.height ? std::min(size_t{in.width} * in.channels, lineSize - before) : 0;
        const Quantization& quantization = quantizations[image];
        uint8_t* const target = bytes + line * lineSize;
        std::memset(target, quantization.zeroPoint ^ flip, before);
        std::memset(target + before + count, quantization.zeroPoint ^ flip,
                    lineSize - before - count);
        if (count == 0) continue;
        loops_.roundToBytes({input + in.index(image, y, 0, 0),
                             count,
                             quantization.stepsPerUnit,
                             {flip, quantization.zeroPoint},
                             target + before});
      }
    };
    machine_.forRanges(size_t{in.batches} * padded.height, lineSize * kWorkOfElement, roundLines);
  }

  void scaleRows(const KernelCall& call, const Quantization* quantizations, size_t first,
                 size_t end) const {
    const size_t columns = conv_.output.channels,
                 imageRows = size_t{conv_.output.height} * conv_.output.width;
    const Range<float> bounds = realRange(conv_.activation);
    for (size_t rows; first < end; first += rows) {
      const Quantization& quantization = quantizations[first / imageRows];
      rows = std::min(end - first, imageRows - first % imageRows);
      loops_.scaleSums({call.out().write<float>() + first * columns, rows, columns,
                        quantization.scale, quantization.zeroPoint - quadFlip(machine_.matrix),
                        weightSums_.data(), epilogue_.weightScales(0), bias_.data(), bounds.low,
                        bounds.high});
    }
  }

  Convolution conv_;
  const ProductLoops& loops_;
  ChannelEpilogue epilogue_;
  std::vector<int32_t> weightSums_;
  std::vector<float> bias_;
  Product product_;
  std::vector<Product::Part> parts_;
};

}  // namespace

TunedKernelPtr tuneDynamicQuantization(const Operands& op, const Convolution& conv,
                                       const Machine& machine, WeightStore& store) {
  const bool hasByteWeights = op.in(0).type == OperandType::TENSOR_FLOAT32 &&
                              elementSize(op.in(1).type) == 1 && hasConstantWeights(op);
  if (!machine.quantizesDynamically || !hasByteWeights ||
      conv.output.shape().count(0, 3) < kFewestRows ||
      op.in(1).count() / conv.output.channels > kGreatestDepth) {
    return nullptr;
  }
  return std::make_unique<DynamicQuantizationKernel>(op, conv, machine, store);
}

}  // namespace nnsl::cpu
