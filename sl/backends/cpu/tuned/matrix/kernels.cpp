// Chooses the matrix engine's kernel for an operation.
#include "backends/cpu/tuned/matrix/kernels.h"

#include "backends/cpu/tuned/matrix/product.h"
#include "ops/fully_connected.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

TunedKernelPtr tuneAnyConvolution(const Operands& op, const Machine& machine, WeightStore& store) {
  const Convolution decoded = *decodeConvolution(op);
  if (decoded.input.nchw) return nullptr;
  if (op.type() == Op::TRANSPOSE_CONV_2D) return tuneTransposed(op, decoded, machine, store);
  const Convolution conv = asSingleLine(decoded);
  if (Product::isMostlyPadding(conv)) return nullptr;
  if (auto kernel = tuneDynamicQuantization(op, conv, machine, store)) return kernel;
  // With one input channel, a plain convolution is quicker, unless it leaves most lanes empty.
  if (conv.groups == conv.input.channels && (conv.groups > 1 || conv.output.channels < 4)) {
    if (auto kernel = tuneDepthwise(op, conv, machine, store)) return kernel;
    if (op.type() == Op::DEPTHWISE_CONV_2D && conv.groups > 1) return nullptr;
  }
  if (auto kernel = tuneWinograd(op, conv, machine, store)) return kernel;
  return tuneConvolution(op, conv, machine, store);
}

}  // namespace

TunedKernelPtr tuneMatrixOperation(const Operands& op, const Machine& machine, WeightStore& store) {
  const Op type = op.type();
  if (type == Op::AVERAGE_POOL_2D || type == Op::MAX_POOL_2D || type == Op::L2_POOL_2D)
    return tunePool(op, machine);
  if (!(types::kFloat32 | types::kQuant8).contains(op.in(0).type)) return nullptr;
  switch (type) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::GROUPED_CONV_2D:
    case Op::TRANSPOSE_CONV_2D:
      return tuneAnyConvolution(op, machine, store);
    case Op::FULLY_CONNECTED: {
      const FullyConnected layer = *decodeFullyConnected(op);
      const Convolution conv =
          asConvolution(layer.batches, layer.depth, layer.units, layer.activation);
      // Each row is rounded over its own range, so it counts as an image.
      Convolution ofRows = conv;
      for (Image* image : {&ofRows.input, &ofRows.output}) std::swap(image->batches, image->width);
      if (auto kernel = tuneDynamicQuantization(op, ofRows, machine, store)) return kernel;
      return tuneConvolution(op, conv, machine, store);
    }
    case Op::BATCH_MATMUL:
      if (auto kernel = tuneSmallMatmul(op, machine)) return kernel;
      return tuneMatmul(op, machine, store);
    case Op::LSTM:
    case Op::UNIDIRECTIONAL_SEQUENCE_LSTM:
    case Op::BIDIRECTIONAL_SEQUENCE_LSTM:
      return tuneLstm(op, machine, store);
    case Op::QUANTIZED_LSTM:
    case Op::QUANTIZED_16BIT_LSTM:
      return tuneQuantizedLstm(op, machine, store);
    case Op::RNN:
    case Op::UNIDIRECTIONAL_SEQUENCE_RNN:
    case Op::BIDIRECTIONAL_SEQUENCE_RNN:
      return tuneRnn(op, machine, store);
    case Op::SVDF:
      return tuneSvdf(op, machine, store);
    default:
      return nullptr;
  }
}

}  // namespace nnsl::cpu
