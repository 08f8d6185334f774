// The floating-point LSTM, RNN and SVDF operations, unrolled.
#include "backends/npu/lowering/lowering.h"
#include "ops/lstm.h"
#include "ops/rnn.h"

namespace nnsl::npu {
namespace {

constexpr uint32_t kMaxSteps = 512;

using Maybe = std::optional<Value>;

Maybe readFloats(const Step& step, const Tensor* tensor) {
  return tensor ? Maybe(floating(step.read(*tensor))) : std::nullopt;
}

Value activate(CellActivation activation, Value x) {
  if (activation == CellActivation::Tanh) return mapped(Kind::Tanh, {x});
  if (activation == CellActivation::Sigmoid) return mapped(Kind::Sigmoid, {x});
  return activated(x, static_cast<Activation>(activation));
}

Value clip(Value x, float threshold) {
  return threshold > 0 ? clipped(x, -threshold, threshold) : x;
}

// What the inputs of all steps add to a gate, as [steps * batches, units].
Value fedIn(const Step& step, const Sequence& sequence, const Feed& feed, const Tensor* weights,
            const Tensor* auxiliaryWeights, Maybe bias) {
  const auto product = [&](const Tensor* input, const Tensor* matrix, Maybe offsets) {
    Value rows = *readFloats(step, input);
    if (!sequence.timeMajor) rows = transposed(rows, {1, 0, 2});
    return dense(reshaped(rows, {sequence.steps * sequence.batches, input->shape.last()}),
                 *readFloats(step, matrix), offsets);
  };
  const Value sum = product(feed.input, weights, bias);
  return auxiliaryWeights ? sum + product(feed.auxiliary, auxiliaryWeights, std::nullopt) : sum;
}

// One direction: its output for each step, and its final states.
struct Pass {
  Value outputs;
  Values states;
};

// `advance(rowsOfStep)` takes one step, and gives its output.
template <typename Advance>
Value unrolled(const Sequence& sequence, bool isBackward, Advance advance) {
  Values outputs;
  for (uint32_t turn = 0; turn < sequence.steps; ++turn) {
    const uint32_t time = isBackward ? sequence.steps - 1 - turn : turn;
    outputs.push_back(advance(
        [&](Value all) { return sliced(all, 0, time * sequence.batches, sequence.batches); }));
  }
  if (isBackward) std::reverse(outputs.begin(), outputs.end());
  const Value all =
      reshaped(joined(outputs, 0), {sequence.steps, sequence.batches, outputs[0].shape()[1]});
  return sequence.timeMajor ? all : transposed(all, {1, 0, 2});
}

void writePasses(const Step& step, const std::vector<Pass>& passes, bool merges) {
  Values outputs;
  for (const Pass& pass : passes) outputs.push_back(pass.outputs);
  if (merges) outputs = {joined(outputs, 2)};
  for (const Pass& pass : passes)
    outputs.insert(outputs.end(), pass.states.begin(), pass.states.end());
  for (size_t position = 0; position < step.outputCount(); ++position)
    step.write(outputs[position], position);
}

Pass rnnPass(const Step& step, const Rnn& op, const RnnCell& cell, bool isBackward) {
  const Value fed = fedIn(step, op.sequence, cell.feed, cell.weights, cell.auxiliaryWeights,
                          readFloats(step, cell.bias));
  const Value recurrent = *readFloats(step, cell.recurrentWeights);
  Value state = *readFloats(step, cell.state);
  const Value outputs = unrolled(op.sequence, isBackward, [&](auto now) {
    return state = activate(op.activation, now(fed) + dense(state, recurrent));
  });
  return {outputs, {state}};
}

Result<void> rnn(const Step& step) {
  NNSL_ASSIGN(const Rnn op, decodeRnn(step));
  NNSL_CHECK(op.sequence.steps <= kMaxSteps, op.sequence.steps, " steps are above the limit of ",
             kMaxSteps);
  std::vector<Pass> passes{rnnPass(step, op, op.forward, false)};
  if (op.backward) passes.push_back(rnnPass(step, op, *op.backward, true));
  writePasses(step, passes, op.mergeOutputs);
  return {};
}

class Gate {
 public:
  Gate(const Step& step, const Lstm& op, const LstmCell& cell, const LstmGate& gate)
      : peephole_(readFloats(step, gate.peepholeWeights)),
        norm_(readFloats(step, gate.normWeights)),
        bias_(*readFloats(step, gate.bias)),
        recurrent_(*readFloats(step, gate.recurrentWeights)),
        fed_(fedIn(step, op.sequence, cell.feed, gate.inputWeights, gate.auxiliaryWeights,
                   norm_ ? std::nullopt : Maybe(bias_))) {}

