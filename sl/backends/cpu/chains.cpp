// Joins element-wise operations into chains, and chooses the kernel of each step.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/passes.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kNone = SIZE_MAX;

// A chain runs at the position of its last member, so it can grow only until some other step reads
// one of its results.
class ChainBuilder {
 public:
  explicit ChainBuilder(Schedule& schedule)
      : schedule_(schedule),
        readers_(schedule.countReaders()),
        openChainOf_(schedule.tensors.size(), kNone) {}

  // Must be called for each position in order.
  void visit(size_t position) {
    ScheduleStep& step = schedule_.steps[position];
    const Operands op = schedule_.operandsOf(step);
    const std::vector<uint32_t>& inputs = op.operation().inputs;
    const bool isMember = step.isPlain && (isElementwise(op) || continuesChain(op));
    for (const uint32_t input : inputs) {
      const size_t earlier = openChainOf_[input];
      if (earlier == kNone) continue;
      std::vector<const Operation*>& members = schedule_.steps[earlier].members;
      for (const Operation* member : members) openChainOf_[member->outputs[0]] = kNone;
      if (!isMember || schedule_.tensors[input].count() != op.out().count() ||
          step.members.size() + members.size() >= kMaxChainLength) {
        continue;
      }
      // A profile should not blame a reshape for the time of the chain that it ends.
      if (isReshape(op.type())) step.origin = schedule_.steps[earlier].origin;
      step.members.insert(step.members.end(), members.begin(), members.end());
      schedule_.steps[earlier].operation = nullptr;
      std::vector<const Operation*>().swap(members);
    }
    if (!isMember) return;
    step.members.push_back(step.operation);
    for (const Operation* member : step.members) openChainOf_[member->outputs[0]] = position;
  }

  // Gives a chain's step the operation that stands for it as a whole.
  void summarize(ScheduleStep& step) {
    std::vector<uint32_t> inputs, results;
    const auto has = [](const std::vector<uint32_t>& list, uint32_t index) {
      return std::find(list.begin(), list.end(), index) != list.end();
    };
    std::vector<uint32_t> readInside;
    for (const Operation* member : step.members) {
      const size_t count = dataInputCount({schedule_.tensors, *member});
      for (const uint32_t input : Span(member->inputs.data(), count)) {
        readInside.push_back(input);
        if (!has(results, input) && !has(inputs, input)) inputs.push_back(input);
      }
      results.push_back(member->outputs[0]);
    }
    Operation& whole = schedule_.rewrite(step);
    whole.inputs = std::move(inputs);
    whole.outputs.clear();
    for (const uint32_t result : results) {
      const size_t inside = std::count(readInside.begin(), readInside.end(), result);
      if (readers_[result] > inside || result == results.back()) whole.outputs.push_back(result);
    }
  }

 private:
  // A reshape can be skipped within a chain, since the members go by flat indexes.
  bool continuesChain(const Operands& op) const {
    const uint32_t input = op.operation().inputs[0];
    return isReshape(op.type()) && readers_[input] == 1 && openChainOf_[input] != kNone &&
           schedule_.steps[openChainOf_[input]].members.size() < kMaxChainLength;
  }

  Schedule& schedule_;
  std::vector<uint32_t> readers_;
  // For each result of a chain that can still grow, this has the position of the chain's step.
  std::vector<size_t> openChainOf_;
};

class KernelChooser {
 public:
  KernelChooser(Schedule& schedule, const Tuner& tuner, Leeway leeway, WeightStore& weights)
      : schedule_(schedule),
        tuner_(tuner),
        leeway_(leeway),
        weights_(weights),
        readers_(schedule.countReaders()),
        writer_(schedule.tensors.size(), kNone) {
    for (uint32_t index = 0; index < readers_.size(); ++index) {
      if (readers_[index] == 0 && !isParameter(index)) schedule.releaseConstant(index);
    }
  }

  // Must be called for each position in order.
  void visit(size_t position) {
    ScheduleStep& step = schedule_.steps[position];
    schedule_.computeWeights(step, tuner_);
    if (!step.members.empty()) {
      std::vector<Operands> members;
      for (const Operation* member : step.members) members.emplace_back(schedule_.tensors, *member);
      const ChainGraph graph{members, *step.operation};
      if (appendToProducer(graph, position)) return;
      step.tuned = tuner_.tuneChain(graph);
    } else if (step.isPlain) {
      step.tuned = tuner_.tune(schedule_.operandsOf(step), weights_, leeway_);
      releasePackedConstants(step);
      prependProducer(step);
    }
    for (const uint32_t output : step.operation->outputs) writer_[output] = position;
  }

 private:
  // A chain does not list its members' parameters among its inputs. Those are all scalars.
  bool isParameter(uint32_t index) const { return !isTensor(schedule_.tensors[index].type); }

