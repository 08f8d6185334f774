// The tuned kernels that copy by a list of indexes: GATHER, EMBEDDING_LOOKUP, and
// RESIZE_NEAREST_NEIGHBOR.
#include <atomic>

#include "backends/cpu/tuned/elements/kernels.h"
#include "ops/lookup.h"
#include "ops/resize.h"

namespace nnsl::cpu {

TunedKernelPtr tuneGather(const Operands& op, const Machine& machine) {
  return kernelOf([machine, gather = *decodeGather(op)](const KernelCall& call) {
    const Tensor &values = call.in(gather.values), &indexes = call.in(gather.indexes);
    const size_t extent = values.shape[gather.axis], rows = values.shape.count(0, gather.axis);
    const size_t cellBytes = values.byteSize() / rows / extent, count = indexes.count();
    std::atomic<bool> isValid{true};
    machine.forRanges(
        rows * count, cellBytes * kByteWork + kElementWork, [&](size_t first, size_t end, size_t) {
          for (size_t row = first / count, index = first % count; first < end; ++row, index = 0) {
            const size_t length = std::min(end - first, count - index);
            if (!machine.elements.copy.gather({values.read<uint8_t>() + row * extent * cellBytes,
                                               call.out().write<uint8_t>() + first * cellBytes,
                                               indexes.read<int32_t>() + index, length, cellBytes,
                                               extent})) {
              isValid = false;
            }
            first += length;
          }
        });
    // The reference kernel words the error.
    if (!isValid) call.leaveToReference();
  });
}

TunedKernelPtr tuneNearestResize(const Operands& op, const Machine& machine) {
  const Resize resize = *decodeResize(op);
  const Image &in = resize.input, &out = resize.output;
  if (in.width > INT32_MAX) return nullptr;
  // In NCHW, each channel is an image of its own.
  const size_t images = size_t{in.batches} * (in.nchw ? in.channels : 1);
  const size_t cellBytes = (in.nchw ? 1 : in.channels) * elementSize(op.out().type);
  std::vector<int32_t> columns(out.width);
  std::vector<uint32_t> rows(out.height);
  for (uint32_t y = 0; y < out.height; ++y) rows[y] = resize.y().nearest(y);
  // This is 0 unless every input pixel is repeated that many times.
  size_t factor = out.width % in.width == 0 ? out.width / in.width : 0;
  for (uint32_t x = 0; x < out.width; ++x) {
    columns[x] = resize.x().nearest(x);
    if (factor && size_t(columns[x]) != x / factor) factor = 0;
  }
  return kernelOf([=, width = size_t{in.width}, height = size_t{in.height},
                   lineBytes = out.width * cellBytes](const KernelCall& call) {
    const CopyLoops& loops = machine.elements.copy;
    machine.forRanges(
        images * rows.size(), lineBytes * kByteWork, [&](size_t first, size_t end, size_t) {
          const uint8_t* previous = nullptr;
          size_t image = first / rows.size(), y = first % rows.size();
          for (size_t line = first; line < end; ++line) {
            const uint8_t* source =
                call.in(0).read<uint8_t>() + (image * height + rows[y]) * width * cellBytes;
            uint8_t* const target = call.out().write<uint8_t>() + line * lineBytes;
            const ptrdiff_t step = cellBytes;
            if (source == previous) {
              std::memcpy(target, target - lineBytes, lineBytes);
            } else if (factor) {
              loops.plane({source, target, width, factor, cellBytes, step, 0,
                           ptrdiff_t(factor) * step, step});
            } else {
              loops.gather({source, target, columns.data(), columns.size(), cellBytes, width});
            }
            previous = source;
            if (++y == rows.size()) y = 0, ++image;
          }
        });
  });
}

}  // namespace nnsl::cpu
