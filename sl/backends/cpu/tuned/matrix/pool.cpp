// The kernel for the three pools.
#include "backends/cpu/tuned/matrix/epilogue.h"
#include "backends/cpu/tuned/matrix/kernels.h"
#include "ops/pooling.h"

namespace nnsl::cpu {
namespace {

PoolKind kindOf(OperationType type) {
  if (type == OperationType::MAX_POOL_2D) return PoolKind::Maximum;
  return type == OperationType::AVERAGE_POOL_2D ? PoolKind::Average : PoolKind::RootMeanSquare;
}

class PoolKernel : public TunedKernel {
 public:
  PoolKernel(const Operands& op, const Pool& pool, const Machine& machine)
      : machine_(machine),
        pool_(pool),
        loop_(machine.matrixLoopsFor(op.in(0)).pool),
        epilogue_(clampingEpilogue(op.out(), pool.activation)) {
    for (uint32_t x = 0; x < pool.output.width; ++x) {
      const Range<int64_t> cells = coveredCells(pool.window.x, x, pool.input.width);
      const size_t columns = cells.high - cells.low;
      const bool isWhole = columns == size_t(pool.window.x.size);
      if (x == 0 || !isWhole || segments_.back().columns != columns)
        segments_.push_back({x, 0, size_t(cells.low), columns});
      ++segments_.back().pixels;
    }
  }

  void run(const KernelCall& call) const override {
    const Image &in = pool_.input, &out = pool_.output;
    const size_t size = elementSize(call.in(0).type);
    const size_t cells = std::min<size_t>(pool_.window.x.size, in.width) *
                         std::min<size_t>(pool_.window.y.size, in.height);
    const auto poolLines = [&](size_t first, size_t end, size_t) {
      PoolPixels job{};
      job.kind = kindOf(call.type());
      job.isHalf = size == sizeof(Half);
      job.rowStep = size_t{in.width} * in.channels;
      job.channels = in.channels;
      job.pixelStep = size_t(pool_.window.x.stride) * in.channels;
      job.epilogue = epilogue_;
      for (size_t line = first; line < end; ++line) {
        const Range<int64_t> rows = coveredCells(pool_.window.y, line % out.height, in.height);
        job.rows = rows.high - rows.low;
        for (const Segment& segment : segments_) {
          job.columns = segment.columns;
          job.pixels = segment.pixels;
          job.corner = call.in(0).read<uint8_t>() +
                       in.index(line / out.height, rows.low, segment.firstColumn, 0) * size;
          job.output =
              call.out().write<uint8_t>() + (line * out.width + segment.left) * out.channels * size;
          loop_(job);
        }
      }
    };
    machine_.forRanges(size_t{out.batches} * out.height,
                       2 * size * (cells + 4) * out.width * out.channels, poolLines);
  }

 private:
  // Consecutive output columns whose windows the image cuts alike.
  struct Segment {
    size_t left, pixels, firstColumn, columns;
  };

  Machine machine_;
  Pool pool_;
  Loop<PoolPixels> loop_;
  Epilogue epilogue_;
  std::vector<Segment> segments_;
};

}  // namespace

TunedKernelPtr tunePool(const Operands& op, const Machine& machine) {
  // The sum of more bytes than this could overflow 32 bits.
  constexpr int64_t kMaxCells = 1 << 22;
  const Pool pool = *decodePool(op);
  if (types::kFloat16.contains(op.in(0).type) && pool.input.channels < machine.elements.lanes)
    return nullptr;
  if (pool.input.nchw || int64_t{pool.window.x.size} * pool.window.y.size > kMaxCells)
    return nullptr;
  return std::make_unique<PoolKernel>(op, pool, machine);
}

}  // namespace nnsl::cpu
