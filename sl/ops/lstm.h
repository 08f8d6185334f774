#pragma once

#include "ops/recurrence.h"

namespace nnsl {

// A tensor that the model omits is null.
struct LstmGate {
  const Tensor* inputWeights;      // [units, input size]
  const Tensor* auxiliaryWeights;  // [units, auxiliary size]
  const Tensor* recurrentWeights;  // [units, output size]
  const Tensor* peepholeWeights;   // [units]
  const Tensor* normWeights;       // [units]
  const Tensor* bias;              // [units]
};

// Without an input gate, that gate is one minus the forget gate.
struct LstmCell {
  Feed feed;
  LstmGate input, forget, cell, output;
  const Tensor* projectionWeights;  // [output size, units]
  const Tensor* projectionBias;     // [output size]
  const Tensor* outputState;        // [batches, output size]
  const Tensor* cellState;          // [batches, units]
  uint32_t units, outputSize;

  bool hasInputGate() const { return input.inputWeights != nullptr; }
};

// LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM or BIDIRECTIONAL_SEQUENCE_LSTM.
struct Lstm {
  Sequence sequence;
  LstmCell forward;
  std::optional<LstmCell> backward;
  CellActivation activation;
  float cellClip, projectionClip;  // 0 for none
  bool mergeOutputs;
};

Result<Lstm> decodeLstm(const Operands& op);

// Where among the inputs each run of a cell's tensors starts. 0 stands for none.
struct LstmLayout {
  size_t weights, states, norms, auxiliaryWeights = 0;
};

Result<LstmCell> readLstmCell(const Operands& op, const LstmLayout& layout, const Feed& feed,
                              uint32_t batches);

// The 17 inputs from a cell's input weights to its projection bias, and its four norm weights.
OperandList lstmWeights(TypeRule matrix, TypeRule peephole, TypeRule bias);
OperandList lstmNormWeights(TypeRule type);

}  // namespace nnsl
