// The kernels for the LSTM and RNN operations and for SVDF, in float32.
//
// The weights of all gates are stacked into one matrix, so each time step needs one product with
// the states of several batches. The inputs of many steps are multiplied by their weights at once.
#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/tiled_matrix.h"
#include "ops/lstm.h"
#include "ops/rnn.h"

namespace nnsl::cpu {
namespace {

// The most rows of one product with the states, and of one with the inputs.
constexpr size_t kBatchesAtOnce = 24, kRowsAtOnce = 48;

using Tensors = std::vector<const Tensor*>;

bool areConstant(const Tensors& tensors) {
  return std::all_of(tensors.begin(), tensors.end(),
                     [](const Tensor* tensor) { return !tensor || tensor->data; });
}

// Returns the tensors' values one after the other, each padded with zeros to `size`.
std::vector<float> stacked(const Tensors& tensors, size_t size) {
  std::vector<float> values(tensors.size() * size);
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (const Tensor* tensor = tensors[index])
      std::copy_n(tensor->read<float>(), tensor->count(), &values[index * size]);
  }
  return values;
}

// Constant matrices that are stacked into one, each padded to `units` rows.
class Linear {
 public:
  Linear(const Tensors& matrices, const Tensors& biases, size_t units, const Machine& machine,
         WeightStore& store)
      : machine_(machine),
        depth_(matrices[0]->shape.last()),
        columns_(matrices.size() * units),
        matrix_(machine, *matrices[0], *matrices[0], columns_, 1, depth_),
        packed_(store.obtain<uint8_t>(matrix_.packedBytes(), [&](uint8_t* packed) {
          const std::vector<float> weights = stacked(matrices, units * depth_),
                                   bias = stacked(biases, units);
          matrix_.pack({weights.data(), bias.empty() ? nullptr : bias.data()}, packed);
        })) {}

  // Multiplies up to kRowsAtOnce rows, of which `rowOf(index)` returns the address. The results lie
  // end to end.
  template <typename RowOf>
  void multiply(size_t count, RowOf rowOf, float* output) const {
    const uint8_t* starts[kRowsAtOnce];
    for (size_t row = 0; row < count; ++row)
      starts[row] = reinterpret_cast<const uint8_t*>(rowOf(row));
    const size_t offset = 0, work = std::max<size_t>(count, 4) * depth_ * sizeof(float) * columns_;
    const auto multiplyTiles = [&](size_t first, size_t end, size_t) {
      TileProduct product{};
      product.rows = {starts, count, &offset, 1, depth_};
      product.epilogue.low = -INFINITY;
      product.epilogue.high = INFINITY;
      product.outputRowBytes = columns_ * sizeof(float);
      for (size_t index = first; index < end; ++index) {
        const TiledMatrix::Tile tile = matrix_.tile(index);
        product.output = reinterpret_cast<uint8_t*>(output + tile.firstColumn);
        matrix_.multiply(packed_ + matrix_.packedOffset(tile), tile, product, nullptr);
      }
    };
    machine_.forRanges(matrix_.tileCount(), work / matrix_.tileCount(), multiplyTiles);
  }

  size_t depth() const { return depth_; }
  size_t columns() const { return columns_; }

 private:
  Machine machine_;
  size_t depth_, columns_;
  TiledMatrix matrix_;
  const uint8_t* packed_;
};

// Element-wise arithmetic on a layer's arrays of floats.
struct Arithmetic {
  Machine machine;

  void map(Map kind, float* output, size_t count, const float* left, const float* right,
           Range<float> range = {-INFINITY, INFINITY}) const {
    machine.elements.map({kind, {range.low, range.high}, output, count, {{left}, {right}}});
  }
  void add(float* sums, const float* terms, size_t count) const {
    map(Map::Add, sums, count, sums, terms);
  }
  void clamp(float* output, const float* values, size_t count, Range<float> range) const {
    map(Map::Clamp, output, count, values, values, range);
  }
  void activate(CellActivation activation, float* output, const float* values, size_t count) const {
    if (activation == CellActivation::Tanh || activation == CellActivation::Sigmoid) {
      map(activation == CellActivation::Tanh ? Map::Tanh : Map::Sigmoid, output, count, values,
          values);
    } else {
      // The remaining activations have the same codes as the fused ones.
      clamp(output, values, count, realRange(static_cast<Activation>(activation)));
    }
  }
};

// One direction of a recurrent operation: its products, and its way through the sequence.
class Direction {
 public:
  // A place in one of the call's outputs. The operation may lack the output.
  struct Target {
    size_t output, firstColumn = 0;
  };
  struct Targets {
    Target sequence, state, cellState;
  };
  // The tensors of each gate. `biases` may be empty.
  struct Weights {
    Tensors input, auxiliary, recurrent, biases;
  };
  // The tensors that the direction reads at execution. `cellState` may be null.
  struct Sources {
    CellInputs inputs;
    const Tensor *state, *cellState;
  };

