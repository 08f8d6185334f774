// Tuned kernels for bilinear resize, PAD and MEAN, on images whose channels come last.
#include "backends/cpu/quantized.h"
#include "backends/cpu/tuned/tuning.h"
#include "ops/pad.h"
#include "ops/reduction.h"
#include "ops/resize.h"

namespace nnsl::cpu {

TunedKernelPtr tuneResize(const Operands& op, const Machine& machine) {
  const Resize resize = *decodeResize(op);
  if (resize.input.nchw) return nullptr;
  return kernelOf([machine, resize](const KernelCall& call) {
    const Image &in = resize.input, &out = resize.output;
    ColumnBlend* columns = call.scratch<ColumnBlend>(out.width);
    for (uint32_t x = 0; x < out.width; ++x) {
      const Blend blend = resize.x().blend(x);
      columns[x] = {blend.low, blend.high, blend.weight};
    }
    const size_t size = elementSize(call.in(0).type), length = size_t{out.width} * out.channels;
    machine.forRanges(
        size_t{out.batches} * out.height, 32 * length, [&](size_t first, size_t end, size_t) {
          for (size_t line = first; line < end; ++line) {
            const Blend rows = resize.y().blend(line % out.height);
            const auto start = [&](uint32_t y) {
              return call.in(0).read<uint8_t>() + in.index(line / out.height, y, 0, 0) * size;
            };
            machine.loopsFor(call.in(0))
                .blend({start(rows.low), start(rows.high), rows.weight, columns, out.width,
                        out.channels, codingOf(call.in(0)),
                        call.out().write<uint8_t>() + line * length * size});
          }
        });
  });
}

TunedKernelPtr tunePad(const Operands& op) {
  if (op.in(0).shape.rank() != 4) return nullptr;
  return kernelOf([before = decodePad(op)->before](const KernelCall& call) {
    const Image in = Image::of(call.in(0).shape, false), out = Image::of(call.out().shape, false);
    const size_t size = elementSize(call.in(0).type);
    // A whole line is copied at once, unless the channels are padded. Then each pixel is copied by
    // itself.
    const size_t runs = in.channels == out.channels ? 1 : in.width,
                 runBytes = in.width / runs * in.channels * size;
    const uint8_t* source = call.in(0).read<uint8_t>();
    std::memset(call.out().data, call.out().zeroPoint, call.out().byteSize());
    for (size_t line = 0; line < size_t{in.batches} * in.height; ++line) {
      uint8_t* target = call.out().write<uint8_t>() + out.index(line / in.height + before[0],
                                                                line % in.height + before[1],
                                                                before[2], before[3]) *
                                                          size;
      for (size_t run = 0; run < runs; ++run, source += runBytes, target += out.channels * size) {
        std::memmove(target, source, runBytes);
      }
    }
  });
}

// This covers only the usual case: the 8-bit mean over the height and the width.
TunedKernelPtr tuneMean(const Operands& op) {
  const Shape& shape = op.in(0).shape;
  if (shape.rank() != 4 || decodeReduction(op)->axes != AxisSet().set(1).set(2) ||
      !isQuant8(op.in(0).type) || shape.count(1, 3) > INT32_MAX / UINT8_MAX) {
    return nullptr;
  }
  return kernelOf([mean = QuantizedMean(op, shape.count(1, 3))](const KernelCall& call) {
    const size_t channels = call.in(0).shape[3], pixels = call.in(0).shape.count(1, 3);
    const ByteCoding coding = codingOf(call.in(0));
    const uint8_t* __restrict source = call.in(0).read<uint8_t>();
    int32_t* __restrict sums = call.scratch<int32_t>(channels);
    for (size_t batch = 0; batch < call.in(0).shape[0]; ++batch) {
      std::fill_n(sums, channels, -int32_t(pixels * coding.zeroPoint));
      for (size_t pixel = 0; pixel < pixels; ++pixel, source += channels) {
        for (size_t i = 0; i < channels; ++i) sums[i] += uint8_t(source[i] ^ coding.flip);
      }
      std::transform(sums, sums + channels, call.out().write<uint8_t>() + batch * channels, mean);
    }
  });
}

}  // namespace nnsl::cpu
