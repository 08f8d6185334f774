// The passes that change the order of tensors' axes.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/passes.h"
#include "ops/concatenation.h"
#include "ops/rearrangement.h"
#include "ops/reduction.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

constexpr Op kComputedInNhwc[]{
    Op::AVERAGE_POOL_2D, Op::CONV_2D,     Op::DEPTHWISE_CONV_2D, Op::GROUPED_CONV_2D,
    Op::L2_POOL_2D,      Op::MAX_POOL_2D, Op::RESIZE_BILINEAR,   Op::TRANSPOSE_CONV_2D,
};
// These have NCHW kernels too. But with many channels they move longer runs in NHWC, and their
// transposes cancel those of the layers around them.
constexpr Op kQuickerInNhwc[]{Op::BATCH_TO_SPACE_ND, Op::DEPTH_TO_SPACE,
                              Op::RESIZE_NEAREST_NEIGHBOR, Op::SPACE_TO_BATCH_ND,
                              Op::SPACE_TO_DEPTH};
constexpr uint32_t kManyChannels = 16;

bool prefersNhwc(const Operands& op) {
  const auto isIn = [&](const auto& list) {
    return std::count(std::begin(list), std::end(list), op.type());
  };
  return isIn(kComputedInNhwc) ||
         (isIn(kQuickerInNhwc) && std::min(op.in(0).shape[1], op.out().shape[1]) >= kManyChannels);
}

// An order lists, for each axis of a transpose's output, the input's axis that it comes from.
Shape reordered(const Shape& shape, const Shape& order) {
  Shape result;
  for (const uint32_t axis : order) result.append(shape[axis]);
  return result;
}

