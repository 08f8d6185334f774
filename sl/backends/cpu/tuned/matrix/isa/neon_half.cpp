// The product of float32 tensors in float16 arithmetic, for relaxed models on 64-bit Arm with the
// FP16 extension. It does twice as many multiplications in each instruction, on half the memory.
#include "backends/cpu/tuned/matrix/isa/neon.h"

namespace nnsl::cpu {
namespace {

constexpr size_t kHalfLanes = 8;
// A 16-bit lane can come only from the first 16 registers. With more rows, GCC fills those with
// sums, and copies an input before each multiplication.
constexpr size_t kHalfRows = 4;
// The rounding error of a float16 sum grows with its length. So after this many steps, it is added
// to a float32 sum and starts again.
constexpr size_t kStepsInHalves = 32;

void convertToHalves(const uint8_t* source, size_t count, ByteCoding, uint8_t* target) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4)
    storeWhole(target + 2 * i, vcvt_f16_f32(loadWhole<float32x4_t>(source + 4 * i)));
  for (; i < count; ++i) storeWhole<float16_t>(target + 2 * i, loadWhole<float>(source + 4 * i));
}

// This is assembly because GCC 12 copies the lane to a whole vector for the intrinsic.
template <size_t kLane>
NNSL_INLINE float16x8_t multiplyAddLane(float16x8_t sum, float16x8_t inputs, float16x8_t weights) {
  asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(inputs), "i"(kLane));
  return sum;
}

// Adds the products of the inputs from `offset` up to `end` to the sums, and advances `packed`.
template <size_t kRows, size_t kVectors>
NNSL_INLINE void addProducts(const uint8_t* const (&starts)[kRows], size_t offset, size_t end,
                             const uint8_t*& packed, float16x8_t (&sums)[kRows][kVectors]) {
  for (; offset + sizeof(float16x8_t) <= end; offset += sizeof(float16x8_t)) {
    float16x8_t inputs[kRows];
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) inputs[row] =
        loadWhole<float16x8_t>(starts[row] + offset);
    awaitLoads(inputs);
    forEachConstant(std::make_index_sequence<kHalfLanes>(), [&](auto lane) NNSL_LAMBDA {
      float16x8_t weights[kVectors];
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v, packed += sizeof(float16x8_t)) weights[v] =
          loadWhole<float16x8_t>(packed);
      awaitLoads(weights);
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) sums[row][v] =
            multiplyAddLane<decltype(lane)::value>(sums[row][v], inputs[row], weights[v]);
      }
    });
  }
  for (; offset < end; offset += sizeof(float16_t)) {
    NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v, packed += sizeof(float16x8_t)) {
      const auto weights = loadWhole<float16x8_t>(packed);
      NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) sums[row][v] =
          vfmaq_f16(sums[row][v], weights, vdupq_n_f16(loadWhole<float16_t>(starts[row] + offset)));
    }
  }
}

template <size_t kRows, size_t kVectors>
NNSL_INLINE void multiplyHalfRows(const TileProduct& tile, size_t first, size_t count) {
  NeonMatrix::Floats totals[kRows][2 * kVectors]{};
  startSums<NeonMatrix>(tile, first, count, totals);
  // The registers cannot hold the totals too, so this tells the compiler to keep them in memory.
  asm("" : : "r"(totals) : "memory");
  const uint8_t* starts[kRows];
  findStarts(tile.rows, first, count, starts);
  const uint8_t* packed = tile.weights.data;
  for (size_t run = 0, step = 0; run < tile.rows.runs;) {
    float16x8_t sums[kRows][kVectors]{};
    for (size_t room = kStepsInHalves; room > 0 && run < tile.rows.runs;) {
      const size_t steps = lesser(kStepsInHalves, tile.rows.steps - step);
      const size_t offset = tile.rows.runOffsets[run] + step * sizeof(float16_t);
      addProducts(starts, offset, offset + steps * sizeof(float16_t), packed, sums);
      room -= lesser(room, steps);
      step += steps;
      if (step == tile.rows.steps) step = 0, ++run;
    }
    NNSL_UNROLL for (size_t row = 0; row < kRows; ++row) {
      NNSL_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        totals[row][2 * v] += vcvt_f32_f16(vget_low_f16(sums[row][v]));
        totals[row][2 * v + 1] += vcvt_high_f32_f16(sums[row][v]);
      }
    }
    asm("" : : "r"(totals) : "memory");
  }
  finishRows(tile, Finisher<NeonMatrix, float, 2 * kVectors>(tile.epilogue, 0), first, count,
             totals);
}

template <size_t kVectors>
void multiplyHalfTile(const TileProduct& arguments) {
  const TileProduct tile = arguments;
  size_t row = 0;
  for (; row + 2 < tile.rows.count; row += kHalfRows)
    multiplyHalfRows<kHalfRows, kVectors>(tile, row, lesser(kHalfRows, tile.rows.count - row));
  for (; row < tile.rows.count; ++row) multiplyHalfRows<1, kVectors>(tile, row, 1);
}

constexpr ProductLoops halfLoops() {
  ProductLoops product{};
  product.lanes = kHalfLanes;
  product.tileVectors = 2;
  product.factors = 1;
  product.factorBytes = sizeof(float16_t);
  product.multiply[0] = multiplyHalfTile<1>;
  product.multiply[1] = multiplyHalfTile<2>;
  product.rowsAtOnce[0] = product.rowsAtOnce[1] = kHalfRows;
  product.packInputs = convertToHalves;
  return product;
}

}  // namespace

const ProductLoops kNeonHalfProduct = halfLoops();

}  // namespace nnsl::cpu