  // Returns the positions of the reshapes through which a tensor comes, followed by that of the
  // step that computes it. Returns none if anything else reads it on that way, or, unless
  // `allowsChain`, if that step already runs a chain.
  std::vector<size_t> traceBack(uint32_t index, bool allowsChain = false) const {
    constexpr size_t kMostSteps = 4;
    std::vector<size_t> positions;
    while (writer_[index] != kNone && readers_[index] == 1 && positions.size() < kMostSteps) {
      const ScheduleStep& step = schedule_.steps[positions.emplace_back(writer_[index])];
      if (!step.tuned || !step.members.empty() || (step.hasOutputChain && !allowsChain) ||
          step.operation->outputs.size() > 1)
        break;
      if (!isReshape(step.operation->type)) return positions;
      index = step.operation->inputs[0];
    }
    return {};
  }

  // Hands the chain at `position` to a kernel that computes one of its inputs. If the chain's other
  // inputs are not ready by then, that kernel moves down to the chain.
  bool appendToProducer(const ChainGraph& graph, size_t position) {
    const Operation& whole = graph.whole;
    const Tensor& output = schedule_.tensors[whole.outputs[0]];
    if (whole.outputs.size() > 1) return false;
    // The inputs that steps write, with the latest first.
    std::vector<uint32_t> written;
    std::copy_if(whole.inputs.begin(), whole.inputs.end(), std::back_inserter(written),
                 [&](uint32_t input) { return writer_[input] != kNone; });
    std::sort(written.begin(), written.end(),
              [&](uint32_t a, uint32_t b) { return writer_[a] > writer_[b]; });
    for (const uint32_t link : written) {
      const Tensor& input = schedule_.tensors[link];
      const std::vector<size_t> way = traceBack(link);
      if (way.empty() || input.count() != output.count() || input.byteSize() != output.byteSize())
        continue;
      ScheduleStep& producer = schedule_.steps[way.back()];
      const bool moves = std::any_of(written.begin(), written.end(), [&](uint32_t other) {
        return other != link && writer_[other] > way.back();
      });
      // Moving keeps the kernel's input alive in place of its output, which must not cost much.
      if (moves && schedule_.operandsOf(producer).in(0).byteSize() > 2 * output.byteSize())
        continue;
      auto chain = tuner_.tuneOutputChain(graph, link);
      if (!producer.tuned->append(chain)) continue;
      Operation& operation = schedule_.rewrite(producer);
      std::remove_copy(whole.inputs.begin(), whole.inputs.end(),
                       std::back_inserter(operation.inputs), link);
      operation.outputs = whole.outputs;
      producer.hasOutputChain = true;
      const size_t kept = writer_[operation.outputs[0]] = moves ? position : way.back();
      if (moves) schedule_.steps[position] = std::move(producer);
      for (const size_t gone : way) {
        if (gone != kept) schedule_.steps[gone].operation = nullptr;
      }
      if (!moves) schedule_.steps[position].operation = nullptr;
      return true;
    }
    return false;
  }

  // Offers a step the kernel that computes its first input, which then needs no memory.
  void prependProducer(ScheduleStep& step) {
    const std::vector<size_t> way = traceBack(step.operation->inputs[0], /*allowsChain=*/true);
    if (!step.tuned || way.size() != 1) return;
    ScheduleStep& producer = schedule_.steps[way[0]];
    const Operands op = schedule_.operandsOf(producer);
    for (size_t position = 1; position < op.inputCount(); ++position) {
      if (isTensor(op.in(position).type) && producer.tuned->readsInput(position)) return;
    }
    if (!step.tuned->prepend(producer.tuned)) return;
    schedule_.rewrite(step).inputs[0] = op.operation().inputs[0];
    producer.operation = nullptr;
  }

  void releasePackedConstants(const ScheduleStep& step) {
    const std::vector<uint32_t>& inputs = step.operation->inputs;
    for (size_t position = 0; step.tuned && position < inputs.size(); ++position) {
      const uint32_t index = inputs[position];
      const bool isPacked = schedule_.tensors[index].data && !step.tuned->readsInput(position);
      if (isPacked && --readers_[index] == 0) schedule_.releaseConstant(index);
    }
  }

  Schedule& schedule_;
  const Tuner& tuner_;
  Leeway leeway_;
  WeightStore& weights_;
  std::vector<uint32_t> readers_;
  // The position of the step that writes each tensor.
  std::vector<size_t> writer_;
};

bool isGone(const ScheduleStep& step) { return step.operation == nullptr; }

}  // namespace

void formChains(Schedule& schedule) {
  ChainBuilder builder(schedule);
  for (size_t position = 0; position < schedule.steps.size(); ++position) builder.visit(position);
  schedule.removeSteps(isGone);
  for (ScheduleStep& step : schedule.steps) {
    if (!step.members.empty()) builder.summarize(step);
  }
}

void chooseKernels(Schedule& schedule, const Tuner& tuner, Leeway leeway, WeightStore& weights) {
  KernelChooser chooser(schedule, tuner, leeway, weights);
  for (size_t position = 0; position < schedule.steps.size(); ++position) chooser.visit(position);
  schedule.removeSteps(isGone);
}

}  // namespace nnsl::cpu
