#pragma once

#include "backends/cpu/tuned/tuning.h"

namespace nnsl::cpu {

// A layer's weights [columns, depth], cut into the tiles that the product loops read.
class PackedMatrix {
 public:
  struct Tile {
    size_t firstColumn, columns, vectors;
    const uint8_t* weights;
  };

  PackedMatrix(const Operands& op, Activation activation, const Microkernels& kernels,
               WeightStore& store);

  const std::vector<Tile>& tiles() const { return tiles_; }
  Epilogue epilogue(const Tile& tile) const { return epilogue_.from(tile.firstColumn); }
  // A row's length: in steps, in inputs with the last step filled up, and in packed bytes.
  size_t steps() const { return steps_; }
  size_t paddedDepth() const { return steps_ * group_; }
  size_t rowBytes() const { return paddedDepth() * factorBytes_; }
  // Whether inputs are read in the form in which they are stored.
  bool takesStoredInputs() const { return takesStoredInputs_; }
  // What each row's sum must be multiplied by and taken off.
  int8_t rowSumFactor() const { return rowSumFactor_; }

 private:
  template <typename Stored, typename Factor, typename Convert>
  void packTiles(const Tensor& weights, size_t lanes, WeightStore& store, Stored padding,
                 Convert convert);
  void packBytes(const Operands& op, const Microkernels& kernels, WeightStore& store);

  ChannelEpilogue epilogue_;
  std::vector<Tile> tiles_;
  size_t columns_, depth_, group_ = 1, factorBytes_ = sizeof(float), steps_ = 0;
  bool takesStoredInputs_ = true;
  int8_t rowSumFactor_ = 0;
};

}  // namespace nnsl::cpu
