#pragma once

#include <numeric>

#include "backends/cpu/tuned/tuning.h"

namespace nnsl::cpu {

// A layer's weights [columns, depth], cut into the tiles that the product loops read.
class PackedMatrix {
 public:
  // The depth is cut into `runs`, each of which is filled up to a whole number of steps.
  PackedMatrix(const Operands& op, Activation activation, size_t runs, const Microkernels& kernels,
               WeightStore& store);

  // Multiplies rows by a range of the tiles. `bias`, unless null, stands for the layer's own.
  // `scratch` has room for scratchBytes().
  void multiply(const Rows& rows, const int32_t* rowTerms, size_t firstTile, size_t endTile,
                uint8_t* output, size_t outputRowBytes, const float* bias = nullptr,
                uint8_t* scratch = nullptr) const;
  size_t scratchBytes(size_t rows) const;

  size_t tileCount() const { return tiles_.size(); }
  size_t rowsAtOnce() const { return loops_->rowsAtOnce[tiles_[0].vectors - 1]; }
  // A number of rows that every tile's loop takes with none left over.
  size_t rowQuantum() const {
    return std::lcm(rowsAtOnce(), loops_->rowsAtOnce[tiles_.back().vectors - 1]);
  }
  // A run's length: in steps, and in inputs with the last step filled up.
  size_t steps() const { return steps_; }
  size_t paddedRun() const { return steps_ * group_; }
  // The size of an input in the dot form.
  size_t factorBytes() const { return factorBytes_; }
  // Whether inputs are read in the form in which they are stored.
  bool takesStoredInputs() const { return takesStoredInputs_; }
  // What each row's sum must be multiplied by and taken off.
  int8_t rowSumFactor() const { return rowSumFactor_; }

 private:
  struct Tile {
    size_t firstColumn, columns, vectors;
  };

  // Weights for 16-bit factors stay bytes, at half the memory. Enough rows repay widening a tile
  // beforehand; fewer widen each weight as they read it.
  bool widensFirst(size_t rows) const { return widens_ && rows > 4 * rowsAtOnce(); }

  template <typename Stored, typename Convert>
  void packTiles(const Tensor& weights, size_t lanes, WeightStore& store, Stored padding,
                 Convert convert);
  void packBytes(const Operands& op, const Microkernels& kernels, WeightStore& store);

  const Microkernels& kernels_;
  const NumberLoops* loops_;
  ChannelEpilogue epilogue_;
  std::vector<Tile> tiles_;
  const uint8_t* weights_ = nullptr;
  size_t columnBytes_ = 0;
  size_t columns_, depth_, runs_, outputSize_, group_ = 1, factorBytes_ = sizeof(float), steps_ = 0;
  bool takesStoredInputs_ = true, widens_ = false;
  uint8_t weightZeroPoint_ = 0;
  int8_t rowSumFactor_ = 0;
};

}  // namespace nnsl::cpu
