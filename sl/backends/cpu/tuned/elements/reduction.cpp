// The tuned kernels for MEAN, the REDUCE operations, ARGMAX and ARGMIN.
#include "ops/reduction.h"

#include "backends/cpu/quantized.h"
#include "backends/cpu/tuned/elements/kernels.h"
#include "backends/cpu/tuned/elements/line_mapper.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// Returns what the stored values are XORed with, so that the wanted extreme becomes the maximum.
uint32_t flipFor(const Tensor& input, bool seeksMinimum) {
  if (types::kFloat.contains(input.type)) return seeksMinimum ? 0x80000000 : 0;
  if (types::kInt32.contains(input.type)) return seeksMinimum ? UINT32_MAX : 0;
  return (isQuant8(input.type) ? codingOf(input).flip : 0) ^ (seeksMinimum ? UINT8_MAX : 0);
}

LineConstants reducerOf(const Operands& op) {
  const bool isBytes = elementSize(op.in(0).type) == 1;
  if (op.type() == Op::REDUCE_PROD) return {LineFunction::Product};
  if (op.type() == Op::MEAN || op.type() == Op::REDUCE_SUM)
    return {isBytes ? LineFunction::SumOfBytes : LineFunction::SumOfFloats,
            flipFor(op.in(0), false)};
  return {isBytes ? LineFunction::MaximumOfBytes : LineFunction::MaximumOfFloats,
          flipFor(op.in(0), op.type() == Op::REDUCE_MIN || op.type() == Op::REDUCE_ALL)};
}

// Reduces one run of adjacent axes at a time, starting with the innermost.
class Reducer : public TunedKernel {
 public:
  Reducer(const Operands& op, const Machine& machine)
      : machine_(machine), count_(op.in(0).count() / op.out().count()) {
    const Shape& shape = op.in(0).shape;
    const AxisSet axes = decodeReduction(op)->axes;
    LineConstants constants = reducerOf(op);
    constants.readsHalves = types::kFloat16.contains(op.in(0).type);
    size_t size = 1, inner = 1;
    for (uint32_t axis = shape.rank(); axis-- > 0;) {
      if (axes[axis]) size *= shape[axis];
      if (axes[axis] || shape[axis] == 1) continue;
      if (size > 1) addPasses(constants, {shape.count(0, axis + 1), size, inner});
      size = 1;
      inner *= shape[axis];
    }
    if (size > 1 || passes_.empty()) addPasses(constants, {1, size, inner});
    if (op.type() != Op::MEAN || !isQuant8(op.out().type)) return;
    const Multiplier multiplier = QuantizedMean(op, count_).multiplier();
    rescaling_.multipliers[1] = {multiplier.mantissa, multiplier.exponent};
    rescaling_.bytes.coding = codingOf(op.out());
  }

  void run(const KernelCall& call) const override {
    uint8_t* const results =
        call.scratch<uint8_t>(2 * resultBytes_ + scratchBytes_ * machine_.threads.size());
    const bool isConverted = elementSize(call.out().type) != passes_.back().mapper.targetSize();
    const uint8_t* source = call.in(0).read<uint8_t>();
    uint8_t* target = nullptr;
    for (size_t number = 0; number < passes_.size(); ++number, source = target) {
      const bool isOutput = number + 1 == passes_.size() && !isConverted;
      target = isOutput ? call.out().write<uint8_t>() : results + number % 2 * resultBytes_;
      runPass(passes_[number], source, target, results + 2 * resultBytes_);
    }
    finish(call, target);
  }

 private:
  // Long lines are first reduced in `chunks` pieces each. A piece stays in the cache while its
  // columns are read, and the pieces give several threads something to do.
  struct Pass {
    LineMapper mapper;
    LineShape shape;
    size_t chunks;
  };

