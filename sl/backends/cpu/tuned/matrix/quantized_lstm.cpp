// The kernel for QUANTIZED_LSTM and QUANTIZED_16BIT_LSTM. It runs the reference's time step, with
// packed weights and with tables for the activation functions.
#include "backends/cpu/reference/quantized_lstm.h"

#include <atomic>

#include "backends/cpu/reference/fixed_point.h"
#include "backends/cpu/tuned/matrix/kernels.h"
#include "backends/cpu/tuned/matrix/tiled_matrix.h"

namespace nnsl::cpu {
namespace {

// With a greater depth, a sum could overflow the loops' 32 bits.
constexpr size_t kMaxDepth = 1 << 15;

// Applies a function through a table that the whole process shares. Filling a table would take
// longer than the rest of a model's start, so each entry is computed at its first use. An entry of
// 0 counts as missing.
template <int32_t (*kFunction)(int32_t, int)>
void lookUp(Span<int32_t> values, int integerBits) {
  static std::atomic<int16_t> tables[kMostIntegerBits + 1][1 << 16];
  for (int32_t& value : values) {
    std::atomic<int16_t>& entry = tables[integerBits][uint16_t(value)];
    int16_t result = entry.load(std::memory_order_relaxed);
    if (result == 0) entry.store(result = kFunction(value, integerBits), std::memory_order_relaxed);
    value = result;
  }
}

size_t depthOf(const LstmMatrix& matrix) {
  return matrix.left->shape[1] + (matrix.right ? matrix.right->shape[1] : 0);
}

class TunedLstmStep : public TunedKernel, LstmArithmetic {
 public:
  TunedLstmStep(const LstmMatrices& matrices, const Machine& machine, WeightStore& store) {
    for (size_t index = 0; index < matrices.size(); ++index) {
      const Tensor* left = matrices[index].left;
      if (!left) continue;
      const size_t columns = left->shape[0];
      const TiledMatrix matrix(machine, matrices[index].vector, *left, columns, 1,
                               depthOf(matrices[index]));
      const uint8_t* packed = store.obtain<uint8_t>(matrix.packedBytes(), [&](uint8_t* target) {
        std::vector<uint8_t> joined;
        for (size_t column = 0; column < columns; ++column) {
          for (const Tensor* part : {matrices[index].left, matrices[index].right}) {
            if (!part) continue;
            const uint8_t* weights = part->read<uint8_t>() + column * part->shape[1];
            joined.insert(joined.end(), weights, weights + part->shape[1]);
          }
        }
        matrix.pack({joined.data(), nullptr}, target);
      });
      matrices_[index].emplace(
          Packed{matrix, packed, depthOf(matrices[index]), codingOf(matrices[index].vector)});
      scratchBytes_ = std::max(scratchBytes_, matrix.paddedRun() * matrix.loops().factorBytes);
    }
  }

  // The operands were checked when the model was compiled, so the step cannot fail.
  void run(const KernelCall& call) const override { (void)runQuantizedLstm(call, *this); }

 private:
  struct Packed {
    TiledMatrix layout;
    const uint8_t* data;
    size_t depth;
    ByteCoding inputCoding;
  };

  void multiply(size_t matrix, const uint8_t* vector, int64_t* sums,
                uint8_t* scratch) const override {
    static constexpr int32_t kUnusedRescaling[kMaxTileColumns]{};
    const auto& [layout, data, depth, coding] = *matrices_[matrix];
    layout.loops().packInputs(vector, depth, coding, scratch);
    const uint8_t* const start = scratch;
    const size_t offset = 0;
    int32_t rowTerms[kMaxLanes], ofTile[kMaxTileColumns];
    TileProduct product{};
    product.rows = {&start, 1, &offset, 1, layout.steps()};
    product.rowTerms = layout.findRowTerms(product.rows, rowTerms);
    product.epilogue.rescaling.mantissas = product.epilogue.rescaling.exponents = kUnusedRescaling;
    product.epilogue.keepsSums = true;
    product.output = reinterpret_cast<uint8_t*>(ofTile);
    for (size_t index = 0; index < layout.tileCount(); ++index) {
      const TiledMatrix::Tile tile = layout.tile(index);
      layout.multiply(data + layout.packedOffset(tile), tile, product, nullptr);
      std::copy_n(ofTile, tile.columns, sums + tile.firstColumn);
    }
  }

  size_t scratchBytes() const override { return scratchBytes_; }
  void logistic(Span<int32_t> values, int integerBits) const override {
    lookUp<fixedLogistic>(values, integerBits);
  }
  void tanh(Span<int32_t> values, int integerBits) const override {
    lookUp<fixedTanh>(values, integerBits);
  }

  std::array<std::optional<Packed>, std::tuple_size_v<LstmMatrices>> matrices_;
  size_t scratchBytes_ = 0;
};

}  // namespace

TunedKernelPtr tuneQuantizedLstm(const Operands& op, const Machine& machine, WeightStore& store) {
  const auto matrices = matricesOfQuantizedLstm(op);
  if (!matrices.ok()) return nullptr;
  for (const LstmMatrix& matrix : *matrices) {
    if (!matrix.left) continue;
    if (!matrix.left->data || (matrix.right && !matrix.right->data) || depthOf(matrix) > kMaxDepth)
      return nullptr;
  }
  return std::make_unique<TunedLstmStep>(*matrices, machine, store);
}

}  // namespace nnsl::cpu
