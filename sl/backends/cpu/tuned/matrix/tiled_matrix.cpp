// Packs weights into tiles, and runs the product loops on them. Packing is most of a model's start
// time, and part of each execution where weights are not constant, so it moves 16 bytes at a time.
#include "backends/cpu/tuned/matrix/tiled_matrix.h"

#include "backends/cpu/tuned/loops/vectors.h"

namespace nnsl::cpu {
namespace {

using Bytes = uint8_t __attribute__((vector_size(16)));

// Interleaves the low or the high halves of two vectors, in units of `kUnit` bytes.
template <size_t kUnit, size_t kHalf, size_t... kByte>
NNSL_INLINE Bytes zip(Bytes a, Bytes b, std::index_sequence<kByte...>) {
  return __builtin_shufflevector(
      a, b, kByte / kUnit % 2 * 16 + kHalf * 8 + kByte / (2 * kUnit) * kUnit + kByte % kUnit...);
}

// Rearranges vectors so that they hold the first unit of each, then the second of each, and so on.
template <size_t kUnit, size_t kCount>
NNSL_INLINE void interleave(Bytes (&vectors)[kCount]) {
  NNSL_UNROLL for (size_t done = 1; done < kCount; done *= 2) {
    Bytes next[kCount];
    NNSL_UNROLL for (size_t i = 0; i < kCount / 2; ++i) {
      const Bytes a = vectors[i], b = vectors[i + kCount / 2];
      next[2 * i] = zip<kUnit, 0>(a, b, std::make_index_sequence<16>());
      next[2 * i + 1] = zip<kUnit, 1>(a, b, std::make_index_sequence<16>());
    }
    NNSL_UNROLL for (size_t i = 0; i < kCount; ++i) vectors[i] = next[i];
  }
}

// One run of the weights of one tile. Sizes are in bytes.
struct RunPacking {
  const uint8_t* source;
  // The distance from one column to the next, or for depth-major weights from one input to the
  // next.
  size_t sourceStep;
  size_t columns, paddedColumns, length;
  // The stored byte that stands for a weight of zero, and what is XORed into every byte.
  uint8_t padding, flip;
  uint8_t* target;
};

NNSL_INLINE Bytes loadPadded(const uint8_t* source, size_t count, uint8_t padding) {
  Bytes bytes = splat<Bytes>(padding);
  std::memcpy(&bytes, source, count);
  return bytes;
}

// Packs weights that are stored column by column. `kStep` is the size of one column's weights for
// one step. Columns past the last repeat it, and their results are never stored.
template <size_t kStep>
void packColumnMajor(const RunPacking run) {
  const size_t targetStep = run.paddedColumns * kStep;
  for (size_t column = 0; column < run.paddedColumns; column += 4) {
    const uint8_t* sources[4];
    for (size_t i = 0; i < 4; ++i)
      sources[i] = run.source + std::min(column + i, run.columns - 1) * run.sourceStep;
    uint8_t* target = run.target + column * kStep;
    const auto packSteps = [&](size_t steps, auto load) NNSL_LAMBDA {
      Bytes vectors[4];
      NNSL_UNROLL for (size_t i = 0; i < 4; ++i) vectors[i] = load(sources[i]) ^ run.flip;
      interleave<kStep>(vectors);
      NNSL_UNROLL for (size_t step = 0; step < 16 / kStep; ++step, target += targetStep) {
        if (step < steps)
          std::memcpy(target, reinterpret_cast<uint8_t*>(vectors) + 4 * kStep * step, 4 * kStep);
      }
    };
    size_t done = 0;
    for (; done + sizeof(Bytes) <= run.length; done += sizeof(Bytes)) {
      packSteps(16 / kStep,
                [&](const uint8_t* source) NNSL_LAMBDA { return loadWhole<Bytes>(source + done); });
    }
    if (done == run.length) continue;
    packSteps(roundUp(run.length - done, kStep) / kStep, [&](const uint8_t* source) NNSL_LAMBDA {
      return loadPadded(source + done, run.length - done, run.padding);
    });
  }
}

// Packs weights of `kSize` bytes that are stored input by input, for steps of `kFactors` inputs.
template <size_t kSize, size_t kFactors>
void packDepthMajor(const RunPacking run) {
  const size_t depth = run.length / kSize, bytes = run.columns * kSize,
               paddedBytes = run.paddedColumns * kSize;
  uint8_t* target = run.target;
  for (size_t first = 0; first < depth; first += kFactors, target += paddedBytes * kFactors) {
    for (size_t done = 0; done < paddedBytes; done += sizeof(Bytes)) {
      Bytes vectors[kFactors];
      NNSL_UNROLL for (size_t i = 0; i < kFactors; ++i) {
        const size_t offset = (first + i) * run.sourceStep + done;
        if (first + i >= depth || done >= bytes) {
          vectors[i] = splat<Bytes>(run.padding);
        } else if (done + sizeof(Bytes) <= bytes || first + i + sizeof(Bytes) < depth) {
          // What this reads past the tile's last column is still inside the matrix.
          vectors[i] = loadWhole<Bytes>(run.source + offset);
        } else {
          vectors[i] = loadPadded(run.source + offset, bytes - done, run.padding);
        }
        vectors[i] ^= run.flip;
      }
      interleave<kSize>(vectors);
      if (done + sizeof(Bytes) <= paddedBytes) {
        std::memcpy(target + done * kFactors, vectors, sizeof vectors);
      } else {
        std::memcpy(target + done * kFactors, vectors, (paddedBytes - done) * kFactors);
      }
    }
  }
}

template <size_t kSize, size_t kFactors>
void packRun(const RunPacking& run, bool isDepthMajor) {
  isDepthMajor ? packDepthMajor<kSize, kFactors>(run) : packColumnMajor<kSize * kFactors>(run);
}

auto packerOf(size_t weightBytes, size_t factors) {
  if (weightBytes > 1) return weightBytes == 4 ? packRun<4, 1> : packRun<2, 1>;
  if (factors > 2) return factors == 4 ? packRun<1, 4> : packRun<1, 8>;
  return factors == 2 ? packRun<1, 2> : packRun<1, 1>;
}

}  // namespace

TiledMatrix::TiledMatrix(const Machine& machine, const Tensor& input, const Tensor& weights,
                         size_t columns, size_t runs, size_t runLength, bool inHalves)
    : loops_(inHalves ? machine.halves : &machine.matrixLoopsFor(input).product),
      columns_(columns),
      runs_(runs),
      runLength_(runLength),
      steps_(roundUp(runLength, loops_->factors) / loops_->factors),
      storedBytes_(elementSize(weights.type)),
      weightBytes_(inHalves ? sizeof(Half) : storedBytes_),
      columnBytes_(sizeof(uint32_t) + runs * paddedRun() * weightBytes_),
      isNarrow_(weightBytes_ < loops_->factorBytes),
      takesStoredInputs_(!loops_->packInputs) {
  // The tiles are nearly equal in width, because a narrow last tile would make poor use of the
  // registers.
  const size_t vectors = roundUp(columns, loops_->lanes) / loops_->lanes;
  tileCount_ = roundUp(vectors, loops_->tileVectors) / loops_->tileVectors;
  const bool hasWiderTile =
      loops_->tileVectors < kMaxTileVectors && loops_->multiply[loops_->tileVectors];
  if (hasWiderTile && tileCount_ > 1 && vectors % loops_->tileVectors == 1) --tileCount_;
  narrowVectors_ = vectors / tileCount_;
  wideTiles_ = vectors % tileCount_;
  if (weightBytes_ > 1) return;
  // Bytes are packed as unsigned for a dot product of int16, and otherwise as signed.
  weightCoding_ = codingOf(weights);
  packingFlip_ = weightCoding_.flip ^ (loops_->factorBytes == sizeof(int16_t) ? 0 : 0x80);
  if (isNarrow_) return;
  const ByteCoding coding = codingOf(input);
  takesStoredInputs_ = coding.flip == quadFlip(machine.matrix);
  zeroByte_ = coding.zeroPoint ^ quadFlip(machine.matrix);
  inputOffset_ = coding.zeroPoint - quadFlip(machine.matrix);
  weightOffset_ = static_cast<int8_t>(weightCoding_.zeroPoint - 0x80);
}

void TiledMatrix::pack(const WeightSource& source, uint8_t* packed) const {
  for (size_t index = 0; index < tileCount_; ++index)
    packTile(source, tile(index), packed + packedOffset(tile(index)));
}

void TiledMatrix::packTile(const WeightSource& source, const Tile& tile,
                           uint8_t* packedTile) const {
  const size_t padded = tile.vectors * loops_->lanes, runBytes = runLength_ * weightBytes_;
  uint32_t bias[kMaxTileColumns]{};
  packBias(source, tile, bias);
  std::memcpy(packedTile, bias, padded * sizeof(uint32_t));
  const uint8_t* weights =
      static_cast<const uint8_t*>(source.weights) +
      tile.firstColumn * (source.isDepthMajor ? 1 : runs_ * runLength_) * storedBytes_;
  std::vector<uint8_t> halves;
  if (weightBytes_ < storedBytes_) {
    halves.resize(tile.columns * runs_ * runBytes);
    loops_->packInputs(weights, halves.size() / sizeof(Half), {}, halves.data());
    weights = halves.data();
  }
  RunPacking run{weights,      source.isDepthMajor ? columns_ * weightBytes_ : runs_ * runBytes,
                 tile.columns, padded,
                 runBytes,     uint8_t(weightCoding_.zeroPoint ^ weightCoding_.flip),
                 packingFlip_, packedTile + padded * sizeof(uint32_t)};
  const auto packer = packerOf(weightBytes_, loops_->factors);
  for (size_t each = 0; each < runs_; ++each) {
    packer(run, source.isDepthMajor);
    run.source += source.isDepthMajor ? runBytes * columns_ : runBytes;
    run.target += padded * paddedRun() * weightBytes_;
  }
}

void TiledMatrix::packBias(const WeightSource& source, const Tile& tile, uint32_t* bias) const {
  if (source.bias) {
    std::memcpy(bias, static_cast<const uint32_t*>(source.bias) + tile.firstColumn,
                tile.columns * sizeof(uint32_t));
  }
  if (inputOffset_ == 0) return;
  const auto* weights = static_cast<const uint8_t*>(source.weights);
  const size_t depth = runs_ * runLength_, columns = tile.columns;
  const uint8_t flip = weightCoding_.flip;
  uint32_t sums[kMaxTileColumns]{};
  if (source.isDepthMajor) {
    for (size_t i = 0; i < depth; ++i) {
      const uint8_t* line = weights + i * columns_ + tile.firstColumn;
      for (size_t column = 0; column < columns; ++column) sums[column] += line[column] ^ flip;
    }
  } else {
    for (size_t column = 0; column < columns; ++column) {
      uint32_t sum = 0;
      for (const uint8_t stored : Span(weights + (tile.firstColumn + column) * depth, depth))
        sum += uint8_t(stored ^ flip);
      sums[column] = sum;
    }
  }
  for (size_t column = 0; column < columns; ++column)
    bias[column] -= inputOffset_ * (sums[column] - uint32_t(depth) * weightCoding_.zeroPoint);
}

const uint8_t* TiledMatrix::widened(const uint8_t* packedTile, const Tile& tile,
                                    const float* scales, uint8_t* scratch) const {
  const uint8_t* weights = packedTile + tile.vectors * loops_->lanes * sizeof(uint32_t);
  if (!isNarrow_) return weights;
  loops_->widen({weights, tile.vectors, weightCoding_.zeroPoint, scales, 0}, runs_ * steps_,
                scratch);
  return scratch;
}

void TiledMatrix::multiply(const uint8_t* packedTile, const Tile& tile, TileProduct& product,
                           uint8_t* scratch) const {
  // Up to this many rows, widening each weight as it is read is quicker than widening the tile.
  constexpr size_t kMostNarrowRows = 2;
  product.columns = tile.columns;
  product.epilogue.bias = packedTile;
  if (isNarrow_ && product.rows.count <= kMostNarrowRows) {
    product.weights.data = packedTile + tile.vectors * loops_->lanes * sizeof(uint32_t);
    product.weights.zeroPoint = weightCoding_.zeroPoint;
    return loops_->multiplyNarrow[tile.vectors - 1](product);
  }
  product.weights.data = widened(packedTile, tile, product.weights.scales, scratch);
  loops_->multiply[tile.vectors - 1](product);
}

bool TiledMatrix::suitsUnpacked(const WeightSource& source, size_t rows) const {
  // Bytes are widened again for each row, and a float layer's would also need their scales.
  const size_t mostRows = storedBytes_ > 1 ? 4 : loops_->factorBytes == sizeof(int16_t) ? 2 : 0;
  return loops_->multiplyUnpacked && rows <= mostRows && !source.isDepthMajor && runs_ == 1 &&
         runLength_ * loops_->factorBytes >= loops_->lanes * sizeof(uint32_t);
}

// Adding up a column's lanes takes about as long as a few vectors of its products. Bytes that are
// not packed take more instructions to widen, and so about 1.6 times as long.
bool TiledMatrix::gainsNothingByPacking(const WeightSource& source) const {
  return storedBytes_ > 1 && suitsUnpacked(source, 1) && runLength_ >= 32 * loops_->lanes;
}

void TiledMatrix::multiplyUnpacked(const WeightSource& source, const Tile& columns,
                                   TileProduct product) const {
  uint32_t bias[kMaxTileColumns]{};
  packBias(source, columns, bias);
  product.rows.steps = runLength_;
  product.columns = columns.columns;
  product.epilogue.bias = bias;
  product.weights.data =
      static_cast<const uint8_t*>(source.weights) + columns.firstColumn * runLength_ * storedBytes_;
  product.weights.zeroPoint = weightCoding_.zeroPoint;
  product.weights.flip = weightCoding_.flip;
  loops_->multiplyUnpacked(product);
}

const int32_t* TiledMatrix::findRowTerms(const Rows& rows, int32_t* terms) const {
  if (weightOffset_ == 0) return nullptr;
  Rows quads = rows;
  quads.steps = paddedRun() / 4;
  loops_->sumRows(quads, weightOffset_, terms);
  return terms;
}

}  // namespace nnsl::cpu
