// CONV_2D and FULLY_CONNECTED, as a product of a block of rows with each tile of weights.
#include "backends/cpu/tuned/packed_matrix.h"
#include "backends/cpu/tuned/patches.h"
#include "ops/fully_connected.h"

namespace nnsl::cpu {
namespace {

// A block's inputs and outputs should stay in the first-level cache, and its rows divide into the
// groups of every product loop.
constexpr size_t kBlockBytes = 32 << 10, kRowQuantum = 24;

bool isPointwise(const Convolution& conv) {
  for (const WindowAxis& axis : {conv.window.x, conv.window.y}) {
    if (axis.size > 1 || axis.stride > 1 || axis.padBefore > 0 || axis.padAfter > 0) return false;
  }
  return true;
}

class Product : public TunedKernel {
 public:
  Product(const Operands& op, const Convolution& conv, const Machine& machine, WeightStore& store)
      : machine_(machine),
        loops_(machine.loopsFor(op.in(0))),
        matrix_(op, conv.activation, machine.kernels, store),
        coding_(codingOf(op.in(0))),
        elementSize_(elementSize(op.in(0).type)),
        storedRowBytes_(matrix_.paddedDepth() * elementSize_),
        outputRowBytes_(conv.output.channels * elementSize_),
        rows_(op.out().count() / conv.output.channels) {
    if (!isPointwise(conv) || matrix_.paddedDepth() != conv.input.channels) {
      patches_.emplace(conv, elementSize_, op.in(0).zeroPoint, storedRowBytes_);
    }
    const size_t tasks = machine.tasksFor(op.out().count() * matrix_.paddedDepth());
    const size_t fitting =
        kBlockBytes / (matrix_.rowBytes() + std::min<size_t>(outputRowBytes_, 256));
    const size_t wanted = std::min(fitting, roundUp(rows_, tasks) / tasks + kRowQuantum - 1);
    blockRows_ = std::max(wanted / kRowQuantum, size_t{2}) * kRowQuantum;
    // A short last block joins the one before.
    blocks_ = std::max<size_t>((rows_ + blockRows_ / 2) / blockRows_, 1);
    columnParts_ = blocks_ >= 2 * tasks
                       ? 1
                       : std::min(matrix_.tiles().size(), roundUp(tasks, blocks_) / blocks_);
    isShared_ = tasks > 1;
    const size_t mostRows = std::min(rows_, blockRows_ * 3 / 2);
    patchBytes_ =
        patches_ ? roundUp(mostRows * storedRowBytes_ + PatchCopier::kSlack, kCacheLine) : 0;
    packedBytes_ =
        matrix_.takesStoredInputs() ? 0 : roundUp(mostRows * matrix_.rowBytes(), kCacheLine);
    scratchBytes_ = patchBytes_ + packedBytes_ + roundUp(mostRows * sizeof(int32_t), kCacheLine);
  }

  void run(const Call& call) const override {
    uint8_t* scratch =
        call.scratch<uint8_t>(scratchBytes_ * (isShared_ ? machine_.threads.size() : 1));
    const auto work = [&](size_t task, size_t thread) {
      runBlock(call, task / columnParts_, task % columnParts_, scratch + thread * scratchBytes_);
    };
    if (isShared_) return machine_.threads.run(blocks_ * columnParts_, work);
    for (size_t block = 0; block < blocks_; ++block) work(block, 0);
  }

 private:
  void runBlock(const Call& call, size_t block, size_t part, uint8_t* scratch) const {
    const size_t first = block * blockRows_,
                 count = block + 1 < blocks_ ? blockRows_ : rows_ - first;
    const uint8_t* rows = scratch;
    if (patches_) {
      patches_->copy(call.in(0).read<uint8_t>(), first, count, scratch);
    } else {
      rows = call.in(0).read<uint8_t>() + first * storedRowBytes_;
    }
    if (!matrix_.takesStoredInputs()) {
      machine_.kernels.packInputs(rows, count * storedRowBytes_, coding_, scratch + patchBytes_);
      rows = scratch + patchBytes_;
    }
    int32_t* rowTerms = nullptr;
    if (matrix_.rowSumFactor() != 0) {
      rowTerms = reinterpret_cast<int32_t*>(scratch + patchBytes_ + packedBytes_);
      machine_.kernels.sumRows(rows, matrix_.rowBytes(), count, matrix_.rowSumFactor(), rowTerms);
    }
    uint8_t* output = call.out().write<uint8_t>() + first * outputRowBytes_;
    const auto& tiles = matrix_.tiles();
    for (size_t index = tiles.size() * part / columnParts_;
         index < tiles.size() * (part + 1) / columnParts_; ++index) {
      const PackedMatrix::Tile& tile = tiles[index];
      loops_.multiply[tile.vectors - 1](
          {rows, matrix_.rowBytes(), count, matrix_.steps(), rowTerms, tile.weights, tile.columns,
           matrix_.epilogue(tile), output + tile.firstColumn * elementSize_, outputRowBytes_});
    }
  }

  Machine machine_;
  const NumberLoops& loops_;
  PackedMatrix matrix_;
  std::optional<PatchCopier> patches_;
  ByteCoding coding_;
  size_t elementSize_, storedRowBytes_, outputRowBytes_, rows_;
  size_t blockRows_, blocks_, columnParts_;
  bool isShared_;
  size_t patchBytes_, packedBytes_, scratchBytes_;
};

Convolution asConvolution(const FullyConnected& layer) {
  return {{layer.batches, 1, 1, layer.depth, false},
          {layer.batches, 1, 1, layer.units, false},
          {},
          1,
          layer.activation};
}

}  // namespace

Tuned tuneProduct(const Operands& op, const Machine& machine, WeightStore& weights) {
  const Convolution conv = op.type() == OperationType::FULLY_CONNECTED
                               ? asConvolution(*decodeFullyConnected(op))
                               : *decodeConvolution(op);
  if (conv.input.nchw || !op.in(1).data || !op.in(2).data) return nullptr;
  return std::make_unique<Product>(op, conv, machine, weights);
}

}  // namespace nnsl::cpu
