// The interface between the matrix engine and the inner loops that each instruction set supplies.
// Each loop takes one struct of arguments.
//
// The loops' files are compiled with other flags than the rest. So this header must have no inline
// functions: the linker could pick a copy with AVX-512 instructions for every caller.
#pragma once

#include "backends/cpu/tuned/microkernels.h"

namespace nnsl::cpu {

// A Multiplier for each channel, and the facts that let a loop skip work.
struct Rescaling {
  const int32_t* mantissas;
  const int32_t* exponents;
  // Whether any exponent is 0 or more, so that sums must be shifted left first.
  bool shiftsLeft;
  // Whether a negative result can survive the clamp. If none can, it need not be rounded exactly.
  bool keepsNegatives;
  // Whether to round as Multiplier::applyRoundingOnce() does. The two flags above are then false.
  bool roundsOnce;
};

// How sums become outputs: a bias for each channel, rescaling, and a clamp. Float loops use only
// `bias`, `low` and `high`. The arrays can be read for kMaxTileColumns entries past any channel.
struct Epilogue {
  const void* bias;
  Rescaling rescaling;
  ByteOutput bytes;
  float low, high;
  // Whether 8-bit products are stored as their 32-bit sums, with no rescaling and no clamp.
  bool keepsSums;
};

// What an instruction set's 8-bit dot product multiplies in each 32-bit lane, in one step.
enum class DotForm : uint8_t {
  // One int16 input by one int16 weight.
  Singles,
  // Two int16 inputs by two int16 weights.
  Pairs,
  // Four uint8 inputs by four int8 weights. Four bytes in one lane are called a quad.
  UnsignedQuads,
  // Four int8 inputs by four int8 weights.
  SignedQuads,
};

// The left side of a matrix product. A row need not be contiguous: it consists of `runs` pieces,
// which lie at `runOffsets` from its start. Each piece is `steps` dot-product steps long.
struct Rows {
  const uint8_t* const* starts;
  size_t count;
  const size_t* runOffsets;
  size_t runs, steps;
};

// One tile of weights, which is a few vectors' worth of columns, as [step][column][factor].
struct TileWeights {
  const uint8_t* data;
  size_t vectors;
  // These say what weights that are still bytes stand for, to the loops that widen them. An 8-bit
  // product subtracts the zero point, and a float product multiplies each column by its scale.
  uint8_t zeroPoint;
  const float* scales;
  // What must first be XORed into a byte that has not been packed.
  uint8_t flip;
};

// Multiplies rows by one tile of weights.
struct TileProduct {
  Rows rows;
  // With quads, this holds each row's sum times the weights' zero point, to be subtracted. It is
  // null if that zero point is 0.
  const int32_t* rowTerms;
  TileWeights weights;
  size_t columns;
  Epilogue epilogue;
  uint8_t* output;
  size_t outputRowBytes;
  // If this is not null, the loops may prefetch as many weights from there as this tile has.
  const uint8_t* nextWeights;
};

// Winograd's F(4x4, 3x3) computes a square of 4 by 4 outputs from a patch of 6 by 6 inputs, with
// one matrix product for each of the patch's 36 positions.
constexpr size_t kSquareSide = 4, kPatchSide = 6, kPatchPositions = kPatchSide * kPatchSide;

// Transforms one patch of the input. `channels` must fill at least one vector.
struct PatchTransform {
  const uint8_t* pixels[kPatchPositions];
  size_t channels;
  ByteCoding coding;
  uint8_t* target;
  size_t positionBytes;
};

// Transforms a tile of nine taps into the weights of the six positions in one line of the patch.
// Both are in the form that the dot product reads, and each tap or position has `tapBytes`.
struct FilterTransform {
  const uint8_t* taps;
  size_t tapBytes, line;
  uint8_t* target;
};

// The part of a square that lies inside the output, and its offset there in bytes.
struct Square {
  size_t offset;
  uint8_t height, width;
};

// Turns one tile's sums, laid out as [position][square][column], into outputs.
struct SquareTransform {
  const uint8_t* sums;
  size_t positionBytes, squareBytes;
  const Square* squares;
  size_t count, columns;
  Epilogue epilogue;
  uint8_t* output;
  size_t lineBytes, pixelBytes;
};

// The lowest and the highest of 0 and some floats. Both mean nothing unless all are finite.
struct FloatRange {
  float low, high;
  bool isFinite;
};

// Rounds floats to bytes, with ties to even. Their range must fit.
struct FloatRounding {
  const float* values;
  size_t count;
  float stepsPerUnit;
  ByteCoding coding;
  uint8_t* target;
};

// Turns rows of 32-bit sums into floats, in place. They are sums of products of stored bytes, and
// `scale` and `zeroPoint` say what the inputs among those stood for. Each array has an entry for
// each column.
struct SumScaling {
  float* sums;
  size_t rows, columns;
  float scale;
  int32_t zeroPoint;
  const int32_t* weightSums;
  const float *weightScales, *bias;
  float low, high;
};

constexpr size_t kMaxTileVectors = 4, kMaxTileColumns = kMaxTileVectors * kMaxLanes;

// The loops of the matrix product in one kind of arithmetic.
struct ProductLoops {
  // The columns in a vector, and the vectors in the usual tile. There may be loops for tiles of one
  // vector more.
  size_t lanes, tileVectors;
  // The inputs that one step of the dot product consumes, and the size of each.
  size_t factors, factorBytes;
  // Entry i is for tiles that are i + 1 vectors wide.
  Loop<TileProduct> multiply[kMaxTileVectors];
  size_t rowsAtOnce[kMaxTileVectors];
  // Converts stored inputs to the form that the dot product reads. It is null in float32.
  void (*packInputs)(const uint8_t* source, size_t count, ByteCoding coding, uint8_t* target);