  Direction(const Operands& op, const Sequence& sequence, bool isBackward, const Weights& weights,
            const Sources& sources, const Targets& targets, const Machine& machine,
            WeightStore& store)
      : math_{machine},
        units_(weights.input[0]->shape[0]),
        paddedUnits_(roundUp(units_, machine.matrix.floats->product.lanes)),
        outputs_(sources.state->shape.last()),
        sequence_(sequence),
        isBackward_(isBackward),
        targets_(targets),
        input_(positionOf(op, sources.inputs.input)),
        auxiliary_(positionOf(op, sources.inputs.auxiliary)),
        state_(positionOf(op, sources.state)),
        cellState_(positionOf(op, sources.cellState)),
        inputWeights_(weights.input, weights.biases, paddedUnits_, machine, store),
        recurrentWeights_(weights.recurrent, {}, paddedUnits_, machine, store) {
    if (weights.auxiliary[0])
      auxiliaryWeights_.emplace(weights.auxiliary, Tensors{}, paddedUnits_, machine, store);
  }
  virtual ~Direction() = default;

  void run(const KernelCall& call) const {
    const size_t gateRow = inputWeights_.columns(), stateRow = this->stateRow();
    const size_t batches = std::min<size_t>(kBatchesAtOnce, sequence_.batches);
    const size_t rows = std::min(kRowsAtOnce, batches * sequence_.steps);
    float* const projected =
        call.scratch<float>(2 * rows * gateRow + batches * (stateRow + paddedUnits_));
    float *const gates = projected + rows * gateRow, *const states = gates + rows * gateRow,
                 *const cells = states + batches * stateRow;
    for (size_t first = 0; first < sequence_.batches; first += batches) {
      const size_t count = std::min(batches, sequence_.batches - first), turnsAtOnce = rows / count;
      std::fill_n(states, batches * (stateRow + paddedUnits_), 0);
      for (size_t i = 0; i < count; ++i) {
        read(call, state_, first + i, states + i * stateRow);
        if (cellState_ != kAbsent) read(call, cellState_, first + i, cells + i * paddedUnits_);
      }
      for (size_t turn = 0; turn < sequence_.steps; ++turn) {
        if (turn % turnsAtOnce == 0) {
          projectInputs(call, turn, std::min(turnsAtOnce, sequence_.steps - turn), first, count,
                        projected, gates);
        }
        recurrentWeights_.multiply(count, [&](size_t i) { return states + i * stateRow; }, gates);
        math_.add(gates, projected + turn % turnsAtOnce * count * gateRow, count * gateRow);
        advance(count, gates, cells, states);
        for (size_t i = 0; i < count; ++i)
          write(call, targets_.sequence, rowOf(turn, first + i), states + i * stateRow, outputs_);
      }
      for (size_t i = 0; i < count; ++i) {
        write(call, targets_.state, first + i, states + i * stateRow, outputs_);
        if (cellState_ != kAbsent)
          write(call, targets_.cellState, first + i, cells + i * paddedUnits_, units_);
      }
    }
  }

 protected:
  // Turns the sums of the gates of `count` batches into their next states. It may change the sums.
  virtual void advance(size_t count, float* gates, float* cells, float* states) const = 0;

  size_t stateRow() const { return roundUp(outputs_, math_.machine.matrix.floats->product.lanes); }

  Arithmetic math_;
  // Each gate is padded to whole vectors.
  size_t units_, paddedUnits_, outputs_;

 private:
  static constexpr size_t kAbsent = SIZE_MAX;

  static size_t positionOf(const Operands& op, const Tensor* tensor) {
    for (size_t position = 0; position < op.inputCount(); ++position) {
      if (&op.in(position) == tensor) return position;
    }
    return kAbsent;
  }

