// The kernel for plain and grouped convolutions and for fully connected layers.
#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/product.h"

namespace nnsl::cpu {
namespace {

class ConvolutionKernel : public ChainedKernel, public LineProducer {
 public:
  ConvolutionKernel(const Operands& op, const Convolution& conv, const Machine& machine,
                    WeightStore& store)
      : ChainedKernel(op, machine, hasConstantWeights(op)),
        // A depthwise convolution of one channel is a plain one whose filter has the taps first.
        isDepthMajor_(op.type() == OperationType::DEPTHWISE_CONV_2D),
        product_(op, conv, Product::groupsOf(conv),
                 hasConstantWeights(op) ? weightsOf(op) : WeightSource{}, machine, store),
        parts_(product_.split(machine.tasksFor(product_.work()))) {}

  bool readsInput(size_t position) const override {
    return !product_.hasPackedWeights() || ChainedKernel::readsInput(position);
  }

  void run(const KernelCall& call) const override {
    const size_t columns = product_.geometry().output.channels;
    const bool hasWholeRows = product_.hasAllColumns(parts_[0]);
    runTasks(call, parts_.size(), product_.scratchBytes(), [&](size_t task, uint8_t* scratch) {
      const Product::Part& part = parts_[task];
      Product::Pass pass(product_, call.in(0).read<uint8_t>(), weightsOf(call), part, scratch);
      product_.forEachBlock(part.firstRow, part.endRow, [&](size_t first, size_t count) {
        pass.multiply(first, count, outputAt(call, first * columns));
        if (hasWholeRows) finish(call, first * columns, count * columns);
      });
    });
    if (!hasWholeRows) finishAll(call);
  }

  const Image& outputImage() const override { return product_.geometry().output; }
  size_t scratchBytes() const override { return product_.scratchBytes(); }
  size_t work() const override { return product_.work(); }

  void computeLines(const KernelCall& call, size_t firstLine, size_t endLine, uint8_t* target,
                    uint8_t* scratch) const override {
    const Image& out = outputImage();
    const Product::Part part{firstLine * out.width, endLine * out.width, 0, parts_.back().endTile};
    Product::Pass pass(product_, call.in(0).read<uint8_t>(), {}, part, scratch);
    product_.forEachBlock(part.firstRow, part.endRow, [&](size_t first, size_t count) {
      uint8_t* const block = target + (first - part.firstRow) * product_.outputRowBytes();
      pass.multiply(first, count, block);
      if (chain_) chain_->run(call, block, first * out.channels, count * out.channels);
    });
  }

 private:
  WeightSource weightsOf(const Operands& op) const {
    return {op.in(1).data, op.in(2).data, isDepthMajor_};
  }

  bool isDepthMajor_;
  Product product_;
  std::vector<Product::Part> parts_;
};

}  // namespace

TunedKernelPtr tuneConvolution(const Operands& op, const Convolution& conv, const Machine& machine,
                               WeightStore& store) {
  return std::make_unique<ConvolutionKernel>(op, conv, machine, store);
}

}  // namespace nnsl::cpu
