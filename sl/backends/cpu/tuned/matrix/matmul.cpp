// The kernel for BATCH_MATMUL. The right operand takes the place of a layer's weights.
#include "ops/matmul.h"

#include "backends/cpu/reference/indexing.h"
#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/product.h"

namespace nnsl::cpu {
namespace {

// Copies columns `first` up to `end` of a matrix [depth, rows] to the same rows of [rows, depth].
template <typename T>
void transposeRows(const T* source, size_t depth, size_t rows, size_t first, size_t end,
                   T* target) {
  // Eight lines at a time stay in the cache whatever their distance.
  constexpr size_t kLines = 8;
  size_t line = 0;
  for (; line + kLines <= depth; line += kLines) {
    for (size_t row = first; row < end; ++row) {
      T column[kLines];
      for (size_t i = 0; i < kLines; ++i) column[i] = source[(line + i) * rows + row];
      std::memcpy(target + row * depth + line, column, sizeof column);
    }
  }
  for (; line < depth; ++line) {
    for (size_t row = first; row < end; ++row)
      target[row * depth + line] = source[line * rows + row];
  }
}

// If all batches share the right operand, their rows make one product.
Matmul withMergedBatches(Matmul sizes) {
  if (sizes.rightBatches.count() > 1 || sizes.transposeLeft) return sizes;
  sizes.rows *= sizes.batches.count();
  sizes.batches = sizes.leftBatches = sizes.rightBatches = {};
  return sizes;
}

class MatmulKernel : public ChainedKernel {
 public:
  // Constant weights are packed now if there is only one matrix of them. Otherwise that would hold
  // a second copy of each, to save a small share of the time.
  MatmulKernel(const Operands& op, const Matmul& sizes, const Machine& machine, WeightStore& store)
      : ChainedKernel(op, machine, false),
        sizes_(sizes),
        product_(op, conv(), Product::groupsOf(conv()),
                 sizes.rightBatches.count() == 1 ? rightOf(op, 0) : WeightSource{}, machine,
                 store) {
    forEachPosition(sizes.batches, [&](const Shape& position, size_t) {
      batches_.push_back({broadcastIndex(sizes.leftBatches, position),
                          broadcastIndex(sizes.rightBatches, position)});
    });
    tasks_ = machine.tasksFor(product_.work() * batches_.size());
    const bool hasEnoughBatches = batches_.size() % tasks_ == 0 || batches_.size() > 4 * tasks_;
    parts_ = product_.split(hasEnoughBatches ? 1 : tasks_);
    tasks_ = std::min(tasks_, parts_.size() * batches_.size());
  }

  bool readsInput(size_t position) const override {
    return position != 1 || !product_.hasPackedWeights();
  }

  void run(const KernelCall& call) const override {
    const size_t leftBytes = sizes_.transposeLeft ? roundUp(leftSize(), kCacheLine) : 0;
    const size_t jobs = parts_.size() * batches_.size();
    runTasks(call, tasks_, leftBytes + product_.scratchBytes(), [&](size_t task, uint8_t* scratch) {
      for (size_t job = jobs * task / tasks_; job < jobs * (task + 1) / tasks_; ++job)
        runPart(call, job / parts_.size(), parts_[job % parts_.size()], scratch, leftBytes);
    });
    if (!product_.hasAllColumns(parts_[0])) finishAll(call);
  }

 private:
  // The indexes of the two matrices that one batch of the output is the product of.
  struct Batch {
    size_t left, right;
  };

  Convolution conv() const {
    return asConvolution(sizes_.rows, sizes_.depth, sizes_.columns, Activation::None);
  }
  size_t leftSize() const { return size_t{sizes_.rows} * sizes_.depth * elementBytes_; }

  WeightSource rightOf(const Operands& op, size_t index) const {
    const size_t offset = index * sizes_.depth * sizes_.columns * elementSize(op.in(1).type);
    return {op.in(1).data ? op.in(1).read<uint8_t>() + offset : nullptr, nullptr,
            !sizes_.transposeRight};
  }

  void runPart(const KernelCall& call, size_t batch, const Product::Part& part, uint8_t* scratch,
               size_t leftBytes) const {
    const uint8_t* left = call.in(0).read<uint8_t>() + batches_[batch].left * leftSize();
    if (sizes_.transposeLeft && elementBytes_ == 1) {
      transposeRows(left, sizes_.depth, sizes_.rows, part.firstRow, part.endRow, scratch);
    } else if (sizes_.transposeLeft) {
      transposeRows(reinterpret_cast<const float*>(left), sizes_.depth, sizes_.rows, part.firstRow,
                    part.endRow, reinterpret_cast<float*>(scratch));
    }
    Product::Pass pass(product_, sizes_.transposeLeft ? scratch : left,
                       rightOf(call, batches_[batch].right), part, scratch + leftBytes);
    product_.forEachBlock(part.firstRow, part.endRow, [&](size_t first, size_t count) {
      const size_t start = (batch * sizes_.rows + first) * sizes_.columns;
      pass.multiply(first, count, outputAt(call, start));
      if (product_.hasAllColumns(part)) finish(call, start, count * sizes_.columns);
    });
  }

  Matmul sizes_;
  Product product_;
  std::vector<Batch> batches_;
  std::vector<Product::Part> parts_;
  size_t tasks_;
};

}  // namespace

TunedKernelPtr tuneMatmul(const Operands& op, const Machine& machine, WeightStore& store) {
  const Matmul sizes = withMergedBatches(*decodeMatmul(op));
  // One row, as when a transformer attends to its cache, does not repay packing the right operand.
  const bool isPackedOnce = op.in(1).data && sizes.rightBatches.count() == 1;
  if (sizes.rows > 1 || isPackedOnce || !sizes.transposeRight)
    return std::make_unique<MatmulKernel>(op, sizes, machine, store);
  const Machine widening{machine.elements, machine.threads, machine.wideningMatrix,
                         machine.wideningMatrix, machine.halves};
  return std::make_unique<MatmulKernel>(op, sizes, widening, store);
}

}  // namespace nnsl::cpu
