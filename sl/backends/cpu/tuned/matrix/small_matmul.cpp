// The kernel for a BATCH_MATMUL of many tiny matrices, such as the 4 by 4 transforms of a skeleton.
// Setting up the matrix engine's product for each would take longer than the arithmetic.
#include "backends/cpu/quantized.h"
#include "backends/cpu/reference/indexing.h"
#include "backends/cpu/tuned/loops/vectors.h"
#include "backends/cpu/tuned/matrix/kernels.h"
#include "ops/matmul.h"

namespace nnsl::cpu {
namespace {

// The compiler's generic vectors of this size are SSE's on x86, and NEON's on Arm.
constexpr size_t kLanes = 4;
using Floats = Vectors<kLanes>::Floats;

// A float holds a sum of up to 256 products of 8-bit values exactly, so both types use floats.
constexpr size_t kMostProducts = 512;
static_assert(kMostProducts / kLanes <= 256);

class SmallMatmulKernel : public TunedKernel {
 public:
  SmallMatmulKernel(const Operands& op, const Matmul& sizes, const Machine& machine)
      : machine_(machine), sizes_(sizes), paddedColumns_(roundUp(sizes.columns, kLanes)) {
    forEachPosition(sizes.batches, [&](const Shape& position, size_t) {
      starts_.push_back(
          {broadcastIndex(sizes.leftBatches, position) * sizes.rows * sizes.depth,
           broadcastIndex(sizes.rightBatches, position) * sizes.depth * sizes.columns});
    });
    if (isQuant8(op.out().type)) multiplier_ = productMultiplier(op, 0);
  }

  void run(const KernelCall& call) const override {
    // This is about what one product costs here, as Machine::tasksFor() counts it.
    constexpr size_t kWorkOfProduct = 16;
    const size_t work = kWorkOfProduct * sizes_.rows * sizes_.depth * paddedColumns_;
    machine_.forRanges(starts_.size(), work, [&](size_t first, size_t end, size_t) {
      isQuant8(call.out().type) ? multiplyBytes(call, first, end)
                                : multiplyFloats(call, first, end);
    });
  }

 private:
  // The indexes of the first elements of the two matrices of one batch.
  struct Starts {
    size_t left, right;
  };

  void multiplyFloats(const KernelCall& call, size_t first, size_t end) const {
    const auto reader = [&](size_t input) {
      return [values = call.in(input).read<float>()](size_t index) { return values[index]; };
    };
    multiply(
        first, end, reader(0), reader(1),
        [output = call.out().write<float>()](size_t index, float sum) { output[index] = sum; });
  }

  // BATCH_MATMUL's only 8-bit type is int8.
  void multiplyBytes(const KernelCall& call, size_t first, size_t end) const {
    const auto reader = [&](size_t input) {
      return [values = call.in(input).read<int8_t>(), zeroPoint = call.in(input).zeroPoint](
                 size_t index) { return float(values[index] - zeroPoint); };
    };
    multiply(first, end, reader(0), reader(1),
             [output = call.out().write<int8_t>(),
              stage = OutputStage(call.out(), Activation::None), multiplier = multiplier_](
                 size_t index, int32_t sum) { output[index] = stage(multiplier.apply(sum)); });
  }

  template <typename Read, typename Write>
  void multiply(size_t first, size_t end, Read readLeft, Read readRight, Write write) const {
    const size_t rows = sizes_.rows, depth = sizes_.depth, columns = sizes_.columns,
                 padded = paddedColumns_;
    const size_t rowStep = sizes_.transposeLeft ? 1 : depth,
                 leftStep = sizes_.transposeLeft ? rows : 1,
                 columnStep = sizes_.transposeRight ? depth : 1,
                 rightStep = sizes_.transposeRight ? 1 : columns;
    // One batch's right matrix, as [depth, padded].
    float right[kMostProducts]{};
    for (size_t batch = first; batch < end; ++batch) {
      const Starts starts = starts_[batch];
      for (size_t column = 0; column < columns; ++column) {
        for (size_t i = 0; i < depth; ++i)
          right[i * padded + column] =
              readRight(starts.right + column * columnStep + i * rightStep);
      }
      for (size_t row = 0; row < rows; ++row) {
        for (size_t column = 0; column < columns; column += kLanes) {
          Floats sums{};
          for (size_t i = 0; i < depth; ++i) {
            sums += readLeft(starts.left + row * rowStep + i * leftStep) *
                    loadWhole<Floats>(right + i * padded + column);
          }
          NNSL_UNROLL for (size_t lane = 0; lane < kLanes; ++lane) {
            if (column + lane < columns)
              write((batch * rows + row) * columns + column + lane, sums[lane]);
          }
        }
      }
    }
  }

  Machine machine_;
  Matmul sizes_;
  size_t paddedColumns_;
  std::vector<Starts> starts_;
  Multiplier multiplier_;
};

}  // namespace

TunedKernelPtr tuneSmallMatmul(const Operands& op, const Machine& machine) {
  const Matmul sizes = *decodeMatmul(op);
  // If all batches share the right matrix, the matrix engine makes one product of them.
  const bool isOneProduct = sizes.rightBatches.count() == 1 && !sizes.transposeLeft;
  if (isOneProduct ||
      double(sizes.rows) * sizes.depth * roundUp(sizes.columns, kLanes) > kMostProducts)
    return nullptr;
  return std::make_unique<SmallMatmulKernel>(op, sizes, machine);
}

}  // namespace nnsl::cpu