  size_t rowOf(size_t turn, size_t batch) const {
    return sequence_.row(isBackward_ ? sequence_.steps - 1 - turn : turn, batch);
  }

  static void read(const KernelCall& call, size_t position, size_t row, float* values) {
    const size_t size = call.in(position).shape.last();
    std::copy_n(call.in(position).read<float>() + row * size, size, values);
  }

  static void write(const KernelCall& call, Target target, size_t row, const float* values,
                    size_t size) {
    if (target.output >= call.outputCount()) return;
    const Tensor& output = call.out(target.output);
    std::copy_n(values, size,
                output.write<float>() + row * output.shape.last() + target.firstColumn);
  }

  // Multiplies the inputs of the next turns by their weights, as [turn][batch][gate].
  void projectInputs(const KernelCall& call, size_t firstTurn, size_t turns, size_t firstBatch,
                     size_t batches, float* projected, float* spare) const {
    const auto project = [&](const Linear& weights, size_t position, float* output) {
      const auto start = [&](size_t i) {
        return call.in(position).read<float>() +
               rowOf(firstTurn + i / batches, firstBatch + i % batches) * weights.depth();
      };
      weights.multiply(turns * batches, start, output);
    };
    // If an execution omits the auxiliary input that a backward direction reads, it reads input 0.
    project(inputWeights_, call.has(input_) ? input_ : 0, projected);
    if (!auxiliaryWeights_) return;
    project(*auxiliaryWeights_, auxiliary_, spare);
    math_.add(projected, spare, turns * batches * inputWeights_.columns());
  }

  Sequence sequence_;
  bool isBackward_;
  Targets targets_;
  // The positions of the sources among the operation's inputs.
  size_t input_, auxiliary_, state_, cellState_;
  Linear inputWeights_, recurrentWeights_;
  std::optional<Linear> auxiliaryWeights_;
};

class RnnDirection : public Direction {
 public:
  RnnDirection(const Operands& op, const Rnn& rnn, const RnnCell& cell, const Targets& targets,
               const Machine& machine, WeightStore& store)
      : Direction(op, rnn.sequence, &cell != &rnn.forward,
                  {{cell.weights}, {cell.auxiliaryWeights}, {cell.recurrentWeights}, {cell.bias}},
                  {cell.cellInputs, cell.state, nullptr}, targets, machine, store),
        activation_(rnn.activation) {}

  static bool accepts(const RnnCell& cell) {
    return areConstant({cell.weights, cell.auxiliaryWeights, cell.recurrentWeights, cell.bias});
  }

 private:
  void advance(size_t count, float* gates, float*, float* states) const override {
    math_.activate(activation_, states, gates, count * paddedUnits_);
  }

  CellActivation activation_;
};

// Returns one tensor of each gate, in the order output, cell, forget, input.
Tensors ofGates(const LstmCell& cell, const Tensor* LstmGate::* member) {
  Tensors tensors{cell.output.*member, cell.cell.*member, cell.forget.*member};
  if (cell.hasInputGate()) tensors.push_back(cell.input.*member);
  return tensors;
}

class LstmDirection : public Direction {
 public:
  // With layer normalization, the biases are added after it and not in the product.
  LstmDirection(const Operands& op, const Lstm& lstm, const LstmCell& cell, const Targets& targets,
                const Machine& machine, WeightStore& store)
      : Direction(
            op, lstm.sequence, &cell != &lstm.forward,
            {ofGates(cell, &LstmGate::inputWeights), ofGates(cell, &LstmGate::auxiliaryWeights),
             ofGates(cell, &LstmGate::recurrentWeights),
             cell.forget.normWeights ? Tensors{} : ofGates(cell, &LstmGate::bias)},
            {cell.cellInputs, cell.outputState, cell.cellState}, targets, machine, store),
        activation_(lstm.activation),
        gateCount_(cell.hasInputGate() ? 4 : 3),
        cellRange_(rangeOf(lstm.cellClip)),
        projectionRange_(rangeOf(lstm.projectionClip)) {
    if (cell.forget.peepholeWeights)
      peepholes_ = stacked(ofGates(cell, &LstmGate::peepholeWeights), paddedUnits_);
    if (cell.forget.normWeights) {
      norms_ = stacked(ofGates(cell, &LstmGate::normWeights), paddedUnits_);
      biases_ = stacked(ofGates(cell, &LstmGate::bias), paddedUnits_);
    }
    if (cell.projectionWeights) {
      projection_.emplace(Tensors{cell.projectionWeights}, Tensors{cell.projectionBias}, stateRow(),
                          machine, store);
    }
  }

