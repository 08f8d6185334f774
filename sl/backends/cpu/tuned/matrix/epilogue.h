// Prepares the multipliers and the clamp with which the loops turn sums into outputs.
#pragma once

#include "backends/cpu/tuned/tuning.h"

namespace nnsl::cpu {

// Returns an epilogue that only clamps, with no bias and no rescaling.
Epilogue clampingEpilogue(const Tensor& output, Activation activation);

// Owns the multipliers of a layer whose inputs 0 and 1 are its data and its weights.
class ChannelEpilogue {
 public:
  // There is an entry for each of `columns`. If the layer has fewer channels, they repeat.
  ChannelEpilogue(const Operands& op, Activation activation, size_t columns);
  // Returns the epilogue of an 8-bit product that stores its 32-bit sums.
  static ChannelEpilogue keepingSums(size_t columns);

  // Returns an epilogue whose arrays start at this column. It has no bias yet.
  Epilogue from(size_t column) const {
    Epilogue epilogue = epilogue_;
    if (!mantissas_.empty()) {
      epilogue.rescaling.mantissas = &mantissas_[column];
      epilogue.rescaling.exponents = &exponents_[column];
    }
    return epilogue;
  }

  // If a float layer has 8-bit weights, this returns their scales from this column on.
  const float* weightScales(size_t column) const {
    return weightScales_.empty() ? nullptr : &weightScales_[column];
  }

 private:
  ChannelEpilogue() = default;

  Epilogue epilogue_{};
  std::vector<int32_t> mantissas_, exponents_;
  std::vector<float> weightScales_;
};

}  // namespace nnsl::cpu
