// The tuned kernels for the softmax and normalization operations, along any axis.
#include "ops/normalization.h"

#include "backends/cpu/reference/elements.h"
#include "backends/cpu/reference/indexing.h"
#include "backends/cpu/tuned/elements/kernels.h"
#include "backends/cpu/tuned/elements/line_mapper.h"
#include "ops/softmax.h"

namespace nnsl::cpu {
namespace {

using Op = OperationType;

// Intermediate results are computed in tiles of about this many elements.
constexpr size_t kTileElements = 2048;

// Normalizes 8-bit lines in floats. Those round as the reference's doubles do, except very near a
// tie. So each result is rounded twice, as if it were a little larger and a little smaller, and a
// line in which the two differ is computed again with the reference's arithmetic.
class ByteNormalization : public TunedKernel {
 public:
  ByteNormalization(const Operands& op, const LineConstants& constants, const LineShape& shape,
                    const Machine& machine)
      : machine_(machine), constants_(constants), mapper_(constants, machine), shape_(shape) {
    const size_t lines = std::max<size_t>(kTileElements / shape.size, 1);
    tile_ = {std::max<size_t>(lines / shape.inner, 1), shape.size,
             std::min(shape.inner, roundUp(lines, mapper_.width()))};
    if (tile_.inner < shape.inner) tile_.outer = 1;
    reading_.factor = op.in(0).scale;
    reading_.codings[0] = codingOf(op.in(0));
    // These bound the relative error of the float results.
    const float doubt = op.type() == Op::SOFTMAX ? 5e-6f + 1e-9f * shape.size : 5e-7f;
    for (size_t side = 0; side < 2; ++side) {
      writing_[side].factor = op.out().scale * (side ? 1 + doubt : 1 - doubt);
      writing_[side].bytes.coding = codingOf(op.out());
    }
  }

  void run(const KernelCall& call) const override {
    const size_t strips = roundUp(shape_.inner, tile_.inner) / tile_.inner;
    const size_t lastWidth = shape_.inner - (strips - 1) * tile_.inner;
    const size_t scratchBytes =
        room() * (2 * sizeof(float) + 2) +
        std::max(mapper_.scratchBytes(tile_), mapper_.scratchBytes({1, shape_.size, lastWidth}));
    uint8_t* const scratch = call.scratch<uint8_t>(scratchBytes * machine_.threads.size());
    machine_.forRanges(roundUp(shape_.outer, tile_.outer) / tile_.outer * strips,
                       8 * kElementWork * room(), [&](size_t first, size_t end, size_t thread) {
                         for (size_t tile = first; tile < end; ++tile) {
                           runTile(call, tile / strips * tile_.outer, tile % strips * tile_.inner,
                                   scratch + thread * scratchBytes);
                         }
                       });
  }

 private:
  size_t room() const { return roundUp(tile_.outer * tile_.size * tile_.inner, kCacheLine); }

  // A tile is either several whole slabs, or some columns of one.
  void runTile(const KernelCall& call, size_t slab, size_t column, uint8_t* scratch) const {
    const ElementLoops& loops = machine_.elements;
    const LineShape tile{std::min(tile_.outer, shape_.outer - slab), shape_.size,
                         std::min(tile_.inner, shape_.inner - column)};
    const size_t count = tile.outer * tile.size * tile.inner;
    const size_t start = slab * shape_.size * shape_.inner + column;
    uint8_t *const reals = scratch, *const results = reals + room() * sizeof(float);
    uint8_t *const high = results + room() * sizeof(float), *const low = high + room();
    const bool isStrip = tile.inner < shape_.inner;
    const ptrdiff_t wide = shape_.inner, narrow = tile.inner;
    const uint8_t* const source = call.in(0).read<uint8_t>() + start;
    uint8_t* const target = call.out().write<uint8_t>() + start;
    if (isStrip) loops.copy.plane({source, low, tile.size, 1, tile.inner, wide, 0, narrow, 0});
    loops.map({Map::Dequantize, reading_, reals, count, {{isStrip ? low : source}}});
    mapper_.run(tile, reals, results, low + room());
    loops.map({Map::Quantize, writing_[0], high, count, {{results}}});
    loops.map({Map::Quantize, writing_[1], low, count, {{results}}});
    loops.copy.plane(isStrip ? PlaneCopy{low, target, tile.size, 1, tile.inner, narrow, 0, wide, 0}
                             : PlaneCopy{low, target, 1, 1, count, 0, 0, 0, 0});
    if (std::memcmp(low, high, count) == 0) return;
    for (size_t index = 0; index < count; ++index) {
      if (low[index] == high[index]) continue;
      const size_t outer = index / tile.inner / tile.size, inner = index % tile.inner;
      computeExactly(call,
                     {start + outer * tile.size * shape_.inner + inner, shape_.inner, tile.size});
      for (size_t step = 0; step < tile.size; ++step) {
        const size_t place = (outer * tile.size + step) * tile.inner + inner;
        low[place] = high[place];
      }
    }
  }

