#pragma once

#include "ops/operands.h"

namespace nnsl {

// The recurrent operations number their activations as TFLite does.
enum class CellActivation : int32_t {
  None = 0,
  Relu = 1,
  Relu1 = 2,
  Relu6 = 3,
  Tanh = 4,
  Sigmoid = 6
};

// A tensor that the model omits is null.
struct LstmGate {
  const Tensor* inputWeights;      // [units, input size]
  const Tensor* recurrentWeights;  // [units, output size]
  const Tensor* peepholeWeights;   // [units]
  const Tensor* normWeights;       // [units]
  const Tensor* bias;              // [units]
};

// Without an input gate, that gate is one minus the forget gate.
struct LstmCell {
  LstmGate input, forget, cell, output;
  const Tensor* projectionWeights;  // [output size, units]
  const Tensor* projectionBias;     // [output size]
  const Tensor* outputState;        // [batches, output size]
  const Tensor* cellState;          // [batches, units]
  CellActivation activation;
  float cellClip, projectionClip;  // 0 for none
  uint32_t batches, inputSize, units, outputSize;
};

// The outputs are the sequence and, if there are three, the last output state and cell state.
struct SequenceLstm {
  LstmCell cell;
  uint32_t steps;
  bool timeMajor;
};

Result<SequenceLstm> decodeSequenceLstm(const Operands& op);

}  // namespace nnsl