  // These are for weights that are kept as bytes, and are null if the dot product reads bytes.
  // `widen` converts a tile for `multiply`. `multiplyNarrow` converts each weight as it reads it,
  // which is faster for a single row.
  void (*widen)(const TileWeights& weights, size_t steps, uint8_t* target);
  Loop<TileProduct> multiplyNarrow[kMaxTileVectors];
  // Computes TileProduct::rowTerms, and is null unless the dot product reads bytes. The rows' steps
  // are counted in quads, and `sums` must have room for a whole number of vectors.
  void (*sumRows)(const Rows& rows, int8_t factor, int32_t* sums);
  // These three are for dynamic quantization, and are null unless the dot product reads bytes.
  FloatRange (*findRange)(const float* values, size_t count);
  Loop<FloatRounding> roundToBytes;
  Loop<SumScaling> scaleSums;

  // Multiplies a few rows by a tile's columns as the model stores them, without packing them. The
  // rows have one run, whose `steps` here count inputs, which must fill a vector. It is null in
  // float16, and if the dot product reads bytes.
  Loop<TileProduct> multiplyUnpacked;

  // These three are null where Winograd's method does not pay.
  Loop<PatchTransform> transformPatch;
  Loop<FilterTransform> transformFilter;
  Loop<SquareTransform> transformSquares;
};

// Interleaves as many lines of bytes as the dot product has factors, so that each lane of the
// target holds the inputs of one step. `channels` must be at least two vectors' worth.
struct LineInterleaving {
  const uint8_t* lines[4];
  size_t pixels, channels, sourceStep;
  // This is XORed into each byte.
  uint8_t flip;
  uint8_t* target;
};

// Consecutive output pixels of a depthwise convolution that use the same taps. Steps are in bytes.
struct DepthwisePixels {
  // There is one input line for each line of taps. The first pixel's first tap is at `firstOffset`.
  const uint8_t* const* lines;
  size_t lineCount, firstOffset, tapsInLine, tapStep, pixelStep;
  size_t pixels, channels;
  const uint8_t* weights;
  size_t weightLineStep, weightTapStep;
  Epilogue epilogue;
  uint8_t* output;
  size_t outputStep;
};

enum class PoolKind : uint8_t { Maximum, Average, RootMeanSquare };

// Consecutive output pixels of a pool, whose windows are already cut to the image and are equal in
// size. `corner` is the first window's top left pixel. Steps are in elements.
struct PoolPixels {
  PoolKind kind;
  // Whether the floats are stored as float16. There must then be at least a vector of channels.
  bool isHalf;
  const void* corner;
  size_t rows, rowStep, columns, channels;
  size_t pixels, pixelStep;
  Epilogue epilogue;
  void* output;
};

// The loops that exist both for floats and for 8-bit data.
struct LayerLoops {
  ProductLoops product;
  Loop<DepthwisePixels> depthwise;
  Loop<PoolPixels> pool;
};

// All the matrix engine's loops for one instruction set.
struct MatrixLoops {
  DotForm dotForm;
  // The factors in one step of `dotForm`, and the size of each.
  size_t dotFactors, dotFactorBytes;
  const LayerLoops *floats, *bytes;
  Loop<LineInterleaving> interleave;
};

extern const LayerLoops kAvx512FloatLoops, kNeonFloatLoops;
extern const MatrixLoops kPortableMatrix, kAvx2Matrix, kAvx512Matrix, kAvx512VnniMatrix,
    kNeonMatrix, kNeonDotMatrix, kNeonI8mmMatrix;
// The product of float32 tensors in float16 arithmetic.
extern const ProductLoops kNeonHalfProduct;

}  // namespace nnsl::cpu
