// When a kernel is tuned again, and what it then takes for constant.
#include "backends/cpu/late_kernel.h"

#include "ops/registry.h"

namespace nnsl::cpu {

bool holdsWeights(OperationType type, size_t position) {
  using Op = OperationType;
  const auto within = [=](size_t first, size_t last) {
    return position >= first && position <= last;
  };
  switch (type) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::GROUPED_CONV_2D:
    case Op::TRANSPOSE_CONV_2D:
    case Op::FULLY_CONNECTED:
      return within(1, 2);
    case Op::RNN:
    case Op::UNIDIRECTIONAL_SEQUENCE_RNN:
    case Op::SVDF:
      return within(1, 3);
    case Op::BIDIRECTIONAL_SEQUENCE_RNN:
      return within(1, 3) || within(5, 7) || within(10, 11);
    case Op::QUANTIZED_16BIT_LSTM:
      return within(1, 12);
    case Op::LSTM:
    case Op::UNIDIRECTIONAL_SEQUENCE_LSTM:
    case Op::QUANTIZED_LSTM:
      return position > 0 && !within(18, 19);
    case Op::BIDIRECTIONAL_SEQUENCE_LSTM:
      return position > 0 && !within(35, 39);
    default:
      return false;
  }
}

bool LateKernel::suits(const Operands& op) const {
  if (tensors_.empty()) return false;
  for (size_t position = 0; position < op.inputCount(); ++position) {
    if (op.in(position).shape != tensors_[position].shape) return false;
  }
  return std::all_of(values_.begin(), values_.end(), [&](const auto& kept) {
    const Tensor& given = op.in(kept.first);
    return std::memcmp(given.data, kept.second.data(), given.byteSize()) == 0;
  });
}

void LateKernel::keepValue(const Operands& op, size_t position) {
  const Tensor& given = op.in(position);
  const AlignedBuffer& copy = values_.emplace_back(position, given.byteSize()).second;
  tensors_[position].data = std::memcpy(copy.data(), given.data, given.byteSize());
}

const TunedKernel* LateKernel::find(const Tuner& tuner, const Operands& op, const Operands& planned,
                                    const Form* form) {
  if (suits(op)) return kernel_.get();
  kernel_.reset();
  tensors_.clear();
  values_.clear();
  Operation operation{op.type(), {}, {}};
  std::vector<size_t> givenWeights;
  for (size_t position = 0; position < op.inputCount(); ++position) {
    operation.inputs.push_back(position);
    tensors_.push_back(op.in(position));
    if (!op.has(position) || planned.in(position).data) continue;
    tensors_.back().data = nullptr;
    if (form && isParameter(op, *form, position)) {
      keepValue(op, position);
    } else if (holdsWeights(op.type(), position)) {
      givenWeights.push_back(position);
    }
  }
  for (size_t position = 0; position < op.outputCount(); ++position) {
    operation.outputs.push_back(tensors_.size());
    tensors_.emplace_back(op.out(position)).data = nullptr;
  }
  const auto tune = [&] {
    kernel_ = tuner.tune({tensors_, operation}, weights_.emplace(), Leeway());
  };
  // Some kernels read weights as they are given, and then need not be tuned again for new ones.
  tune();
  if (kernel_ || givenWeights.empty()) return kernel_.get();
  for (const size_t position : givenWeights) keepValue(op, position);
  tune();
  return kernel_.get();
}

}  // namespace nnsl::cpu
