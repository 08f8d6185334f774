#pragma once

#include "ops/recurrence.h"

namespace nnsl {

struct RnnCell {
  Feed feed;
  const Tensor* weights;           // [units, input size]
  const Tensor* auxiliaryWeights;  // [units, auxiliary size], or null
  const Tensor* recurrentWeights;  // [units, units]
  const Tensor* bias;              // [units]
  const Tensor* state;             // [batches, units]
  uint32_t units;
};

// RNN, UNIDIRECTIONAL_SEQUENCE_RNN or BIDIRECTIONAL_SEQUENCE_RNN.
struct Rnn {
  Sequence sequence;
  RnnCell forward;
  std::optional<RnnCell> backward;
  CellActivation activation;
  bool mergeOutputs;
};

Result<Rnn> decodeRnn(const Operands& op);

// The inputs 0 to 4 are the data [batches, input size], the feature weights [filters, input size],
// the time weights [filters, memory], perhaps a bias [units], and the state. A unit has `rank`
// filters. The outputs are the state and the result.
struct Svdf {
  uint32_t batches, inputSize, units, rank, memory;
  CellActivation activation;
};

Result<Svdf> decodeSvdf(const Operands& op);

}  // namespace nnsl