  static bool accepts(const LstmCell& cell) {
    for (const LstmGate* gate : {&cell.input, &cell.forget, &cell.cell, &cell.output}) {
      if (!areConstant({gate->inputWeights, gate->auxiliaryWeights, gate->recurrentWeights,
                        gate->peepholeWeights, gate->normWeights, gate->bias}))
        return false;
    }
    return areConstant({cell.projectionWeights, cell.projectionBias});
  }

 private:
  enum Gate { kOutput, kCell, kForget, kInput };

  static Range<float> rangeOf(float clip) {
    return clip > 0 ? Range<float>{-clip, clip} : Range<float>{-INFINITY, INFINITY};
  }

  // Applies a gate's peephole and normalization to its sums.
  void complete(size_t gate, float* gates, const float* cell) const {
    const size_t first = gate * paddedUnits_, units = units_;
    float* const values = gates + first;
    if (!peepholes_.empty() && gate != kCell) {
      for (size_t unit = 0; unit < units; ++unit)
        values[unit] += peepholes_[first + unit] * cell[unit];
    }
    if (norms_.empty()) return;
    double sum = 0, squares = 0;
    for (size_t unit = 0; unit < units; ++unit) {
      sum += values[unit];
      squares += double{values[unit]} * values[unit];
    }
    const double mean = sum / units;
    const double gain = 1 / std::sqrt(std::max(squares / units - mean * mean, 0.0) + 1e-8);
    for (size_t unit = 0; unit < units; ++unit) {
      values[unit] =
          float((values[unit] - mean) * gain) * norms_[first + unit] + biases_[first + unit];
    }
  }

  // Updates one batch's cell state, and computes its hidden state.
  void advanceCell(float* gates, float* cell, float* hidden) const {
    const size_t units = paddedUnits_;
    float *const candidate = gates + kCell * units, *const forget = gates + kForget * units;
    for (size_t gate = kCell; gate < gateCount_; ++gate) complete(gate, gates, cell);
    math_.activate(CellActivation::Sigmoid, forget, forget, (gateCount_ - kForget) * units);
    math_.activate(activation_, candidate, candidate, units);
    const Range<float> range = cellRange_;
    const bool hasInputGate = gateCount_ > kInput;
    for (size_t unit = 0; unit < units; ++unit) {
      const float input = hasInputGate ? forget[units + unit] : 1 - forget[unit];
      cell[unit] = range.clamp(forget[unit] * cell[unit] + input * candidate[unit]);
    }
    complete(kOutput, gates, cell);
    math_.activate(CellActivation::Sigmoid, gates, gates, units);
    math_.activate(activation_, candidate, cell, units);
    math_.map(Map::Multiply, hidden, units, gates, candidate);
  }

  void advance(size_t count, float* gates, float* cells, float* states) const override {
    const auto gatesOf = [&](size_t batch) { return gates + batch * gateCount_ * paddedUnits_; };
    for (size_t i = 0; i < count; ++i) {
      advanceCell(gatesOf(i), cells + i * paddedUnits_,
                  projection_ ? gatesOf(i) : states + i * stateRow());
    }
    if (!projection_) return;
    projection_->multiply(count, gatesOf, states);
    math_.clamp(states, states, count * stateRow(), projectionRange_);
  }

