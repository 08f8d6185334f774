// The 8-bit product for 64-bit Arm with the i8mm extension. Its SMMLA multiplies two rows by two
// columns of eight int8 each, which is twice the work of SDOT.
#include "backends/cpu/tuned/matrix/isa/neon_dot.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kFactors = 8;

template <size_t kVectors>
constexpr size_t kMatrixRows = kVectors > 3 ? 6 : 8;

template <size_t kRows, size_t kVectors>
NNSL_INLINE void multiplyRowPairs(const TileProduct& tile,
                                  const Finisher<NeonDot, uint8_t, kVectors>& finisher,
                                  size_t first, size_t count) {
  // Each of these holds two columns of one row, and then the same two columns of the next row.
  int32x4_t squares[kRows / 2][2 * kVectors]{};
  const uint8_t* starts[kRows];
  findStarts(tile.rows, first, count, starts);
  const uint8_t* packed = tile.weights.data;
  const size_t* run = tile.rows.runOffsets;
  do {
    size_t offset = *run;
    const size_t end = offset + tile.rows.steps * kFactors;
    do {
      int8x16_t inputs[kRows / 2];
      NNSL_UNROLL for (size_t pair = 0; pair < kRows / 2; ++pair) inputs[pair] =
          vcombine_s8(loadWhole<int8x8_t>(starts[2 * pair] + offset),
                      loadWhole<int8x8_t>(starts[2 * pair + 1] + offset));
      NNSL_UNROLL for (size_t i = 0; i < 2 * kVectors; ++i, packed += 2 * kFactors) {
        const auto weights = loadWhole<int8x16_t>(packed);
        NNSL_UNROLL for (size_t pair = 0; pair < kRows / 2; ++pair) {
          asm volatile("smmla %0.4s, %1.16b, %2.16b"
                       : "+w"(squares[pair][i])
                       : "w"(inputs[pair]), "w"(weights));
        }
      }
    } while ((offset += kFactors) != end);
  } while (++run != tile.rows.runOffsets + tile.rows.runs);
  mapSums(squares, [](size_t, int32x4_t square) NNSL_LAMBDA { return opaque(square); });
  NeonDot::Ints sums[kRows][kVectors]{};
  startSums<NeonDot>(tile, first, count, sums);
  NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const auto left = int64x2_t(squares[row / 2][2 * v]),
                 right = int64x2_t(squares[row / 2][2 * v + 1]);
      sums[row][v] = addSums<NeonDot>(
          sums[row][v], NeonDot::Ints(row % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right)));
    }
  }
  finishRows(tile, finisher, first, count, sums);
}

template <size_t kVectors>
void multiplyTileByPairs(const TileProduct& arguments) {
  constexpr size_t kRows = kMatrixRows<kVectors>;
  const TileProduct tile = arguments;
  const Finisher<NeonDot, uint8_t, kVectors> finisher(tile.epilogue, 0);
  size_t row = 0;
  for (; row + 2 < tile.rows.count; row += kRows)
    multiplyRowPairs<kRows>(tile, finisher, row, lesser(kRows, tile.rows.count - row));
  if (row < tile.rows.count) multiplyRowPairs<2>(tile, finisher, row, tile.rows.count - row);
}

// Depthwise convolutions have no matrix to offer, so they keep SDOT.
constexpr LayerLoops byteLoops() {
  ProductLoops product{};
  product.lanes = NeonDot::kLanes;
  product.tileVectors = kMaxTileVectors;
  product.factors = kFactors;
  product.factorBytes = 1;
  forEachConstant(std::make_index_sequence<kMaxTileVectors>(), [&](auto index) {
    constexpr size_t kVectors = decltype(index)::value + 1;
    product.multiply[index] = multiplyTileByPairs<kVectors>;
    product.rowsAtOnce[index] = kMatrixRows<kVectors>;
  });
  product.packInputs = packInputs<NeonDot>;
  addByteProductLoops<NeonDot>(product);
  return {product, depthwisePixels<NeonDot, uint8_t>, poolPixels<NeonDot, uint8_t>};
}

constexpr LayerLoops kBytes = byteLoops();

}  // namespace

const MatrixLoops kNeonI8mmMatrix = matrixLoopsOf<NeonDot>(&kNeonFloatLoops, &kBytes);

}  // namespace nnsl::cpu