  void addPasses(LineConstants& constants, LineShape shape) {
    constexpr size_t kChunkElements = 4096, kFewestRows = 64;
    do {
      const LineMapper mapper(constants, machine_);
      // A row is read only once, so its pieces need only be short enough for a sum of bytes.
      const size_t ofRow = constants.function == LineFunction::SumOfBytes
                               ? (kMaxByteSum - 1) * mapper.width()
                               : 8 * kChunkElements;
      const size_t rows =
          shape.inner == 1 ? ofRow : std::max(kChunkElements / shape.inner, kFewestRows);
      const size_t longest = shape.inner < mapper.width() ? rows : std::min(rows, kMaxByteSum);
      // A part of a product could overflow a float although the whole does not.
      const size_t chunks =
          constants.function == LineFunction::Product ? 1 : roundUp(shape.size, longest) / longest;
      passes_.push_back({mapper, shape, chunks});
      for (const size_t size : {shape.size / chunks, roundUp(shape.size, chunks) / chunks})
        scratchBytes_ = std::max(scratchBytes_, mapper.scratchBytes({1, size, shape.inner}));
      shape.size = chunks;
      resultBytes_ =
          std::max(resultBytes_,
                   roundUp(shape.outer * chunks * shape.inner * mapper.targetSize(), kCacheLine));
      constants.readsHalves = false;
      if (constants.function == LineFunction::SumOfBytes) constants = {LineFunction::SumOfInts};
    } while (shape.size > 1);
  }

  void runPass(const Pass& pass, const uint8_t* source, uint8_t* target, uint8_t* scratch) const {
    const LineMapper& mapper = pass.mapper;
    const size_t size = pass.shape.size, inner = pass.shape.inner, chunks = pass.chunks;
    if (chunks == 1) return mapper.runInParallel(pass.shape, source, target, scratch);
    const auto firstRow = [&](size_t piece) -> size_t { return uint64_t{piece} * size / chunks; };
    machine_.forRanges(pass.shape.outer * chunks, size / chunks * inner * mapper.sourceSize(),
                       [&](size_t first, size_t end, size_t thread) {
                         for (size_t piece = first; piece < end; ++piece) {
                           mapper.run({1, firstRow(piece + 1) - firstRow(piece), inner},
                                      source + firstRow(piece) * inner * mapper.sourceSize(),
                                      target + piece * inner * mapper.targetSize(),
                                      scratch + thread * scratchBytes_);
                         }
                       });
  }

  // Turns sums into means, and the results into the output's type.
  void finish(const KernelCall& call, uint8_t* results) const {
    const Tensor& output = call.out();
    const auto apply = [&](Map map, void* target, auto operand) {
      decltype(operand) copies[kMaxBatch];
      std::fill_n(copies, kMaxBatch, operand);
      machine_.elements.map({map, rescaling_, target, output.count(), {{results}, {copies, 0}}});
    };
    if (types::kBool.contains(output.type)) return apply(Map::Truth, results, 0);
    if (call.type() == Op::MEAN && !isQuant8(output.type))
      apply(Map::Divide, results, float(count_));
    if (types::kFloat16.contains(output.type)) apply(Map::FloatsToHalves, output.data, 0);
    if (call.type() != Op::MEAN || !isQuant8(output.type)) return;
    apply(Map::SubtractInts, results, int32_t(count_ * codingOf(call.in(0)).zeroPoint));
    apply(Map::Rescale, output.data, 0);
  }

  Machine machine_;
  // The number of inputs for each output.
  size_t count_;
  std::vector<Pass> passes_;
  size_t resultBytes_ = 0, scratchBytes_ = 0;
  MapConstants rescaling_;
};

}  // namespace

TunedKernelPtr tuneReduction(const Operands& op, const Machine& machine) {
  const Tensor& input = op.in(0);
  const bool overflows = op.type() == Op::MEAN && isQuant8(input.type) &&
                         input.count() / op.out().count() > INT32_MAX / UINT8_MAX;
  if ((types::kFloat16.contains(input.type) && op.type() == Op::REDUCE_PROD) || overflows)
    return nullptr;
  return std::make_unique<Reducer>(op, machine);
}

TunedKernelPtr tuneArgExtreme(const Operands& op, const Machine& machine) {
  const Tensor& input = op.in(0);
  const LineShape shape = LineShape::along(input.shape, *decodeArgExtreme(op));
  if (types::kFloat16.contains(input.type) || shape.size > INT32_MAX - kMaxBatch) return nullptr;
  LineFunction function =
      types::kInt32.contains(input.type) ? LineFunction::PlaceOfInt : LineFunction::PlaceOfFloat;
  if (isQuant8(input.type))
    function =
        shape.size <= kMaxByteSum ? LineFunction::PlaceOfByteInFew : LineFunction::PlaceOfByte;
  const LineMapper mapper({function, flipFor(input, op.type() == Op::ARGMIN)}, machine);
  return kernelOf([=](const KernelCall& call) {
    mapper.runInParallel(
        shape, call.in(0).read<uint8_t>(), call.out().write<uint8_t>(),
        call.scratch<uint8_t>(mapper.scratchBytes(shape) * machine.threads.size()));
  });
}

}  // namespace nnsl::cpu
