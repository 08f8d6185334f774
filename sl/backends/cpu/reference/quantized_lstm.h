// The time step of QUANTIZED_LSTM and QUANTIZED_16BIT_LSTM, which the reference and the tuned
// kernels share. They differ only in how they multiply and look up the activation functions.
#pragma once

#include <array>

#include "backends/cpu/kernel.h"

namespace nnsl::cpu {

// One matrix of weights, or two side by side. An absent matrix is null.
struct LstmMatrix {
  const Tensor *left = nullptr, *right = nullptr;
  // The type and the quantization of what it is multiplied by.
  Tensor vector;
};

// The input and the recurrent weights of each of the four gates, and the projection.
using LstmMatrices = std::array<LstmMatrix, 9>;

Result<LstmMatrices> matricesOfQuantizedLstm(const Operands& op);

class LstmArithmetic {
 public:
  virtual ~LstmArithmetic() = default;
  // Multiplies one of the LstmMatrices by a vector, each less its zero point. `scratch` has room
  // for scratchBytes().
  virtual void multiply(size_t matrix, const uint8_t* vector, int64_t* sums,
                        uint8_t* scratch) const = 0;
  virtual size_t scratchBytes() const { return 0; }
  // These apply fixedLogistic() and fixedTanh() in place.
  virtual void logistic(Span<int32_t> values, int integerBits) const = 0;
  virtual void tanh(Span<int32_t> values, int integerBits) const = 0;
};

Result<void> runQuantizedLstm(const KernelCall& call, const LstmArithmetic& arithmetic);

}  // namespace nnsl::cpu