Shape inverseOf(const Shape& order) {
  Shape inverse = order;
  for (uint32_t axis = 0; axis < order.rank(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

// Whether a transpose moves only axes of size 1, and so no element.
bool movesNothing(const Shape& shape, const Shape& order) {
  uint32_t latest = 0;
  for (const uint32_t axis : order) {
    if (shape[axis] == 1) continue;
    if (axis < latest) return false;
    latest = axis;
  }
  return true;
}

Operation transposeOf(Schedule& schedule, uint32_t input, const Shape& order, uint32_t output) {
  if (movesNothing(schedule.tensors[input].shape, order)) return {Op::RESHAPE, {input}, {output}};
  const uint32_t list = schedule.addIntegers({order.rank()}, {order.begin(), order.end()});
  return {Op::TRANSPOSE, {input, list}, {output}};
}

uint32_t addReordered(Schedule& schedule, uint32_t index, const Shape& order) {
  Tensor tensor = schedule.tensors[index];
  tensor.shape = reordered(tensor.shape, order);
  return schedule.addTensor(tensor);
}

// Goes through the steps in order, and remembers which tensors are transposes of others. A step
// that reads those can often read the others instead, and transpose its own output.
class TransposeMover {
 public:
  explicit TransposeMover(Schedule& schedule)
      : schedule_(schedule), isNeeded_(schedule.tensors.size()) {
    for (const ScheduleStep& step : schedule.steps) {
      if (step.isPlain && mayPass(schedule.operandsOf(step))) continue;
      for (const uint32_t input : step.operation->inputs) isNeeded_[input] = true;
    }
    for (const uint32_t output : schedule.model().outputs()) isNeeded_[output] = true;
  }

  void visit(ScheduleStep& step) {
    const Operands op = schedule_.operandsOf(step);
    if (op.type() == Op::TRANSPOSE) return merge(step);
    if (sources_.empty() || !mayPass(op)) return;
    if (op.type() == Op::MEAN) return passMean(step);
    const size_t count = op.type() == Op::CONCATENATION ? op.inputCount() - 1
                         : op.type() == Op::PAD         ? 1
                                                        : dataInputCount(op);
    if (const auto order = sharedOrder(op, count)) pass(step, count, *order);
  }

 private:
  // A tensor is the transpose of `tensor` by `order`.
  struct Source {
    uint32_t tensor;
    Shape order;
  };

  static bool mayPass(const Operands& op) {
    const Op type = op.type();
    return type == Op::TRANSPOSE || type == Op::CONCATENATION || type == Op::PAD ||
           type == Op::MEAN || (isElementwise(op) && !op.in(0).channels);
  }

  const Source* sourceOf(uint32_t index) const {
    const auto found = sources_.find(index);
    return found == sources_.end() ? nullptr : &found->second;
  }

  void merge(ScheduleStep& step) {
    Source source{step.operation->inputs[0], *decodeTranspose(schedule_.operandsOf(step))};
    if (const Source* earlier = sourceOf(source.tensor))
      source = {earlier->tensor, reordered(earlier->order, source.order)};
    const uint32_t output = step.operation->outputs[0];
    schedule_.rewrite(step) = transposeOf(schedule_, source.tensor, source.order, output);
    if (!std::is_sorted(source.order.begin(), source.order.end())) sources_[output] = source;
  }

  // Returns the order by which all of the first `count` inputs are transposed, apart from constants
  // and scalars, if moving the transposes behind the operation saves work.
  std::optional<Shape> sharedOrder(const Operands& op, size_t count) const {
    std::optional<Shape> order;
    size_t savedBytes = 0;
    for (size_t position = 0; position < count; ++position) {
      const uint32_t index = op.operation().inputs[position];
      const Source* const source = sourceOf(index);
      if (!source && (op.in(position).data || op.in(position).count() == 1)) continue;
      if (!source || (order && *order != source->order)) return std::nullopt;
      order = source->order;
      if (!isNeeded_[index]) savedBytes += op.in(position).byteSize();
    }
    // The output may be somewhat larger, as a padded one is.
    const bool pays = 2 * savedBytes >= op.out().byteSize();
    return pays && order->rank() == op.out().shape.rank() ? order : std::nullopt;
  }

  void pass(ScheduleStep& step, size_t count, const Shape& order) {
    const Shape inverse = inverseOf(order);
    const Op type = step.operation->type;
    const uint32_t axis =
        type == Op::CONCATENATION ? decodeConcatenation(schedule_.operandsOf(step))->axis : 0;
    Operation& operation = schedule_.rewrite(step);
    for (size_t position = 0; position < count; ++position) {
      uint32_t& input = operation.inputs[position];
      if (const Source* source = sourceOf(input)) {
        input = source->tensor;
      } else if (schedule_.tensors[input].count() > 1) {
        input = transposedConstant(input, inverse);
      }
    }
    if (type == Op::CONCATENATION)
      operation.inputs.back() = schedule_.addScalar(OperandType::INT32, order[axis]);
    if (type == Op::PAD) {
      const int32_t* const given = schedule_.tensors[operation.inputs[1]].read<int32_t>();
      std::vector<int32_t> margins;
      for (const uint32_t from : inverse)
        margins.insert(margins.end(), &given[2 * from], &given[2 * from + 2]);
      operation.inputs[1] = schedule_.addIntegers({order.rank(), 2}, margins);
    }
    const uint32_t output = operation.outputs[0];
    operation.outputs[0] = addReordered(schedule_, output, inverse);
    schedule_.insertAfter(transposeOf(schedule_, operation.outputs[0], order, output));
    sources_[output] = {operation.outputs[0], order};
  }

  // The steps that this inserts are folded later.
  uint32_t transposedConstant(uint32_t index, const Shape& order) {
    Tensor full = schedule_.tensors[index];
    const Shape given = full.shape;
    full.shape = {};
    while (full.shape.rank() + given.rank() < order.rank()) full.shape.append(1);
    for (const uint32_t size : given) full.shape.append(size);
    const uint32_t reshaped = schedule_.addTensor(full);
    const uint32_t result = addReordered(schedule_, reshaped, order);
    schedule_.insertBefore({Op::RESHAPE, {index}, {reshaped}});
    schedule_.insertBefore(transposeOf(schedule_, reshaped, order, result));
    return result;
  }

  // A mean needs no transpose at all if the axes that remain keep their order.
  void passMean(ScheduleStep& step) {
    const Source* const source = sourceOf(step.operation->inputs[0]);
    if (!source) return;
    const Shape order = source->order;
    const AxisSet axes = decodeReduction(schedule_.operandsOf(step))->axes;
    Tensor kept = schedule_.operandsOf(step).out();
    const bool keepsAxes = kept.shape.rank() == order.rank();
    kept.shape = schedule_.tensors[source->tensor].shape;
    std::vector<int32_t> list;
    for (uint32_t axis = 0; axis < order.rank(); ++axis) {
      if (!axes[axis]) continue;
      kept.shape[order[axis]] = 1;
      list.push_back(order[axis]);
    }
    if (list.empty() || !movesNothing(kept.shape, order)) return;
    Operation& operation = schedule_.rewrite(step);
    const uint32_t output = operation.outputs[0], result = schedule_.addTensor(kept);
    operation.inputs[0] = source->tensor;
    operation.inputs[1] = schedule_.addIntegers({uint32_t(list.size())}, list);
    operation.outputs[0] = result;
    schedule_.insertAfter({Op::RESHAPE, {result}, {output}});
    if (keepsAxes) sources_[output] = {result, order};
  }

  Schedule& schedule_;
  // Whether a tensor must exist in its own layout, whatever is moved.
  std::vector<bool> isNeeded_;
  std::unordered_map<uint32_t, Source> sources_;
};

void removeUnreadCopies(Schedule& schedule) {
  std::vector<uint32_t> readers = schedule.countReaders();
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend(); ++step) {
    const Operation& operation = *step->operation;
    const bool isCopy = operation.type == Op::TRANSPOSE || operation.type == Op::RESHAPE;
    if (!step->isPlain || !isCopy || readers[operation.outputs[0]] > 0) continue;
    --readers[operation.inputs[0]];
    step->operation = nullptr;
  }
  schedule.removeSteps([](const ScheduleStep& step) { return step.operation == nullptr; });
}

}  // namespace

void moveChannelsLast(Schedule& schedule) {
  const Shape toLast{0, 2, 3, 1}, toFirst{0, 3, 1, 2};
  std::unordered_map<uint32_t, uint32_t> moved;
  schedule.rewriteSteps([&](ScheduleStep& step) {
    const Operands op = schedule.operandsOf(step);
    if (!prefersNhwc(op)) return;
    // In each of these operations, the layout is the first boolean input.
    size_t flag = 0;
    while (flag < op.inputCount() && op.in(flag).type != OperandType::BOOL) ++flag;
    if (!op.flag(flag)) return;
    // The implicit form of a transposed convolution lists the output's dimensions.
    const bool listsShape = op.type() == Op::TRANSPOSE_CONV_2D && isTensor(op.in(3).type);
    const int32_t* const sizes = op.in(listsShape ? 3 : 0).read<int32_t>();
    Operation& operation = schedule.rewrite(step);
    if (listsShape)
      operation.inputs[3] = schedule.addIntegers({4}, {sizes[0], sizes[2], sizes[3], sizes[1]});
    operation.inputs[flag] = schedule.addScalar(OperandType::BOOL, false);
    const uint32_t input = operation.inputs[0], output = operation.outputs[0];
    const auto transpose = [&](uint32_t from, const Shape& order, uint32_t to) {
      return Operation{
          Op::TRANSPOSE, {from, schedule.addIntegers({4}, {order.begin(), order.end()})}, {to}};
    };
    const auto [entry, isNew] = moved.try_emplace(input);
    if (isNew) {
      entry->second = addReordered(schedule, input, toLast);
      schedule.insertBefore(transpose(input, toLast, entry->second));
    }
    operation.inputs[0] = entry->second;
    operation.outputs[0] = addReordered(schedule, output, toLast);
    schedule.insertAfter(transpose(operation.outputs[0], toFirst, output));
  });
}

void cancelTransposes(Schedule& schedule) {
  const auto isTranspose = [](const ScheduleStep& step) {
    return step.operation->type == Op::TRANSPOSE;
  };
  if (std::none_of(schedule.steps.begin(), schedule.steps.end(), isTranspose)) return;
  TransposeMover mover(schedule);
  schedule.rewriteSteps([&](ScheduleStep& step) { mover.visit(step); });
  removeUnreadCopies(schedule);
}

}  // namespace nnsl::cpu
