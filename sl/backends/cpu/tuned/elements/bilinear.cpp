// The tuned kernel for RESIZE_BILINEAR, on images whose channels come last.
//
// Each input row is stretched to the output's width once. An output row is then a blend of two
// stretched rows, which fills the vectors however few channels there are.
#include <utility>

#include "backends/cpu/tuned/elements/kernels.h"
#include "ops/resize.h"

namespace nnsl::cpu {
namespace {

// With weights that have only a few bits, every step of a blend of bytes is exact in floats.
bool hasShortWeights(const ResizeAxis& axis) {
  for (uint32_t position = 0; position < axis.output; ++position) {
    const float sixtyFourths = axis.blend(position).weight * 64;
    if (sixtyFourths != std::floor(sixtyFourths)) return false;
  }
  return true;
}

class Bilinear : public TunedKernel {
 public:
  Bilinear(const Operands& op, const Resize& resize, const Machine& machine)
      : machine_(machine),
        resize_(resize),
        isQuantized_(isQuant8(op.in(0).type)),
        keepsCorners_(isQuantized_ &&
                      !(hasShortWeights(resize.x()) && hasShortWeights(resize.y()))),
        inputLength_(size_t{resize.input.width} * resize.input.channels),
        outputLength_(size_t{resize.output.width} * resize.output.channels),
        paddedLength_(roundUp(outputLength_ + machine.elements.lanes, kMaxBatch)) {
    // The bytes are blended as they are stored, with no zero point subtracted.
    const uint8_t flip = codingOf(op.in(0)).flip;
    constants_.codings[0] = constants_.bytes.coding = {flip, flip};
    const uint32_t channels = resize.input.channels;
    for (uint32_t x = 0; x < resize.output.width; ++x) {
      const Blend blend = resize.x().blend(x);
      if (keepsCorners_) {
        columns_[0].push_back(blend.low);
        columns_[1].push_back(blend.high);
        across_.insert(across_.end(), channels, blend.weight);
      } else {
        pixels_.push_back(
            {blend.low * channels, blend.high * channels, 1 - blend.weight, blend.weight});
      }
    }
    if (keepsCorners_) across_.resize(paddedLength_);
  }

  void run(const KernelCall& call) const override {
    // Each thread has two stretched rows, and room for an input row or an output row.
    const size_t floats =
        2 * paddedLength_ + roundUp(std::max(inputLength_, paddedLength_) + kMaxBatch, kMaxBatch);
    float* const scratch = call.scratch<float>(floats * machine_.threads.size());
    machine_.forRanges(size_t{resize_.output.batches} * resize_.output.height,
                       2 * kElementWork * outputLength_,
                       [&](size_t first, size_t end, size_t thread) {
                         runRows(call, first, end, scratch + thread * floats);
                       });
  }

 private:
  void stretch(const Tensor& input, size_t row, float* copy, float* target) const {
    const size_t start = row * inputLength_;
    const float* source = copy;
    std::fill_n(copy + inputLength_, machine_.elements.lanes, 0.0f);
    if (isQuantized_) {
      machine_.elements.map(
          {Map::Dequantize, constants_, copy, inputLength_, {{input.read<uint8_t>() + start}}});
    } else if (start + inputLength_ + kMaxBatch > input.count()) {
      // The loop reads beyond the row, which it must not do at the end of the tensor.
      std::copy_n(input.read<float>() + start, inputLength_, copy);
    } else {
      source = input.read<float>() + start;
    }
    machine_.elements.blendRow(
        {source, target, pixels_.data(), pixels_.size(), resize_.input.channels});
  }

  void gatherCorners(const Tensor& input, size_t row, uint8_t* target) const {
    for (const std::vector<int32_t>& columns : columns_) {
      machine_.elements.copy.gather({input.read<uint8_t>() + row * inputLength_, target,
                                     columns.data(), columns.size(), resize_.input.channels,
                                     resize_.input.width});
      std::fill(target + outputLength_, target + paddedLength_, 0);
      target += paddedLength_;
    }
  }

  void runRows(const KernelCall& call, size_t first, size_t end, float* scratch) const {
    float* const spare = scratch + 2 * paddedLength_;
    const auto bytesOf = [](float* room) { return reinterpret_cast<uint8_t*>(room); };
    // The two input rows of an output row are adjacent or the same, so they never share a slot.
    size_t rowInSlot[2]{SIZE_MAX, SIZE_MAX};
    const auto stretched = [&](size_t row) {
      float* const slot = scratch + row % 2 * paddedLength_;
      if (std::exchange(rowInSlot[row % 2], row) == row) return slot;
      if (keepsCorners_) {
        gatherCorners(call.in(0), row, bytesOf(slot));
      } else {
        stretch(call.in(0), row, spare, slot);
      }
      return slot;
    };
    MapConstants vertical = constants_;
    for (size_t line = first; line < end; ++line) {
      const Blend rows = resize_.y().blend(line % resize_.output.height);
      const size_t firstRow = line / resize_.output.height * resize_.input.height;
      float *const top = stretched(firstRow + rows.low), *const bottom =
                                                             stretched(firstRow + rows.high);
      uint8_t* const target =
          call.out().write<uint8_t>() + line * outputLength_ * elementSize(call.out().type);
      if (keepsCorners_) {
        machine_.elements.blendCorners({bytesOf(top), bytesOf(top) + paddedLength_, bytesOf(bottom),
                                        bytesOf(bottom) + paddedLength_, across_.data(),
                                        rows.weight, constants_.codings[0].flip, bytesOf(spare),
                                        paddedLength_});
        std::memcpy(target, spare, outputLength_);
      } else {
        vertical.factor = rows.weight;
        machine_.elements.map({isQuantized_ ? Map::BlendToBytes : Map::Blend,
                               vertical,
                               target,
                               outputLength_,
                               {{top}, {bottom}}});
      }
    }
  }

  Machine machine_;
  Resize resize_;
  bool isQuantized_;
  // 8-bit results must round as the reference's do, so unless every step is exact, the rows are
  // stretched without blending: into the left corners and the right corners of each output.
  bool keepsCorners_;
  size_t inputLength_, outputLength_, paddedLength_;
  MapConstants constants_;
  std::vector<PixelBlend> pixels_;
  // With corners, these have the left and the right input column of each output column, and the
  // weight of the right one for each element of a row.
  std::vector<int32_t> columns_[2];
  std::vector<float> across_;
};

}  // namespace

TunedKernelPtr tuneBilinearResize(const Operands& op, const Machine& machine) {
  const Resize resize = *decodeResize(op);
  if (resize.input.nchw || types::kFloat16.contains(op.in(0).type)) return nullptr;
  return std::make_unique<Bilinear>(op, resize, machine);
}

}  // namespace nnsl::cpu