  template <typename Now>
  Value open(Now now, Value state, Value cellState, CellActivation activation) const {
    Value sum = now(fed_) + dense(state, recurrent_);
    if (peephole_) sum = sum + cellState * *peephole_;
    if (norm_) {
      const Value centered = sum - reduced(Kind::Mean, sum, 1);
      const double epsilon = types::kFloat16.contains(sum.type()) ? 0x1p-24 : 1e-8;
      sum = centered *
                mapped(Kind::Rsqrt, {reduced(Kind::Mean, centered * centered, 1) + epsilon}) *
                *norm_ +
            bias_;
    }
    return activate(activation, sum);
  }

 private:
  Maybe peephole_, norm_;
  Value bias_, recurrent_, fed_;
};

Pass lstmPass(const Step& step, const Lstm& op, const LstmCell& cell, bool isBackward) {
  constexpr CellActivation kSigmoid = CellActivation::Sigmoid;
  const Gate forget(step, op, cell, cell.forget), candidate(step, op, cell, cell.cell),
      output(step, op, cell, cell.output);
  const auto input =
      cell.hasInputGate() ? std::optional(Gate(step, op, cell, cell.input)) : std::nullopt;
  const Maybe projection = readFloats(step, cell.projectionWeights),
              bias = readFloats(step, cell.projectionBias);
  Value state = *readFloats(step, cell.outputState), memory = *readFloats(step, cell.cellState);
  const Value outputs = unrolled(op.sequence, isBackward, [&](auto now) {
    const Value kept = forget.open(now, state, memory, kSigmoid);
    const Value admitted = input ? input->open(now, state, memory, kSigmoid) : kept * -1 + 1;
    memory = clip(kept * memory + admitted * candidate.open(now, state, memory, op.activation),
                  op.cellClip);
    const Value hidden =
        output.open(now, state, memory, kSigmoid) * activate(op.activation, memory);
    return state = projection ? clip(dense(hidden, *projection, bias), op.projectionClip) : hidden;
  });
  return {outputs, {state, memory}};
}

Result<void> lstm(const Step& step) {
  NNSL_ASSIGN(const Lstm op, decodeLstm(step));
  NNSL_CHECK(op.sequence.steps <= kMaxSteps, op.sequence.steps, " steps are above the limit of ",
             kMaxSteps);
  std::vector<Pass> passes{lstmPass(step, op, op.forward, false)};
  if (op.backward) passes.push_back(lstmPass(step, op, *op.backward, true));
  if (step.type() == Op::LSTM) {
    // Its first output is scratch space, and its last the sequence.
    passes[0].states.push_back(
        std::exchange(passes[0].outputs, constantOf(step.graph, step.out(0), {0})));
  }
  writePasses(step, passes, op.backward && op.mergeOutputs);
  return {};
}

Result<void> svdf(const Step& step) {
  NNSL_ASSIGN(const Svdf op, decodeSvdf(step));
  const uint32_t filters = op.units * op.rank;
  const auto floats = [&](size_t position) { return floating(step.read(position)); };
  const Value newest = reshaped(dense(floats(0), floats(1)), {op.batches, filters, 1});
  const Value before = reshaped(floats(4), {op.batches, filters, op.memory});
  const Value memory =
      op.memory > 1 ? joined({sliced(before, 2, 0, op.memory - 1), newest}, 2) : newest;
  step.write(sliced(padded(memory, {0, 0, 0}, {0, 0, 1}), 2, 1, op.memory), 0);
  const Value terms = reshaped(memory * floats(2), {op.batches, op.units, op.rank * op.memory});
  const Value sums = reshaped(reduced(Kind::Sum, terms, 2), {op.batches, op.units});
  step.write(activate(op.activation, step.has(3) ? sums + floats(3) : sums), 1);
  return {};
}

}  // namespace

Lowerings recurrentLowerings() {
  return {{Op::LSTM, {lstm, Late::Recurrent}},
          {Op::UNIDIRECTIONAL_SEQUENCE_LSTM, {lstm, Late::Recurrent}},
          {Op::BIDIRECTIONAL_SEQUENCE_LSTM, {lstm, Late::Recurrent}},
          {Op::RNN, {rnn, Late::Recurrent}},
          {Op::UNIDIRECTIONAL_SEQUENCE_RNN, {rnn, Late::Recurrent}},
          {Op::BIDIRECTIONAL_SEQUENCE_RNN, {rnn, Late::Recurrent}},
          {Op::SVDF, {svdf, Late::Recurrent}}};
}

}  // namespace nnsl::npu