  void computeExactly(const KernelCall& call, const Line& line) const {
    const auto at = [&](size_t step) -> double { return load(call.in(0), line[step]); };
    double largest = -INFINITY, sum = 0;
    if (call.type() == Op::L2_NORMALIZATION) {
      for (size_t step = 0; step < line.size; ++step) sum += at(step) * at(step);
      const double length = std::max<double>(std::sqrt(sum), constants_.epsilon);
      for (size_t step = 0; step < line.size; ++step)
        store(call.out(), line[step], at(step) / length);
      return;
    }
    for (size_t step = 0; step < line.size; ++step) largest = std::max(largest, at(step));
    const auto power = [&](size_t step) {
      return std::exp((at(step) - largest) * constants_.gain);
    };
    for (size_t step = 0; step < line.size; ++step) sum += power(step);
    for (size_t step = 0; step < line.size; ++step)
      store(call.out(), line[step], power(step) / sum);
  }

  Machine machine_;
  LineConstants constants_;
  LineMapper mapper_;
  LineShape shape_, tile_;
  MapConstants reading_, writing_[2];
};

// Each slab's squares are laid out with zeros on both sides. The sum over a window is then a sum of
// shifted copies of the whole tile, whatever the axis.
class LocalResponseNormalization : public TunedKernel {
 public:
  LocalResponseNormalization(const Operands& op, const Machine& machine)
      : machine_(machine),
        op_(*decodeLocalResponse(op)),
        shape_(LineShape::along(op.in(0).shape, op_.axis)),
        radius_(std::min<size_t>(op_.radius, shape_.size - 1)),
        slab_(shape_.size * shape_.inner),
        margin_(radius_ * shape_.inner),
        slabsAtOnce_(std::max<size_t>(kTileElements / (slab_ + margin_), 1)) {}

  void run(const KernelCall& call) const override {
    const size_t room = roundUp(slabsAtOnce_ * (slab_ + margin_) + margin_, kMaxBatch);
    float* const scratch = call.scratch<float>(2 * room * machine_.threads.size());
    machine_.forRanges(shape_.outer, slab_ * (2 * radius_ + 8) * kElementWork,
                       [&](size_t first, size_t end, size_t thread) {
                         float* const squares = scratch + 2 * room * thread;
                         for (; first < end; first += slabsAtOnce_) {
                           runSlabs(call.in(0).read<float>() + first * slab_,
                                    call.out().write<float>() + first * slab_,
                                    std::min(slabsAtOnce_, end - first), squares, squares + room);
                         }
                       });
  }

