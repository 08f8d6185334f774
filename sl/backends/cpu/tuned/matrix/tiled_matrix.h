// The layout in which the product loops read a matrix of weights.
#pragma once

#include <numeric>

#include "backends/cpu/tuned/tuning.h"

namespace nnsl::cpu {

// Weights as a model holds them, with one bias for each column.
struct WeightSource {
  const void* weights;
  // Null means zeros.
  const void* bias;
  // Whether the weights are [depth, columns] and not [columns, depth].
  bool isDepthMajor = false;
};

// Describes a matrix that is cut into tiles of a few vectors' worth of columns. A packed tile holds
// its columns' biases, and then their weights. This class owns no data, so it serves weights that
// are packed once as well as those that are packed at each execution.
//
// 8-bit weights stay bytes even where the dot product reads int16 or floats, which saves memory and
// its bandwidth. They are widened one tile at a time.
class TiledMatrix {
 public:
  struct Tile {
    size_t firstColumn, columns, vectors;
  };

  // Only the types and zero points of `input` and `weights` are used. The depth consists of `runs`
  // pieces (see Rows) of `runLength` inputs, each of which is padded to a whole number of steps.
  // With `inHalves`, which needs Machine::halves and column-major float32 weights, the arithmetic
  // is float16.
  TiledMatrix(const Machine& machine, const Tensor& input, const Tensor& weights, size_t columns,
              size_t runs, size_t runLength, bool inHalves = false);

  size_t tileCount() const { return tileCount_; }
  Tile tile(size_t index) const {
    const size_t vectors = narrowVectors_ + (index < wideTiles_);
    const size_t first = (index * narrowVectors_ + std::min(index, wideTiles_)) * loops_->lanes;
    return {first, std::min(vectors * loops_->lanes, columns_ - first), vectors};
  }

  size_t packedBytes() const { return roundUp(columns_, loops_->lanes) * columnBytes_; }
  size_t packedBytes(const Tile& tile) const { return tile.vectors * loops_->lanes * columnBytes_; }
  size_t packedOffset(const Tile& tile) const { return tile.firstColumn * columnBytes_; }
  void pack(const WeightSource& source, uint8_t* packed) const;
  void packTile(const WeightSource& source, const Tile& tile, uint8_t* packedTile) const;

  // Returns a packed tile's weights in the form that the dot product reads. They are in `scratch`,
  // which has room for widenedTileBytes(), if they had to be widened.
  const uint8_t* widened(const uint8_t* packedTile, const Tile& tile, const float* scales,
                         uint8_t* scratch) const;
  // Completes `product` with a packed tile's weights and bias, and runs it.
  void multiply(const uint8_t* packedTile, const Tile& tile, TileProduct& product,
                uint8_t* scratch) const;
  // Whether this many rows are multiplied sooner straight from the source than by packing it first.
  bool suitsUnpacked(const WeightSource& source, size_t rows) const;
  // Whether a single row is multiplied about as quickly from the source as from packed weights.
  // Constant weights are then not worth the time and the memory of a packed copy.
  bool gainsNothingByPacking(const WeightSource& source) const;
  // Does what multiply() does, straight from a source that suits that. It takes any run of up to
  // kMaxTileColumns columns.
  void multiplyUnpacked(const WeightSource& source, const Tile& columns, TileProduct product) const;
  // Computes TileProduct::rowTerms in `terms`, and returns it, or null if no terms are needed.
  const int32_t* findRowTerms(const Rows& rows, int32_t* terms) const;

  const ProductLoops& loops() const { return *loops_; }
  size_t widenedTileBytes() const {
    return isNarrow_ ? tile(0).vectors * loops_->lanes * runs_ * paddedRun() * loops_->factorBytes
                     : 0;
  }
  size_t rowsAtOnce() const { return loops_->rowsAtOnce[tile(0).vectors - 1]; }
  // Returns a number of rows that every tile's loop handles with none left over.
  size_t rowQuantum() const {
    return std::lcm(rowsAtOnce(), loops_->rowsAtOnce[narrowVectors_ - 1]);
  }
  // The length of one run: in dot-product steps, and in inputs including its padding.
  size_t steps() const { return steps_; }
  size_t paddedRun() const { return steps_ * loops_->factors; }
  size_t sourceBytes() const { return columns_ * runs_ * runLength_ * storedBytes_; }
  // Whether inputs can be read as they are stored, without packInputs().
  bool takesStoredInputs() const { return takesStoredInputs_; }
  // Each byte of an input of zero, in the form that the dot product reads.
  uint8_t zeroByte() const { return zeroByte_; }

 private:
  void packBias(const WeightSource& source, const Tile& tile, uint32_t* bias) const;

  const ProductLoops* loops_;
  size_t columns_, runs_, runLength_, steps_;
  // The size of one weight in the model and in a tile, and of one column of a tile.
  size_t storedBytes_, weightBytes_, columnBytes_;
  // The first `wideTiles_` tiles have one vector more than the others.
  size_t tileCount_, narrowVectors_, wideTiles_;
  bool isNarrow_, takesStoredInputs_;
  ByteCoding weightCoding_{};
  // Packing XORs this into each byte of the weights.
  uint8_t packingFlip_ = 0;
  uint8_t zeroByte_ = 0;
  // With quads, neither zero point is subtracted before multiplying. The input's is corrected for
  // in the bias, and the weights' by each row's sum. These are the two as the dot product sees
  // them.
  int32_t inputOffset_ = 0;
  int8_t weightOffset_ = 0;
};

}  // namespace nnsl::cpu