  CellActivation activation_;
  size_t gateCount_;
  Range<float> cellRange_, projectionRange_;
  std::vector<float> peepholes_, norms_, biases_;
  std::optional<Linear> projection_;
};

// Creates the kernel of an Lstm or an Rnn, whose directions each have `states` final states.
template <typename Kind, typename Layer>
TunedKernelPtr tuneDirections(const Operands& op, const Layer& layer, size_t states, size_t width,
                              const Machine& machine, WeightStore& store) {
  if (!Kind::accepts(layer.forward) || (layer.backward && !Kind::accepts(*layer.backward)))
    return nullptr;
  // The first output of LSTM is scratch space, which is only cleared. Its result is output 3.
  const bool hasScratchOutput = op.type() == OperationType::LSTM;
  const size_t state = layer.backward && !layer.mergeOutputs ? 2 : 1;
  std::vector<Kind> directions;
  directions.reserve(2);
  directions.emplace_back(op, layer, layer.forward,
                          Direction::Targets{{hasScratchOutput ? 3u : 0}, {state}, {state + 1}},
                          machine, store);
  if (layer.backward) {
    const Direction::Targets targets{
        {state - 1, layer.mergeOutputs ? width : 0}, {state + states}, {state + states + 1}};
    directions.emplace_back(op, layer, *layer.backward, targets, machine, store);
  }
  return kernelOf([hasScratchOutput, directions = std::move(directions)](const KernelCall& call) {
    if (hasScratchOutput) std::memset(call.out(0).data, 0, call.out(0).byteSize());
    for (const Direction& direction : directions) direction.run(call);
  });
}

// Returns the dot product of two arrays. The eight separate sums let the compiler use vectors.
float dot(const float* a, const float* b, size_t size) {
  float sums[8]{};
  size_t done = 0;
  for (; done + 8 <= size; done += 8) {
    for (size_t i = 0; i < 8; ++i) sums[i] += a[done + i] * b[done + i];
  }
  float sum = std::accumulate(sums, sums + 8, 0.0f);
  for (; done < size; ++done) sum += a[done] * b[done];
  return sum;
}

}  // namespace

TunedKernelPtr tuneLstm(const Operands& op, const Machine& machine, WeightStore& store) {
  const auto lstm = decodeLstm(op);
  if (!lstm.ok()) return nullptr;
  return tuneDirections<LstmDirection>(op, *lstm, 2, lstm->forward.outputSize, machine, store);
}

TunedKernelPtr tuneRnn(const Operands& op, const Machine& machine, WeightStore& store) {
  const auto rnn = decodeRnn(op);
  if (!rnn.ok()) return nullptr;
  return tuneDirections<RnnDirection>(op, *rnn, 1, rnn->forward.units, machine, store);
}

// Each filter's state holds its last features, oldest first, and then a slot for the newest.
TunedKernelPtr tuneSvdf(const Operands& op, const Machine& machine, WeightStore& store) {
  const auto decoded = decodeSvdf(op);
  if (!decoded.ok() || !op.in(1).data) return nullptr;
  const Linear weights({&op.in(1)}, {}, op.in(1).shape[0], machine, store);
  return kernelOf([weights, svdf = *decoded, math = Arithmetic{machine}](const KernelCall& call) {
    const size_t filters = weights.columns(), memory = svdf.memory;
    float* const features =
        call.scratch<float>(std::min<size_t>(kRowsAtOnce, svdf.batches) * filters);
    for (size_t batch = 0; batch < svdf.batches; ++batch) {
      if (batch % kRowsAtOnce == 0) {
        weights.multiply(
            std::min(kRowsAtOnce, svdf.batches - batch),
            [&](size_t i) { return call.in(0).read<float>() + (batch + i) * svdf.inputSize; },
            features);
      }
      float* const feature = features + batch % kRowsAtOnce * filters;
      const float* const before = call.in(4).read<float>() + batch * filters * memory;
      float* const after = call.out(0).write<float>() + batch * filters * memory;
      float* const output = call.out(1).write<float>() + batch * svdf.units;
      for (size_t unit = 0, filter = 0; unit < svdf.units; ++unit) {
        float sum = call.has(3) ? call.in(3).read<float>()[unit] : 0;
        for (; filter < (unit + 1) * svdf.rank; ++filter) {
          const float* time = call.in(2).read<float>() + filter * memory;
          sum +=
              dot(time, before + filter * memory, memory - 1) + time[memory - 1] * feature[filter];
        }
        output[unit] = sum;
      }
      math.activate(svdf.activation, output, output, svdf.units);
      std::memmove(after, before + 1, (filters * memory - 1) * sizeof(float));
      for (size_t filter = 0; filter < filters; ++filter) {
        if (memory > 1) after[(filter + 1) * memory - 2] = feature[filter];
        after[(filter + 1) * memory - 1] = 0;
      }
    }
  });
}

}  // namespace nnsl::cpu
