// The matrix product behind convolutions, fully connected layers and BATCH_MATMUL.
//
// Each output pixel is one row of the product, made of the input pixels under its window. There is
// no im2col buffer: a row is a pointer into the image, or into a padded copy of a band of its
// lines, with a list of offsets. Blocks of rows are multiplied by each tile of weights in turn.
#pragma once

#include "backends/cpu/tuned/matrix/epilogue.h"
#include "backends/cpu/tuned/matrix/tiled_matrix.h"
#include "ops/convolution.h"

namespace nnsl::cpu {

// Returns the number of cells that the windows cover along an axis, including padding.
inline size_t paddedExtent(const WindowAxis& axis, uint32_t outputs) {
  return size_t{outputs - 1} * axis.stride + axis.span();
}

// Returns a plain product of matrices, as a 1 by 1 convolution with one pixel for each row.
Convolution asConvolution(uint32_t rows, uint32_t depth, uint32_t columns, Activation activation);

// If an image is a single column, this returns the same convolution on a single line, which holds
// the same bytes and suits the loops better.
Convolution asSingleLine(Convolution conv);

class Product {
 public:
  struct Interval {
    size_t first, count;
  };

  // Consecutive output channels that depend on the same part of the window and the same input
  // channels: all of a plain convolution, a group of a grouped one, or a phase of a transposed one.
  // The pieces' weights lie end to end, each as [columns, taps down, taps across, channels].
  struct Piece {
    Interval down, across, channels, columns;
  };

  // The part of the output that one task computes. Tiles are counted through all pieces.
  struct Part {
    size_t firstRow, endRow, firstTile, endTile;
  };

  // One task's way through its part, block by block, in rising order.
  class Pass {
   public:
    // `source` is read only if the product has no packed weights. `scratch` must have room for
    // scratchBytes().
    Pass(const Product& product, const uint8_t* image, const WeightSource& source, const Part& part,
         uint8_t* scratch);

    // Computes at most maxBlockRows() rows. `output` is where row `first` goes.
    void multiply(size_t first, size_t count, uint8_t* output);

   private:
    void findRows(size_t first, size_t count);
    void copyLine(size_t line, uint8_t* target) const;

    const Product& product_;
    const uint8_t* image_;
    WeightSource source_;
    Part part_;
    uint8_t *packedTile_, *widenedTile_;
    const uint8_t** starts_;
    int32_t* rowTerms_;
    uint8_t* band_;
    // The lines of the padded image that the band holds.
    size_t firstLine_ = 0, endLine_ = 0;
  };

  // Inputs 0 and 1 of `op` give the types and scales. If `constants` has weights, they are packed
  // into `store` now, unless that gains nothing. Otherwise each tile is packed just before it is
  // used, or read as it is. If the caller rounds a float input to bytes, `roundedInput` gives their
  // type, and the results are the 32-bit sums.
  Product(const Operands& op, const Convolution& conv, const std::vector<Piece>& pieces,
          const WeightSource& constants, const Machine& machine, WeightStore& store,
          const std::optional<Tensor>& roundedInput = std::nullopt);

  // Returns one piece for each group of a forward convolution.
  static std::vector<Piece> groupsOf(const Convolution& conv);
  // Whether a padded copy of the image would be out of all proportion to the tensors.
  static bool isMostlyPadding(const Convolution& conv);

  // Returns the product's cost, as Machine::tasksFor() counts it.
  size_t work() const;
  // Divides the product into at most this many parts.
  std::vector<Part> split(size_t tasks, bool allowsColumns = true) const;
  bool hasAllColumns(const Part& part) const { return part.endTile - part.firstTile == tileCount_; }

  // Calls `visit(first, count)` for each block of the rows from `first` up to `end`.
  template <typename Visit>
  void forEachBlock(size_t first, size_t end, Visit visit) const {
    for (size_t count; first < end; first += count) {
      // A short last block is merged into the one before it.
      count = end - first > blockRows_ * 3 / 2 ? blockRows_ : end - first;
      visit(first, count);
    }
  }

  const Convolution& geometry() const { return conv_; }
  bool hasPackedWeights() const { return packed_ != nullptr; }
  size_t maxBlockRows() const { return maxBlockRows_; }
  size_t outputRowBytes() const { return outputRowBytes_; }
  size_t scratchBytes() const { return scratchBytes_; }

 private:
  struct TiledPiece {
    TiledMatrix matrix;
    std::vector<size_t> runOffsets;
    size_t firstColumn, firstTile, sourceOffset, packedOffset;

    WeightSource sourceIn(const WeightSource& all) const;
  };

  void addPieces(const Operands& op, const std::vector<Piece>& pieces, const Machine& machine,
                 bool inHalves);
  std::string packingKey(const Operands& op, const WeightSource& constants) const;
  void chooseBlocks();
  const TiledMatrix& firstMatrix() const { return pieces_[0].matrix; }
  // Returns the first input line under the windows of an output line. Both count through all
  // batches.
  size_t topOf(size_t line) const {
    return line / conv_.output.height * height_ +
           line % conv_.output.height * conv_.window.y.stride;
  }

  Convolution conv_;
  // The type of the image that a Pass is given.
  Tensor input_;
  ChannelEpilogue epilogue_;
  ByteCoding coding_;
  size_t threads_, inputBytes_, outputBytes_, outputRowBytes_, rows_;
  std::vector<TiledPiece> pieces_;
  const uint8_t* packed_ = nullptr;
  size_t tileCount_ = 0, packedBytes_ = 0, weightCount_ = 0;
  // Whether the rows are simply the input's pixels in order, as in a 1 by 1 convolution.
  bool isPointwise_;
  // Whether the rows are read from a padded or converted copy of the image.
  bool usesCopy_;
  // These describe the image that the rows are read from, which may be the copy.
  size_t height_, lineBytes_, pixelBytes_;
  size_t blockRows_, maxBlockRows_, bandLines_ = 0;
  size_t packedTileBytes_ = 0, widenedTileBytes_ = 0, scratchBytes_;
};

}  // namespace nnsl::cpu
