// The inner loops that each instruction set supplies. Their files are built with other flags than
// the rest, so this header has no inline function: the linker could pick such a copy for everyone.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnsl::cpu {

// 8-bit values are handled as unsigned bytes: int8 ones have their top bit flipped.
struct ByteCoding {
  uint8_t flip;
  uint8_t zeroPoint;
};

struct ByteOutput {
  ByteCoding coding;
  uint8_t low, high;
};

// A Multiplier for each lane.
struct Rescaling {
  const int32_t* mantissas;
  const int32_t* exponents;
  // Whether any exponent is 0 or more, and whether a negative result survives the clamp.
  bool raises, keepsNegatives;
  // Only with neither of those.
  bool roundsOnce;
};

// How sums become outputs. Float kernels use only `bias` and the real range.
struct Epilogue {
  const void* bias;
  Rescaling rescaling;
  ByteOutput bytes;
  float low, high;
};

// How one step of a quantized dot product wants its factors.
enum class DotForm : uint8_t {
  // One, or two, int16 values with the zero point taken off.
  Singles,
  Pairs,
  // Four int8 weights, with four uint8 or int8 inputs.
  UnsignedQuads,
  SignedQuads,
};

// The inputs of a product. Each row is some runs of `steps` steps, at offsets from its start.
struct Rows {
  const uint8_t* const* starts;
  size_t count;
  const size_t* runOffsets;
  size_t runs, steps;
};

// Some rows times one tile of columns, whose weights are laid out as [step][column][factor].
struct TileProduct {
  Rows rows;
  // For quads: each row's sum times the weights' zero point, or null if that is 0.
  const int32_t* rowTerms;
  const uint8_t* weights;
  // For weights that are widened as they are read.
  uint8_t weightZeroPoint;
  size_t columns;
  Epilogue epilogue;
  uint8_t* output;
  size_t outputRowBytes;
};

// Copies runs of a line: into floats less their zero point, or into the bytes of quads.
struct RowSpread {
  const void* source;
  size_t sourceStep;
  void* target;
  size_t runs, runLength;
  ByteCoding coding;
};

// Lines of a depthwise convolution, each as a flat list of `length` values with its own taps. The
// weights and the epilogue repeat after `period` values. Floats' weights are [vector][tap][lane].
// Quads' are [four vectors][four taps][vector][lane][tap], with lanes in the order of quadLane().
struct DepthwiseLines {
  const uint8_t* const* taps;
  size_t count, tapCount, length, period;
  const uint8_t* weights;
  // For quads: what is added to each weight, which a byte cannot hold.
  int8_t weightOffset;
  Epilogue epilogue;
  void* output;
};

// One pixel of a pool, from a window that lies inside the image. Steps are in elements.
struct PoolWindow {
  const void* corner;
  size_t rows, rowStep, columns, channels;
  bool takesMaximum;
  Epilogue epilogue;
  void* output;
};

struct ColumnBlend {
  uint32_t low, high;
  float weight;
};

// One row of a bilinear resize.
struct BlendRow {
  const void *top, *bottom;
  float down;
  const ColumnBlend* columns;
  size_t width, channels;
  ByteCoding coding;
  void* output;
};

struct ByteSum {
  const uint8_t *left, *right;
  size_t count;
  ByteCoding leftCoding, rightCoding;
  // Of the right and the result. The left has the larger scale.
  int32_t mantissas[2], exponents[2];
  ByteOutput bytes;
  uint8_t* output;
};

// The same real values in another type, rounded as the reference rounds. Floats have a scale of 0.
struct Conversion {
  const void* source;
  void* target;
  size_t count;
  float sourceScale, targetScale;
  ByteCoding sourceCoding, targetCoding;
};

enum class FloatMap : uint8_t { Clamp, Add, Multiply, Exp, Sigmoid, Tanh, HardSwish };

struct FloatCombination {
  FloatMap map;
  const float *left, *right;
  size_t count;
  float low, high;
  float* output;
};

constexpr size_t kMaxTileVectors = 4;
constexpr size_t kMaxLanes = 16;

template <typename Arguments>
using Loop = void (*)(const Arguments&);

// The loops for one kind of number.
struct NumberLoops {
  // For tiles of 1, 2, ... vectors.
  Loop<TileProduct> multiply[kMaxTileVectors];
  size_t rowsAtOnce[kMaxTileVectors];
  Loop<RowSpread> spread;
  Loop<DepthwiseLines> depthwise;
  Loop<PoolWindow> pool;
  Loop<BlendRow> blend;
};

struct Microkernels {
  const char* name;
  size_t lanes, tileVectors;
  DotForm dotForm;
  NumberLoops floats, bytes;
  // Null for quads. As `bytes.multiply`, with weights that are still bytes.
  Loop<TileProduct> multiplyWidening[kMaxTileVectors];
  // Brings inputs into the dot form.
  void (*packInputs)(const uint8_t* source, size_t count, ByteCoding coding, uint8_t* target);
  // These three are null unless the dot form is quads. `sums` has room for whole vectors.
  void (*sumRows)(const Rows& rows, int8_t factor, int32_t* sums);
  Loop<RowSpread> spreadQuads;
  Loop<DepthwiseLines> depthwiseQuads;
  Loop<Conversion> convert;
  Loop<ByteSum> addBytes;
  Loop<FloatCombination> combineFloats;
};

extern const Microkernels kPortable, kAvx2, kAvx512, kAvx512Vnni, kNeon, kNeonDot;

}  // namespace nnsl::cpu