 private:
  void runSlabs(const float* input, float* output, size_t slabs, float* squares,
                float* sums) const {
    const MapConstants none;
    size_t count = slabs * (slab_ + margin_) + margin_;
    const auto apply = [&](Map map, float* target, MapInput a, MapInput b = {}, MapInput c = {}) {
      machine_.elements.map({map, none, target, count, {a, b, c}});
    };
    const auto copySlabs = [&](const float* from, size_t fromStep, float* to, size_t toStep) {
      machine_.elements.copy.plane({reinterpret_cast<const uint8_t*>(from),
                                    reinterpret_cast<uint8_t*>(to), slabs, 1, slab_ * sizeof(float),
                                    ptrdiff_t(fromStep * sizeof(float)), 0,
                                    ptrdiff_t(toStep * sizeof(float)), 0});
    };
    std::fill_n(squares, count, 0.0f);
    copySlabs(input, slab_, squares + margin_, slab_ + margin_);
    apply(Map::Multiply, squares, {squares}, {squares});
    count -= 2 * margin_;
    const float* total = squares;
    for (size_t shift = 1; shift <= 2 * radius_; ++shift, total = sums)
      apply(Map::Add, sums, {total}, {squares + shift * shape_.inner});
    copySlabs(total, slab_ + margin_, output, slab_);
    count = slabs * slab_;
    float alpha[kMaxBatch], bias[kMaxBatch], beta[kMaxBatch];
    std::fill_n(alpha, kMaxBatch, op_.alpha);
    std::fill_n(bias, kMaxBatch, op_.bias);
    std::fill_n(beta, kMaxBatch, -op_.beta);
    apply(Map::MultiplyAdd, sums, {output}, {alpha, 0}, {bias, 0});
    // Nearly every model has one of these two exponents.
    if (op_.beta == 0.5f || op_.beta == 0.75f) {
      apply(Map::Rsqrt, sums, {sums});
    } else {
      apply(Map::Power, sums, {sums}, {beta, 0});
    }
    if (op_.beta == 0.75f) {
      apply(Map::Sqrt, squares, {sums});
      apply(Map::Multiply, sums, {sums}, {squares});
    }
    apply(Map::Multiply, output, {input}, {sums});
  }

  Machine machine_;
  LocalResponse op_;
  LineShape shape_;
  // A slab has `slab_` elements, and `margin_` zeros lie between two slabs.
  size_t radius_, slab_, margin_, slabsAtOnce_;
};

}  // namespace

TunedKernelPtr tuneNormalization(const Operands& op, const Machine& machine) {
  const Tensor& input = op.in(0);
  LineConstants constants{LineFunction::Softmax};
  LineShape shape;
  if (op.type() == Op::INSTANCE_NORMALIZATION) {
    const auto [image, gamma, beta, epsilon] = decodeInstanceNormalization(op);
    constants = {LineFunction::Standardize, 0, gamma, beta, epsilon};
    const size_t pixels = size_t{image.height} * image.width;
    shape = image.nchw ? LineShape{size_t{image.batches} * image.channels, pixels, 1}
                       : LineShape{image.batches, pixels, image.channels};
  } else if (op.type() == Op::L2_NORMALIZATION) {
    constants = {LineFunction::UnitLength, 0, 1, 0, isQuant8(input.type) ? input.scale : 1e-6f};
    shape = LineShape::along(input.shape, *decodeL2Normalization(op));
  } else {
    if (op.type() == Op::LOG_SOFTMAX) constants.function = LineFunction::LogSoftmax;
    constants.gain = decodeSoftmax(op)->beta;
    shape = LineShape::along(input.shape, decodeSoftmax(op)->axis);
  }
  if (isQuant8(input.type))
    return std::make_unique<ByteNormalization>(op, constants, shape, machine);
  if (!types::kFloat32.contains(input.type)) return nullptr;
  const auto run = [=, mapper = LineMapper(constants, machine)](const KernelCall& call) {
    mapper.runInParallel(
        shape, call.in(0).read<uint8_t>(), call.out().write<uint8_t>(),
        call.scratch<uint8_t>(mapper.scratchBytes(shape) * machine.threads.size()));
  };
  // Only the softmax of rows never reads an element again after it has written its result.
  return kernelOf(run, op.type() == Op::SOFTMAX && shape.inner == 1);
}

TunedKernelPtr tuneLocalResponse(const Operands& op, const Machine& machine) {
  if (!types::kFloat32.contains(op.in(0).type)) return nullptr;
  return std::make_unique<LocalResponseNormalization>(op, machine);
}

}  // namespace nnsl::cpu
